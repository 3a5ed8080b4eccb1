//! What a copy keeps beside contents: owner, mode, times and extended attributes.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;

use rustix::fs::{self, AtFlags, Gid, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;

use super::{Dir, Node};

/// On a folder: nothing of the layers beneath shows through it.
const OPAQUE: &str = "user.overlay.opaque";
/// It was copied up from a lower layer. In a folder without it, the kernel may list whiteouts.
const ORIGIN: &str = "user.overlay.origin";
/// The kernel's limit for a value, and for a list of names.
const LARGEST_ATTRIBUTE: usize = 64 << 10;

pub(super) fn is_opaque(folder: impl AsFd) -> bool {
    let mut value = [0; 1];
    fs::fgetxattr(folder, OPAQUE, &mut value) == Ok(1) && value == *b"y"
}

pub fn set_opaque(folder: impl AsFd) -> io::Result<()> {
    Ok(fs::fsetxattr(folder, OPAQUE, b"y", XattrFlags::empty())?)
}

pub fn is_copied_up(file: impl AsFd) -> bool {
    fs::fgetxattr(file, ORIGIN, &mut [0u8; 0]).is_ok()
}

pub fn set_copied_up(file: impl AsFd) -> io::Result<()> {
    Ok(fs::fsetxattr(file, ORIGIN, b"", XattrFlags::empty())?)
}

/// Copies the extended attributes that are the file's own, and not overlayfs's or a policy's.
pub fn copy_extended(from: impl AsFd, to: impl AsFd) -> io::Result<()> {
    let names = match read_sized(|buffer| fs::flistxattr(&from, buffer)) {
        Err(Errno::NOTSUP) => return Ok(()),
        names => names?,
    };
    for name in names.split(|byte| *byte == 0) {
        let is_own = match name.strip_prefix(b"user.overlay.") {
            Some(rest) => rest.starts_with(b"overlay."),
            None => name.starts_with(b"user.") || name.starts_with(b"system.posix_acl_"),
        };
        if is_own {
            let value = read_sized(|buffer| fs::fgetxattr(&from, name, buffer))?;
            fs::fsetxattr(&to, name, &value, XattrFlags::empty())?;
        }
    }
    Ok(())
}

/// Gives `name` the owner of `like`. Only root's files can have more than one owner.
pub fn copy_owner(like: &Node, folder: &Dir, name: &OsStr) -> io::Result<()> {
    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let (user, group) = (Uid::from_raw(like.stat.st_uid), Gid::from_raw(like.stat.st_gid));
    Ok(fs::chownat(folder, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW)?)
}

pub fn times(node: &Node) -> Timestamps {
    let stat = &node.stat;
    Timestamps {
        last_access: Timespec { tv_sec: stat.st_atime as _, tv_nsec: stat.st_atime_nsec as _ },
        last_modification: Timespec {
            tv_sec: stat.st_mtime as _,
            tv_nsec: stat.st_mtime_nsec as _,
        },
    }
}

fn read_sized(call: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let read = |room| {
        let mut buffer = vec![0; room];
        call(&mut buffer).map(|length| buffer[..length].to_vec())
    };
    match read(256) {
        Err(Errno::RANGE) => read(LARGEST_ATTRIBUTE),
        short => short,
    }
}
