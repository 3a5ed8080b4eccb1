//! System calls that rustix lacks.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::mount::MountAttrFlags;

/// Turns the C convention for failure into an error.
pub(crate) fn checked<T: Copy + Into<i64>>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    Top,
    /// Every mount beneath it too.
    Tree,
}

/// Adds `flags` to a mount, and keeps mounts made on it from spreading to the one it was cloned
/// from.
pub(crate) fn restrict_mount(
    mount: impl AsFd,
    depth: Depth,
    flags: MountAttrFlags,
) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: flags.bits().into(),
        attr_clr: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: 0,
    };
    mount_setattr(mount.as_fd(), depth, &attributes)
}

/// Makes a detached mount show its files' owners as `user_namespace` maps them.
pub(crate) fn map_mount(
    mount: impl AsFd,
    depth: Depth,
    user_namespace: impl AsFd,
) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_IDMAP,
        attr_clr: 0,
        propagation: 0,
        userns_fd: user_namespace.as_fd().as_raw_fd() as u64,
    };
    mount_setattr(mount.as_fd(), depth, &attributes)
}

fn mount_setattr(
    mount: BorrowedFd<'_>,
    depth: Depth,
    attributes: &libc::mount_attr,
) -> io::Result<()> {
    let flags = libc::AT_EMPTY_PATH | if depth == Depth::Tree { libc::AT_RECURSIVE } else { 0 };
    let (mount, size) = (mount.as_raw_fd(), size_of::<libc::mount_attr>());
    // SAFETY: the path is a C string, and `size` is the size of what `attributes` points to.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, attributes, size)
    };
    checked(result).map(drop)
}

/// Writes a kernel control file, which takes its value in a single write.
pub(crate) fn write_control(
    folder: impl AsFd,
    path: impl AsRef<Path>,
    value: &str,
) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CLOEXEC;
    let file = rustix::fs::openat(folder, path.as_ref(), flags, Mode::empty())?;
    rustix::io::write(file, value.as_bytes())?;
    Ok(())
}
