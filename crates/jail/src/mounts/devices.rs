//! `/dev`: the harmless devices, and terminals and shared memory of the sandbox's own.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::CWD;
use rustix::mount::MountAttrFlags;

use super::root::Root;
use super::stage::Stage;
use super::{clone_tree, instantiate};

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

const LINKS: [(&str, &str); 5] = [
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// A user namespace cannot make device nodes, so it borrows the host's.
pub(super) fn open() -> io::Result<Vec<OwnedFd>> {
    DEVICES.iter().map(|path| clone_tree(CWD, path)).collect()
}

pub(super) fn mount(root: &Root, stage: &Stage, devices: Vec<OwnedFd>) -> io::Result<OwnedFd> {
    for (device, path) in devices.into_iter().zip(DEVICES) {
        root.attach(device, Path::new(path))?;
    }
    for (path, destination) in LINKS {
        root.link(Path::new(path), Path::new(destination))?;
    }
    let flags = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NOEXEC;
    let terminals = instantiate("devpts", &[("ptmxmode", "666"), ("mode", "620")], flags)?;
    root.attach(terminals, Path::new("/dev/pts"))?;
    root.attach(stage.folder(Path::new("shm"), 0o1777)?, Path::new("/dev/shm"))?;
    root.folder(Path::new("/dev"))
}
