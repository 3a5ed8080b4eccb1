//! `/dev`: the harmless devices, and terminals and shared memory of the sandbox's own.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::CWD;
use rustix::mount::MountAttrFlags;

use super::root::{Root, attach_file};
use super::stage::Stage;
use super::{clone_tree, instantiate};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

const LINKS: [(&str, &str); 5] = [
    ("ptmx", "pts/ptmx"),
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];

/// A user namespace cannot make device nodes, so it borrows the host's.
pub(super) fn open() -> io::Result<Vec<OwnedFd>> {
    DEVICES.iter().map(|name| clone_tree(CWD, Path::new("/dev").join(name))).collect()
}

pub(super) fn mount(root: &Root, stage: &Stage, devices: Vec<OwnedFd>) -> io::Result<OwnedFd> {
    let folder = root.folder(Path::new("/dev"))?;
    for (device, name) in devices.iter().zip(DEVICES) {
        attach_file(device, &folder, name.as_ref())?;
    }
    for (name, destination) in LINKS {
        rustix::fs::symlinkat(destination, &folder, name)?;
    }
    let flags = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NOEXEC;
    let terminals = instantiate("devpts", &[("ptmxmode", "666"), ("mode", "620")], flags)?;
    root.attach(terminals, Path::new("/dev/pts"))?;
    root.attach(stage.folder(Path::new("shm"), 0o1777)?, Path::new("/dev/shm"))?;
    Ok(folder)
}
