//! Keeps other clients out of a sandbox, so that what one caller finds in it stays true.

use std::path::PathBuf;
use std::sync::Arc;

use belljar_storage::{Folder, Lock};
use belljar_wire::{ErrorCode, Result};

use super::Sandbox;

impl Sandbox {
    /// The only handle that can begin work, or start, stop or change the sandbox, until it and its
    /// clones are dropped. Work that has begun goes on until the sandbox is stopped.
    pub async fn reserve(&self) -> Result<Self> {
        let Some(folder) = self.folder().filter(|_| self.reservation.is_none()) else {
            return Ok(self.clone());
        };
        let reservation = Some(Arc::new(Lock::exclusive(&path(folder)).await?));
        Ok(Self { reservation, ..self.clone() })
    }

    /// Ask once the guest's stream or the sandbox's lock is in hand. An earlier answer could be
    /// from before a reservation, and the guest from after it.
    pub(super) fn is_kept_out(&self) -> bool {
        self.reservation.is_none() && self.folder().is_some_and(is_reserved)
    }

    pub(super) async fn wait_to_be_let_in(&self) -> Result<()> {
        let Some(folder) = self.folder() else { return Ok(()) };
        match Lock::shared(&path(folder)).await {
            // The next step says that the sandbox has gone.
            Err(error) if error.code() == ErrorCode::NotFound => Ok(()),
            waited => waited.map(drop),
        }
    }
}

/// In doubt, it is.
pub fn is_reserved(folder: &Folder) -> bool {
    let path = path(folder);
    path.exists() && !matches!(Lock::try_shared(&path), Ok(Some(_)))
}

fn path(folder: &Folder) -> PathBuf {
    folder.path().join("reserved.lock")
}
