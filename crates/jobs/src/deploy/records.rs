//! The host's side of deploys: `deploy/` in the sandbox's folder, which the workload cannot see.

use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use belljar_sandbox::Sandbox;
use belljar_storage::{Folder, json};
use belljar_wire::{AtomicFile, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) use belljar_storage::json::now_ms;

const VERSION: u32 = 1;
const FOLDER: &str = "deploy";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

pub(super) fn folder(sandbox: &Sandbox) -> Result<PathBuf> {
    sandbox
        .folder()
        .map(folder_in)
        .ok_or_else(|| Error::invalid("a sandbox in memory takes no deploys"))
}

pub(super) fn folder_in(folder: &Folder) -> PathBuf {
    folder.path().join(FOLDER)
}

/// Deploys hold it, so that they take turns.
pub(super) fn lock_path(sandbox: &Sandbox) -> Result<PathBuf> {
    Ok(folder(sandbox)?.with_extension("lock"))
}

/// Nothing, if there is no such record.
pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let found: Option<Versioned<T>> = json::load(path, VERSION, "repair or delete it")?;
    Ok(found.map(|found| found.record))
}

/// Waits until it would survive a power cut.
pub(super) fn save(path: &Path, record: &impl Serialize) -> Result<()> {
    make_folders_of(path)?;
    json::save(path, &Versioned { version: VERSION, record })
}

/// For progress, which nobody has been promised yet.
pub(super) fn save_unflushed(path: &Path, record: &impl Serialize) -> Result<()> {
    make_folders_of(path)?;
    json::save_unflushed(path, &Versioned { version: VERSION, record })
}

/// For a cache.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    make_folders_of(path)?;
    json::stage(path, bytes)
        .and_then(AtomicFile::commit)
        .map_err(|cause| Error::io("write", path, cause))
}

/// Never the sandbox's own, or a deploy would bring back the name of one that has been removed.
fn make_folders_of(path: &Path) -> Result<()> {
    let Some(folder) = path.parent() else { return Ok(()) };
    if !folder.ends_with(FOLDER) {
        make_folders_of(folder)?;
    }
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made.map_err(|cause| Error::io("make the folder", folder, cause)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_does_not_bring_back_a_removed_sandbox() {
        let state = tempfile::tempdir().unwrap();
        let sandbox = state.path().join("dev");
        let record = sandbox.join("deploy/workers/w.json");
        assert!(write(&record, b"{}").is_err() && !sandbox.exists());
        std::fs::create_dir(&sandbox).unwrap();
        write(&record, b"{}").unwrap();
    }
}
