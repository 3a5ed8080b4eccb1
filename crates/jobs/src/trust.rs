//! The user's trust in a project's `belljar.toml`.

use std::path::{Path, PathBuf};

use belljar_spec::Caller;
use belljar_spec::project::{self, Grant};
use belljar_storage::Store;
use belljar_wire::{Error, ErrorCode, Result};

pub fn give(store: &Store, folder: &Path) -> Result<Vec<Grant>> {
    let folder = real(folder)?;
    let grants = project::grants(&folder, &Caller::current())?;
    if grants.is_empty() {
        let message = format!("there is no belljar.toml in or above {}", folder.display());
        return Err(Error::new(ErrorCode::NotFound, message));
    }
    grants.iter().try_for_each(|grant| store.trust(&grant.file, &grant.fingerprints))?;
    Ok(grants)
}

pub fn revoke(store: &Store, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut revoked = Vec::new();
    for file in project::paths(&real(folder)?) {
        revoked.extend(store.distrust(&file)?.then_some(file));
    }
    Ok(revoked)
}

fn real(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().map_err(|cause| Error::io("find", folder, cause))
}
