//! A folder for the work of one apply, sync or undo.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use belljar_storage::{Lock, Store, make_private, remove_tree};
use belljar_wire::Result;

/// It goes when this is dropped.
#[derive(Debug)]
pub(super) struct Scratch {
    pub path: PathBuf,
    count: AtomicU64,
    _lock: Lock,
}

impl Scratch {
    pub async fn new(store: &Store) -> Result<Self> {
        let (path, _lock) = store.scratch().await?;
        make_private(&path).map(|()| Self { path, count: AtomicU64::new(0), _lock })
    }

    /// A path in it at which there is nothing.
    pub fn unused(&self) -> PathBuf {
        self.path.join(self.count.fetch_add(1, Ordering::Relaxed).to_string())
    }

    pub fn folder(&self) -> Result<PathBuf> {
        let path = self.unused();
        make_private(&path).map(|()| path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now, `prune` removes.
        let _ = remove_tree(&self.path);
    }
}
