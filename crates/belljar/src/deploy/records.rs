//! The host's side of deploys: `deploy/` in the sandbox's folder, which the workload cannot see.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_wire::{AtomicFile, Error, ErrorCode, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Sandbox;
use crate::store::{Folder, make_private};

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
    let bytes = match std::fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| Error::io("read", path, cause))?,
    };
    if serde_json::from_slice(&bytes).is_ok_and(|found: Versioned<()>| found.version > VERSION) {
        let message = format!("{} was written by a newer Belljar", path.display());
        return Err(Error::new(ErrorCode::Conflict, message).with_hint("upgrade Belljar"));
    }
    let read = serde_json::from_slice(&bytes).map(|found: Versioned<T>| Some(found.record));
    read.map_err(|cause| {
        Error::io("read", path, io::Error::other(cause)).with_hint("repair or delete it")
    })
}

pub(super) fn save(path: &Path, record: &impl Serialize) -> Result<()> {
    let bytes = serde_json::to_vec_pretty(&Versioned { version: VERSION, record });
    write(path, &bytes.map_err(|cause| Error::io("write", path, cause))?)
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent().map(make_private).transpose()?;
    let write = || {
        let mut file = AtomicFile::create(path)?;
        // A record holds its program's environment.
        file.set_mode(0o600)?;
        file.file().write_all(bytes)?;
        file.commit()
    };
    write().map_err(|cause| Error::io("write", path, cause))
}

pub(super) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
