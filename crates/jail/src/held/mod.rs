//! Has the kernel hold some system calls until a supervisor has looked at them.

mod allocation;
mod filter;
mod notice;
mod ownership;
mod rename;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::rc::Rc;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use self::allocation::Allocation;
pub use self::filter::{Kinds, hold};
use self::notice::Notice;
pub use self::ownership::Ownership;
pub use self::rename::Rename;

const SET_FLAGS: u32 = 0x4008_2104;
/// Since Linux 6.6. The caller and the supervisor take turns on one processor.
const WAKE_IN_TURN: usize = 1;

/// Hears the calls of one process and of all that it starts.
pub struct Listener(Rc<AsyncFd<OwnedFd>>);

/// A call that waits.
pub enum Call {
    Rename(Rename),
    Allocation(Allocation),
    Ownership(Ownership),
}

impl Listener {
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        // SAFETY: this request takes a number, and reads no memory.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS as _, WAKE_IN_TURN) };
        crate::watch_shared(descriptor).map(Rc::new).map(Self)
    }

    /// Nothing, once no process is left to hear.
    pub async fn next(&self) -> Option<Call> {
        loop {
            // Receiving blocks whatever the descriptor's mode, unless a notice has been announced.
            let is_announced = self.0.async_io(Interest::READABLE, |listener| {
                let mut polled = [PollFd::new(listener, PollFlags::IN)];
                let now = Timespec::default();
                match rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, Some(&now)))? {
                    0 => Err(io::ErrorKind::WouldBlock.into()),
                    _ => Ok(!polled[0].revents().contains(PollFlags::HUP)),
                }
            });
            if !is_announced.await.ok()? {
                return None;
            }
            let Some(notice) = Notice::receive(&self.0) else { continue };
            return Some(match notice.number() {
                libc::SYS_fallocate => Call::Allocation(Allocation(notice)),
                number if rename::CALLS.contains(&number) => Call::Rename(Rename(notice)),
                _ => Call::Ownership(Ownership::new(notice)),
            });
        }
    }
}
