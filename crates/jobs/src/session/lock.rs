use std::path::PathBuf;

use belljar_base::name;
use belljar_storage::{Lock, Store, list, make_private};
use belljar_wire::Result;

/// One turn at a session. It is outside the sandbox's folder, which a start has yet to make.
pub struct SessionLock {
    path: PathBuf,
    _lock: Lock,
}

impl SessionLock {
    pub async fn take(store: &Store, name: &str) -> Result<Self> {
        name::check("a session's name", name)?;
        make_private(&folder(store))?;
        let path = path(store, name);
        Ok(Self { _lock: Lock::exclusive(&path).await?, path })
    }

    /// Removes the files of turns that were cut short.
    pub fn sweep(store: &Store) -> Result<()> {
        for path in list(&folder(store))? {
            drop(Lock::try_exclusive(&path)?.map(|_lock| Self { path, _lock }));
        }
        Ok(())
    }

    pub fn is_held(store: &Store, name: &str) -> bool {
        let path = path(store, name);
        path.exists() && Lock::try_shared(&path).is_ok_and(|lock| lock.is_none())
    }
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        // One that stays is empty, and the next turn removes it.
        let _ = std::fs::remove_file(&self.path);
    }
}

fn folder(store: &Store) -> PathBuf {
    store.root().join("sessions")
}

fn path(store: &Store, name: &str) -> PathBuf {
    folder(store).join(format!("{name}.lock"))
}
