//! Plain folders on the host.

use std::fs::{DirBuilder, DirEntry};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use belljar_wire::{Error, Result};

/// Makes a folder, and its missing parents, for the user alone.
pub fn make_private(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(|cause| Error::io("make the folder", path, cause))
}

pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    entries(folder, DirEntry::path)
}

fn entries<T>(folder: &Path, part: impl Fn(&DirEntry) -> T) -> Result<Vec<T>> {
    let entries = std::fs::read_dir(folder);
    match entries.and_then(|entries| entries.map(|entry| Ok(part(&entry?))).collect()) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed.map_err(|cause| Error::io("list", folder, cause)),
    }
}

/// Nothing else has this name, so a tenant's state folder can be told by its path.
pub const TENANTS_FOLDER: &str = "belljar-tenants";

/// The server's state folder, for a tenant's.
pub fn landlord(state: &Path) -> Option<&Path> {
    state.parent().filter(|folder| folder.ends_with(TENANTS_FOLDER))?.parent()
}

/// The entries of a folder that are valid names, in order.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let names = entries(folder, |entry| entry.file_name().into_string())?.into_iter().flatten();
    let mut names: Vec<_> = names.filter(|it| belljar_base::name::check("", it).is_ok()).collect();
    names.sort_unstable();
    Ok(names)
}
