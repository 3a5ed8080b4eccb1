//! The only network that a sandbox has of its own.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::net::{AddressFamily, SocketType};
use rustix::thread::{ThreadNameSpaceType, UnshareFlags};

use crate::scout::Scout;
use crate::sys::checked;

/// Without an address besides 127.0.0.1, look-ups with `AI_ADDRCONFIG` find nothing.
const SECOND_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// The network is slow to make, so that happens while the caller builds the mounts.
pub(crate) fn start(addresses: &[Ipv4Addr]) -> io::Result<Scout> {
    Scout::start(ThreadNameSpaceType::NETWORK, || isolate(addresses))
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
