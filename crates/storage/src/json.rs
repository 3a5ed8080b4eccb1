//! Records: JSON files that state their format's `version`, and are replaced whole.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_wire::{AtomicFile, Error, ErrorCode, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const DAMAGED: &str = " is damaged: ";

/// Nothing, if the file is missing. `repair` is the hint for one that is damaged.
pub fn load<T: DeserializeOwned>(path: &Path, newest: u32, repair: &str) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let bytes = match std::fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| Error::io("read", path, cause))?,
    };
    if serde_json::from_slice(&bytes).is_ok_and(|found: Versioned| found.version > newest) {
        let message = format!("{} was written by a newer Belljar", path.display());
        return Err(Error::new(ErrorCode::Conflict, message).with_hint("upgrade Belljar"));
    }
    let damaged = |cause| {
        let message = format!("{}{DAMAGED}{cause}", path.display());
        Error::new(ErrorCode::IoError, message).with_hint(repair)
    };
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

/// Whether [`load`] could read a file, and found no record in it.
pub fn is_damaged(error: &Error) -> bool {
    error.code() == ErrorCode::IoError && error.message().contains(DAMAGED)
}

/// Replaces a record, and waits until it would survive a power cut.
pub fn save(path: &Path, record: &impl Serialize) -> Result<()> {
    let saved = save_with(path, record, AtomicFile::commit);
    saved.map_err(|cause| Error::io("write", path, cause))
}

/// As [`save`], but a power cut may leave the old record or an empty file.
pub fn save_unflushed(path: &Path, record: &impl Serialize) -> Result<()> {
    let write = || stage(path, &serde_json::to_vec_pretty(record)?)?.commit();
    write().map_err(|cause| Error::io("write", path, cause))
}

/// As [`save`], but it fails if there is one.
pub fn save_new(path: &Path, record: &impl Serialize) -> io::Result<()> {
    save_with(path, record, AtomicFile::commit_new)
}

fn save_with(
    path: &Path,
    record: &impl Serialize,
    commit: fn(AtomicFile) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = stage(path, &serde_json::to_vec_pretty(record)?)?;
    file.file().sync_data()?;
    commit(file)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// A file for the user alone, since records hold variables, that is ready to be committed.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<AtomicFile> {
    let mut file = AtomicFile::create(path)?;
    file.set_mode(0o600)?;
    file.file().write_all(bytes)?;
    Ok(file)
}

/// The time as records state it.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
