//! The only network that a sandbox has of its own.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions};
use rustix::thread::{ThreadNameSpaceType, UnshareFlags};

use crate::process::{exit_now, fork};
use crate::sys::checked;

/// Without an address besides 127.0.0.1, look-ups with `AI_ADDRCONFIG` find nothing.
const SECOND_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// A child that makes the network, which is slow, while its parent builds the mounts.
/// Dropping it waits for the child to go.
pub(crate) struct Maker(Pid);

impl Maker {
    pub fn start(addresses: &[Ipv4Addr]) -> io::Result<Self> {
        if let Some(child) = fork()? {
            return Ok(Self(child));
        }
        let made = isolate(addresses).and_then(|()| {
            // Otherwise its parent could not look at its namespaces.
            rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
            Ok(rustix::process::kill_process(rustix::process::getpid(), Signal::STOP)?)
        });
        exit_now(made.err().and_then(|cause| cause.raw_os_error()).unwrap_or(libc::EINTR))
    }

    /// Leaves the host's network for the child's.
    pub fn join(&self) -> io::Result<()> {
        let child = rustix::process::pidfd_open(self.0, PidfdFlags::empty())?;
        let ended = rustix::process::waitpid(Some(self.0), WaitOptions::UNTRACED)?;
        if let Some(errno) = ended.and_then(|(_, status)| status.exit_status()) {
            return Err(io::Error::from_raw_os_error(errno));
        }
        rustix::thread::move_into_thread_name_spaces(child.as_fd(), ThreadNameSpaceType::NETWORK)?;
        Ok(rustix::process::pidfd_send_signal(child, Signal::KILL)?)
    }
}

impl Drop for Maker {
    fn drop(&mut self) {
        // The PID namespace is new, so no other process can have taken the id.
        let _ = rustix::process::kill_process(self.0, Signal::KILL);
        let _ = rustix::process::waitpid(Some(self.0), WaitOptions::empty());
    }
}

fn isolate(addresses: &[Ipv4Addr]) -> io::Result<()> {
    // SAFETY: only unsharing the descriptor table could invalidate anything that Rust owns.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }?;
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;

    let mut up = request(b"lo");
    up.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as i16;
    configure(&socket, libc::SIOCSIFFLAGS, &up)?;

    for (index, address) in [SECOND_ADDRESS].iter().chain(addresses).enumerate() {
        let alias = format!("lo:{}", index + 1);
        set_address(&socket, &alias, libc::SIOCSIFADDR, *address)?;
        if index > 0 {
            // Otherwise the address's whole class would be the sandbox's own.
            set_address(&socket, &alias, libc::SIOCSIFNETMASK, Ipv4Addr::BROADCAST)?;
        }
    }
    Ok(())
}

fn set_address(
    socket: &OwnedFd,
    interface: &str,
    operation: libc::c_ulong,
    value: Ipv4Addr,
) -> io::Result<()> {
    let mut address = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: [0; 14] };
    // The two bytes before the address are the port.
    address.sa_data[2..6].copy_from_slice(&value.octets().map(|byte| byte as _));
    let mut request = request(interface.as_bytes());
    request.ifr_ifru.ifru_addr = address;
    configure(socket, operation, &request)
}

fn request(interface: &[u8]) -> libc::ifreq {
    // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (slot, &byte) in request.ifr_name.iter_mut().zip(interface) {
        *slot = byte as _;
    }
    request
}

fn configure(socket: &OwnedFd, operation: libc::c_ulong, request: &libc::ifreq) -> io::Result<()> {
    // SAFETY: both operations only read one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), operation as _, request) }).map(drop)
}
