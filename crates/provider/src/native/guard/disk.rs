//! Looking at folders that a workload is changing meanwhile.

use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RawDir, ResolveFlags, Stat};
use rustix::io::Errno;

/// Files are stamped by a clock that lags by up to this much.
const TICK: Duration = Duration::from_millis(10);

/// Time since 1970.
pub(super) type Moment = Duration;

pub(super) struct Name {
    pub name: OsString,
    pub inode: u64,
    pub is_folder: bool,
}

/// No later than the stamp of any change from here on.
pub(super) fn now() -> Moment {
    SystemTime::now().duration_since(UNIX_EPOCH + TICK).unwrap_or_default()
}

/// The one time that a program cannot set.
pub(super) fn changed_at(stat: &Stat) -> Moment {
    Duration::new(stat.st_ctime.try_into().unwrap_or(0), stat.st_ctime_nsec as u32)
}

/// No part of the path may be a link.
pub(super) fn open_folder(path: &Path, access: OFlags) -> io::Result<OwnedFd> {
    let flags = access | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

pub(super) fn list(folder: &OwnedFd) -> io::Result<Vec<Name>> {
    let mut buffer = [MaybeUninit::uninit(); 8 << 10];
    let (mut entries, mut names) = (RawDir::new(folder, &mut buffer), Vec::new());
    while let Some(entry) = entries.next().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let kind = match entry.file_type() {
            _ if name == "." || name == ".." => continue,
            FileType::Unknown => rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
                .map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode)),
            kind => kind,
        };
        names.push(Name { name: name.to_owned(), inode: entry.ino(), is_folder: kind.is_dir() });
    }
    Ok(names)
}

/// Opens a folder in `parent`, which is made for the parent's owner if it is missing.
pub(super) fn make_folder(parent: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let is_new = rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o777)).is_ok();
    let folder = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    if is_new {
        give_to_owner(&folder, parent);
    }
    Ok(folder)
}

/// Only root can, and only root needs to.
pub(super) fn give_to_owner(file: impl AsFd, folder: &OwnedFd) {
    if let Ok(stat) = rustix::fs::fstat(folder) {
        let _ = std::os::unix::fs::fchown(file, Some(stat.st_uid), Some(stat.st_gid));
    }
}

pub(super) fn has_gone(cause: &io::Error) -> bool {
    matches!(Errno::from_io_error(cause), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

/// Gives a file a name that means nothing to any program, and returns that name.
pub(super) fn set_aside(path: &Path) -> io::Result<OsString> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    let folder = open_folder(parent, OFlags::PATH)?;
    let mut random = [0; 4];
    rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
    let mut aside = name.to_owned();
    aside.push(format!(".refused-{:08x}", u32::from_ne_bytes(random)));
    let rename = || rustix::fs::renameat(&folder, name, &folder, &aside);
    if rename() == Ok(()) {
        return Ok(aside);
    }
    // The workload is the folder's owner too, and may have closed it.
    let mode = Mode::from_raw_mode(rustix::fs::fstat(&folder)?.st_mode) | Mode::RWXU;
    rustix::fs::chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), mode)?;
    rename()?;
    Ok(aside)
}
