//! `/proc`, which shows the sandbox's processes only.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::mount::MountAttrFlags;

use super::root::Root;
use super::{Cover, Lid, WRITABLE, Workshop, instantiate};

/// The other dangerous files, such as `kcore` and `sysrq-trigger`, belong to the host's root, which
/// the workload never is.
const SEALED: &str = "/proc/sys";
/// It lists the caller's keys.
const MASKED: &str = "/proc/keys";

/// Returns its top, and its `sys` from beneath the seal.
pub(super) fn mount(root: &Root, workshop: &Workshop<'_>) -> io::Result<(OwnedFd, OwnedFd)> {
    let proc = instantiate("proc", &[], WRITABLE | MountAttrFlags::MOUNT_ATTR_NOEXEC)?;
    let proc = root.attach(proc, Path::new("/proc"))?;
    let settings = rustix::fs::openat(&proc, "sys", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    root.seal(Path::new(SEALED))?;
    workshop.cover(&Cover { target: MASKED.into(), lid: Lid::Mask, pins: 0 })?;
    Ok((proc, settings))
}
