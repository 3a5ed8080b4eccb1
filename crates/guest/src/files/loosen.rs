//! Makes a folder of an overlay one that can be renamed, which overlayfs allows only if no lower
//! layer has a part in it.
//!
//! First every file is copied up, which shows no change. Then each such folder, the deepest first,
//! is emptied into a new one that takes its place. Only renames touch the files, so at every moment
//! each is in its folder or in `.belljar-moving/FOLDER` beside that, and a second run finishes.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use belljar_wire::tree::{Dir, Intent};
use rustix::fs::{self, AtFlags, Mode, RenameFlags, StatxAttributes, StatxFlags};
use rustix::fs::{Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;

const WORKSHOP: &str = ".belljar-moving";
const OVERLAYFS: u32 = 0x794c_7630;
/// How often a folder is emptied again, if programs keep adding to it.
const ROUNDS: usize = 16;
const COPIERS: usize = 8;

/// Whether the overlay may stand in the way of renaming `from` to `to`. It changes nothing.
pub fn may_be_bound(from: &Path, to: &Path) -> bool {
    let Some(folder) = fs::lstat(from).ok().filter(|found| is_folder(found.st_mode)) else {
        return false;
    };
    let target = to.parent().and_then(|parent| fs::stat(parent).ok());
    target.is_some_and(|target| target.st_dev == folder.st_dev)
        && fs::statfs(from).is_ok_and(|found| found.f_type as u32 == OVERLAYFS)
}

/// `path` is absolute and has no link in it.
pub fn loosen(path: &Path) -> io::Result<()> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    let parent = Dir::open(parent, Intent::AsPermitted)?;
    if is_loose(&parent, name)? {
        // A run that was killed may have got that far.
        let _ = fs::unlinkat(&parent, WORKSHOP, AtFlags::REMOVEDIR);
        return Ok(());
    }
    copy_up_all(&Dir::open(path, Intent::Read)?)?;
    replace_all(&parent, name, &Dir::open(path, Intent::Write)?)
}

/// Overlayfs gives a folder that it merges one link. So does Btrfs to any folder.
fn is_loose(parent: &Dir, name: &OsStr) -> io::Result<bool> {
    copy_up(parent, name)?;
    Ok(fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?.st_nlink > 1)
}

/// The kernel flushes each copy, and flushes that overlap share one wait for the disk.
fn copy_up_all(top: &Dir) -> io::Result<()> {
    let mut paths = Vec::new();
    list(top, "".as_ref(), &mut paths)?;
    let next = AtomicUsize::new(0);
    let work = || {
        let mut own = std::iter::from_fn(|| paths.get(next.fetch_add(1, Ordering::Relaxed)));
        own.try_for_each(|path| unless_gone(copy_up(top, path.as_os_str())))
    };
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let others: Vec<_> = (1..COPIERS.min(paths.len())).filter_map(start).collect();
        let join =
            |other: thread::ScopedJoinHandle<'_, _>| other.join().unwrap_or(Err(Errno::IO.into()));
        others.into_iter().map(join).fold(work(), Result::and)
    })
}

fn list(folder: &Dir, path: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    for name in folder.names()? {
        paths.push(path.join(&name));
        if folder.find(&name)?.is_some_and(|node| node.is_folder()) {
            unless_gone(folder.child(&name).and_then(|it| list(&it, &path.join(&name), paths)))?;
        }
    }
    Ok(())
}

/// Gives it the access time that it has.
fn copy_up(parent: &Dir, name: &OsStr) -> io::Result<()> {
    let found = fs::statx(parent, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BASIC_STATS)?;
    // What is hidden or read-only has to stay where it is.
    if found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) {
        return Err(Errno::BUSY.into());
    }
    let times = Timestamps {
        last_access: time(found.stx_atime.tv_sec, found.stx_atime.tv_nsec.into()),
        last_modification: time(0, UTIME_OMIT),
    };
    Ok(fs::utimensat(parent, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

fn replace_all(parent: &Dir, name: &OsStr, folder: &Dir) -> io::Result<()> {
    for inner in folder.names()?.into_iter().filter(|inner| inner != WORKSHOP) {
        if folder.find(&inner)?.is_some_and(|node| node.is_folder() && node.stat.st_nlink == 1) {
            unless_gone(folder.child(&inner).and_then(|it| replace_all(folder, &inner, &it)))?;
        }
    }
    let _ = fs::unlinkat(folder, WORKSHOP, AtFlags::REMOVEDIR);
    let workshop = find_or_make(parent, WORKSHOP.as_ref())?;
    let new = find_or_make(&workshop, name)?;
    // The workshop is not empty, so this fails either way.
    let probe = fs::renameat(parent, name, parent, WORKSHOP);
    let replaced = match probe {
        Err(Errno::XDEV) => replace(parent, name, folder, &workshop, &new),
        _ => Ok(()),
    };
    if workshop.find(name)?.is_some() {
        move_entries(&new, folder, RenameFlags::NOREPLACE)?;
        fs::unlinkat(&workshop, name, AtFlags::REMOVEDIR)?;
    }
    // Something else may be in it.
    let _ = fs::unlinkat(parent, WORKSHOP, AtFlags::REMOVEDIR);
    replaced
}

fn replace(parent: &Dir, name: &OsStr, old: &Dir, workshop: &Dir, new: &Dir) -> io::Result<()> {
    copy_attributes(old, new)?;
    for _ in 0..ROUNDS {
        move_entries(old, new, RenameFlags::empty())?;
        match fs::renameat(workshop, name, parent, name) {
            Err(Errno::NOTEMPTY) => continue,
            renamed => renamed?,
        }
        let stat = old.node.stat;
        let times = Timestamps {
            last_access: time(stat.st_atime as _, stat.st_atime_nsec as _),
            last_modification: time(stat.st_mtime as _, stat.st_mtime_nsec as _),
        };
        fs::futimens(new, &times)?;
        // Root's sandboxes may not ask for setgid.
        let mode = old.node.mode();
        return Ok(fs::fchmod(new, mode).or_else(|_| fs::fchmod(new, mode - Mode::SGID))?);
    }
    Err(Errno::BUSY.into())
}

fn move_entries(from: &Dir, to: &Dir, flags: RenameFlags) -> io::Result<()> {
    for name in from.names()? {
        let rename = || fs::renameat_with(from, &name, to, &name, flags);
        unless_gone(match rename() {
            // A folder changes its parent only while it is writable.
            Err(Errno::ACCESS) => from.child(&name).and_then(|_unlocked| Ok(rename()?)),
            moved => moved.map_err(Into::into),
        })?;
    }
    Ok(())
}

fn copy_attributes(old: impl AsFd, new: impl AsFd) -> io::Result<()> {
    let (mut names, mut value) = (vec![0; 64 << 10], Vec::new());
    let length = fs::flistxattr(&old, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        value.resize(64 << 10, 0);
        let length = fs::fgetxattr(&old, name, &mut value[..])?;
        match fs::fsetxattr(&new, name, &value[..length], fs::XattrFlags::empty()) {
            // Such as a security module's label, which the new folder has been given anyway.
            Err(Errno::PERM | Errno::ACCESS | Errno::NOTSUP) => {}
            set => set?,
        }
    }
    Ok(())
}

fn find_or_make(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    match parent.make_child(name) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => parent.child(name),
        made => made,
    }
}

fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}

fn is_folder(mode: u32) -> bool {
    fs::FileType::from_raw_mode(mode).is_dir()
}

fn time(tv_sec: i64, tv_nsec: i64) -> Timespec {
    Timespec { tv_sec, tv_nsec }
}
