//! The only network that a sandbox has of its own.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::net::{AddressFamily, SocketType};
use rustix::thread::UnshareFlags;

use crate::sys::checked;

/// Without an address besides 127.0.0.1, look-ups with `AI_ADDRCONFIG` find nothing.
const SECOND_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// Leaves the host's network for one that has only a loopback.
pub(crate) fn isolate() -> io::Result<()> {
    // SAFETY: only unsharing the descriptor table could invalidate anything that Rust owns.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }?;
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;

    let mut up = request(b"lo");
    up.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as i16;
    configure(&socket, libc::SIOCSIFFLAGS, &up)?;

    let mut address = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: [0; 14] };
    // The two bytes before the address are the port.
    address.sa_data[2..6].copy_from_slice(&SECOND_ADDRESS.octets().map(|byte| byte as _));
    let mut alias = request(b"lo:1");
    alias.ifr_ifru.ifru_addr = address;
    configure(&socket, libc::SIOCSIFADDR, &alias)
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
