//! A socket that sees the kernel refuse connections, which no listener could.

use std::io;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_B, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
use rustix::net::{AddressFamily, SocketFlags, SocketType, ipproto};

use crate::sys::checked;

/// The loopback addresses that stand in for allowed hosts.
pub const STAND_IN_ADDRESSES: RangeInclusive<Ipv4Addr> =
    Ipv4Addr::new(127, 64, 0, 0)..=Ipv4Addr::new(127, 127, 255, 255);

/// Places in a packet that the kernel made, whose IP header has no options.
const SEQUENCE_NUMBER: u32 = 24;
const TCP_FLAGS: u32 = 33;
const BOTH_HEADERS: u32 = 40;
const RESET: u32 = 0x04;

/// Gets the headers of each reset with which the loopback answers a new connection. It needs
/// a capability in the jail's network, and is of no use outside it.
pub(crate) fn open() -> io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC;
    let socket =
        rustix::net::socket_with(AddressFamily::INET, SocketType::RAW, flags, Some(ipproto::TCP))?;
    let step = |code: u32, k, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    // A jump counts the steps that it skips. Each failed test lands on the last.
    let mut steps = [
        step(BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS, 0, 0),
        step(BPF_JMP | BPF_JSET, RESET, 0, 3),
        step(BPF_LD | BPF_W | BPF_ABS, SEQUENCE_NUMBER, 0, 0),
        step(BPF_JMP | BPF_JEQ, 0, 0, 1),
        step(BPF_RET, BOTH_HEADERS, 0, 0),
        step(BPF_RET, 0, 0, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (place, size) = ((&raw const filter).cast(), size_of_val(&filter) as libc::socklen_t);
    // SAFETY: the kernel only copies `filter` and the steps, and both outlive the call.
    checked(unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, place, size)
    })?;
    Ok(socket)
}
