//! Small operations on the store's files.

use std::fs::{self, DirEntry, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use belljar_wire::{Error, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};

/// The entries of a folder, which need not exist.
pub fn list(folder: &Path) -> Result<Vec<DirEntry>> {
    match fs::read_dir(folder).and_then(Iterator::collect) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed.map_err(|cause| Error::io("list", folder, cause)),
    }
}

/// As [`list`], with the last to be written or [touched](touch) first.
pub fn newest_first(folder: &Path) -> Result<Vec<DirEntry>> {
    let mut entries = list(folder)?;
    let modified = |entry: &DirEntry| entry.metadata().and_then(|found| found.modified()).ok();
    entries.sort_by_cached_key(|entry| std::cmp::Reverse(modified(entry)));
    Ok(entries)
}

/// Marks a file as used, and says whether it exists.
pub fn touch(path: &Path) -> bool {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::empty()).is_ok()
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = crate::files::replace(path)?;
    let written = file.file().write_all(bytes).and_then(|()| file.commit());
    written.map_err(|cause| Error::io("write", path, cause))
}

pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| Error::io("make the folder", path, cause))
}

/// Removes whatever is at `path`, if anything is.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
    };
    removed.map_err(|cause| Error::io("remove", path, cause))
}

/// Some package managers leave read-only folders.
fn unlock(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let inner = list(&folder).unwrap_or_default().into_iter();
        let folders = inner.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(folders.map(|entry| entry.path()));
    }
}
