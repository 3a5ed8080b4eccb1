//! Lets applies to one host folder, or to folders that hold one another, take turns. The locks are
//! on the folders themselves, which is all that sandboxes in different state folders share.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::Path;

use belljar_storage::Lock;
use belljar_wire::Result;

/// Each host folder is locked for this apply alone, and each folder above it is shared.
pub(super) struct Turn {
    _folders: Vec<File>,
}

impl Turn {
    pub async fn take(hosts: Vec<&Path>) -> Result<Self> {
        // All go in the order of their paths, so no two wait for each other.
        let mut wanted = BTreeMap::<_, bool>::new();
        for host in hosts {
            for above in host.ancestors() {
                *wanted.entry(above).or_default() |= above == host;
            }
        }
        let mut folders = Vec::new();
        for (path, is_exclusive) in wanted {
            // Where a folder cannot be read or locked, each file's own check still guards it.
            let Ok(folder) = File::open(path) else { continue };
            let attempt = || async {
                let locked =
                    if is_exclusive { folder.try_lock() } else { folder.try_lock_shared() };
                Ok((!matches!(locked, Err(TryLockError::WouldBlock))).then_some(()))
            };
            Lock::retry(path, attempt).await?;
            folders.push(folder);
        }
        Ok(Self { _folders: folders })
    }
}
