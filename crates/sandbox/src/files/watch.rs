//! Hearing of changes to files.

use std::path::{Path, PathBuf};

use belljar_wire::{Connection, FileCall, FileChange, OsText, Result};

use super::{Files, text};

/// A folder that is being watched. Until it is dropped, its sandbox is not idle.
#[derive(Debug)]
pub struct Watcher(Connection);

impl Files {
    /// Watches a folder and, if `recursive`, those beneath it. Links are not followed.
    pub async fn watch(&self, path: impl AsRef<Path>, recursive: bool) -> Result<Watcher> {
        let ((), connection) = self.call(FileCall::Watch { path: text(path), recursive }).await?;
        Ok(Watcher(connection))
    }
}

impl Watcher {
    /// The next change, and its path from the folder. The sandbox chose that, so do not trust it as
    /// a host path. It fails if the folder has gone, or if changes were lost. Safe to cancel.
    pub async fn next(&mut self) -> Result<(PathBuf, FileChange)> {
        let (path, change): (OsText, _) = self.0.receive().await?;
        Ok((path.0.into(), change))
    }
}
