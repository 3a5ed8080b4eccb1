//! Clears what crashes and power cuts leave behind.

use belljar_wire::Result;

use crate::store::{Folder, Lock};
use crate::{Belljar, changes, deploy, provider, sandbox, session, volume};

impl Belljar {
    /// Removes what crashes have left behind, and returns the names of the sandboxes among that.
    pub async fn prune(&self) -> Result<Vec<String>> {
        let mut removed = Vec::new();
        for name in self.store.names()? {
            let folder = self.store.folder(&name)?;
            if self.remove_if_orphaned(&folder).await? {
                removed.push(name);
            } else {
                self.tidy(&name, &folder).await?;
            }
        }
        removed.extend(provider::remote::prune(self).await?);
        belljar_jail::cgroup::sweep();
        session::prune(&self.store).await?;
        self.prune_internal_checkpoints().await?;
        volume::collect(&self.store).await?;
        crate::serving::forget_unused_secrets(&self.store).await?;
        self.store.sweep().await?;
        crate::network::sealed::seal_all(self.store.root())?;
        Ok(removed)
    }

    /// Says whether it was a temporary sandbox that had lost its keeper, and held no changes.
    async fn remove_if_orphaned(&self, folder: &Folder) -> Result<bool> {
        let is_orphan = || {
            folder.is_temporary()
                && Lock::try_shared(&folder.keeper_lock()).is_ok_and(|lock| lock.is_some())
        };
        // Its maker holds the lock until it has a keeper.
        if is_orphan()
            && let Ok(lock) = folder.lock().await
            && is_orphan()
            // Its programs can write until the last has ended.
            && let Ok(_at_rest) = Lock::shared(&folder.running_lock()).await
            && (folder.load().is_err() || !changes::keep_if_changed(&self.store, folder).await?)
        {
            return sandbox::destroy(self, folder, &lock).await.map(|()| true);
        }
        Ok(false)
    }

    /// A sandbox that is busy, or whose record cannot be read, is left as it is.
    async fn tidy(&self, name: &str, folder: &Folder) -> Result<()> {
        let Some(_lock) = folder.try_lock() else { return Ok(()) };
        let Ok(sandbox) = self.open(name) else { return Ok(()) };
        sandbox.remove_stale_folders().await?;
        deploy::prune(&sandbox)
    }
}
