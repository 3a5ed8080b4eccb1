//! Deletes a tree that a workload made, however deep it is and whatever its modes.

use std::ffi::CString;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use belljar_jail::Subordinates;
use belljar_wire::{Error, Result};
use rustix::fs::{self, AtFlags, CWD, Dir, Mode, OFlags};
use rustix::io::Errno;

/// Nothing may be changing the tree meanwhile.
pub fn remove_tree(path: &Path) -> Result<()> {
    let removed = match fs::unlink(path) {
        Err(Errno::ISDIR) => empty(path).and_then(|()| fs::rmdir(path)),
        Err(Errno::NOENT) => Ok(()),
        unlinked => unlinked,
    };
    match removed {
        Err(Errno::ACCESS | Errno::PERM) if remove_as_owner(path) => Ok(()),
        _ => removed.map_err(|cause| Error::io("remove", path, cause)),
    }
}

/// The users of an image leave files that belong to the caller's subordinate ids.
fn remove_as_owner(path: &Path) -> bool {
    let arguments = ["-rf".as_ref(), "--".as_ref(), path.as_os_str()];
    let ran = Subordinates::of_caller().and_then(|ids| ids.run("rm".as_ref(), &arguments).ok()?);
    ran.is_some_and(|output| output.status.success())
}

/// Lifts each folder to the top before emptying it, so depth costs no descriptors and no stack.
fn empty(path: &Path) -> rustix::io::Result<()> {
    fs::chmod(path, Mode::RWXU)?;
    let top = open(CWD, path)?;
    let (mut pending, mut lifted) = (remove_files(&top)?, 0u64);
    while let Some(name) = pending.pop() {
        let folder = open(&top, &name)?;
        for inner in remove_files(&folder)? {
            let new_name = loop {
                lifted += 1;
                let candidate = CString::new(lifted.to_string()).map_err(|_| Errno::INVAL)?;
                if fs::statat(&top, &candidate, AtFlags::SYMLINK_NOFOLLOW).is_err() {
                    break candidate;
                }
            };
            fs::renameat(&folder, inner, &top, &new_name)?;
            pending.push(new_name);
        }
        fs::unlinkat(&top, name, AtFlags::REMOVEDIR)?;
    }
    Ok(())
}

/// Returns the folders that remain, each made accessible.
fn remove_files(folder: &OwnedFd) -> rustix::io::Result<Vec<CString>> {
    let mut folders = Vec::new();
    for entry in Dir::read_from(folder)? {
        let name = entry?.file_name().to_owned();
        if matches!(name.to_bytes(), b"." | b"..") {
            continue;
        }
        match fs::unlinkat(folder, &name, AtFlags::empty()) {
            Err(Errno::ISDIR) => {
                fs::chmodat(folder, &name, Mode::RWXU, AtFlags::empty())?;
                folders.push(name);
            }
            unlinked => unlinked?,
        }
    }
    Ok(folders)
}

fn open(parent: impl AsFd, name: impl rustix::path::Arg) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat(parent, name, flags, Mode::empty())
}
