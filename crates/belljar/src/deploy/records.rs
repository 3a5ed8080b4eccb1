//! The host's side of deploys: `deploy/` in the sandbox's folder, which the workload cannot see.

use std::path::{Path, PathBuf};

use belljar_wire::{AtomicFile, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Sandbox;
pub(super) use crate::store::json::now_ms;
use crate::store::{Folder, json, make_private};

const VERSION: u32 = 1;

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
    folder.path().join("deploy")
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
    path.parent().map(make_private).transpose()?;
    json::save(path, &Versioned { version: VERSION, record })
}

/// For progress, which nobody has been promised yet.
pub(super) fn save_unflushed(path: &Path, record: &impl Serialize) -> Result<()> {
    path.parent().map(make_private).transpose()?;
    json::save_unflushed(path, &Versioned { version: VERSION, record })
}

/// For a cache.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent().map(make_private).transpose()?;
    json::stage(path, bytes)
        .and_then(AtomicFile::commit)
        .map_err(|cause| Error::io("write", path, cause))
}
