//! `/proc`, which shows the sandbox's processes only.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::mount::MountAttrFlags;

use super::root::Root;
use super::stage::Stage;
use super::{READ_ONLY, WRITABLE, instantiate};
use crate::sys::write_control;

/// The other dangerous files, such as `kcore` and `sysrq-trigger`, belong to the host's root, which
/// the workload never is.
const SEALED: &str = "/proc/sys";
/// It lists the caller's keys.
const MASKED: &str = "/proc/keys";

pub(super) fn mount(root: &Root, stage: &Stage, shares_network: bool) -> io::Result<OwnedFd> {
    let proc = instantiate("proc", &[], WRITABLE | MountAttrFlags::MOUNT_ATTR_NOEXEC)?;
    let proc = root.attach(proc, Path::new("/proc"))?;
    if !shares_network {
        write_control(&proc, "sys/net/ipv4/ip_unprivileged_port_start", "0")?;
    }
    root.rebind(Path::new(SEALED), READ_ONLY)?;
    root.mask(Path::new(MASKED), stage)?;
    Ok(proc)
}
