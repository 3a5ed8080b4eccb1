//! Tells when a name comes or goes in a folder, or permissions change there.
//!
//! This is dnotify. A user has only 128 instances of inotify, and closing one takes milliseconds.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use crate::process::signal_descriptor;
use crate::sys::checked;

const F_SETSIG: libc::c_int = 10;
/// Each includes its half of a rename.
const DN_CREATE: libc::c_int = 4;
const DN_DELETE: libc::c_int = 8;
const DN_ATTRIB: libc::c_int = 32;

/// Readable when it has rung. Making one blocks every signal.
pub struct Doorbell(OwnedFd);

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        signal_descriptor(&[libc::SIGRTMIN(), libc::SIGIO]).map(Self)
    }

    /// One that must not be armed, for a process with threads.
    pub fn mute() -> io::Result<Self> {
        Ok(Self(rustix::event::eventfd(0, rustix::event::EventfdFlags::CLOEXEC)?))
    }

    /// Makes it ring once, at the next change in `folder`, unless that is closed first.
    pub fn arm(&self, folder: impl AsFd) -> io::Result<()> {
        let folder = folder.as_fd().as_raw_fd();
        // SAFETY: neither command touches memory, and the signal is blocked.
        unsafe {
            checked(libc::fcntl(folder, F_SETSIG, libc::SIGRTMIN()))?;
            checked(libc::fcntl(folder, libc::F_NOTIFY, DN_CREATE | DN_DELETE | DN_ATTRIB))
                .map(drop)
        }
    }

    /// The folders that have rung since the last call. Nothing, if the kernel has lost track.
    pub fn rung(&self) -> Option<Vec<RawFd>> {
        const SIZE: usize = size_of::<libc::signalfd_siginfo>();
        const FOLDER: usize = std::mem::offset_of!(libc::signalfd_siginfo, ssi_fd);
        let (mut folders, mut is_complete, mut buffer) = (Vec::new(), true, [0; 32 * SIZE]);
        while let Ok(length @ 1..) = rustix::io::read(&self.0, &mut buffer) {
            for signal in buffer[..length].as_chunks::<SIZE>().0 {
                let number = |at: usize| i32::from_ne_bytes(signal[at..].as_chunks().0[0]);
                is_complete &= number(0) != libc::SIGIO;
                folders.push(number(FOLDER));
            }
        }
        is_complete.then_some(folders)
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
