//! The kernel stops a process for Ctrl-Z only if its parent is in its session, as a shell is.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use crate::sys::checked;

/// This process's controlling terminal. Dropping it hangs up on the terminal's foreground job.
pub struct Session(OwnedFd);

impl Session {
    /// The caller must have blocked SIGHUP.
    pub fn lead(terminal: BorrowedFd<'_>) -> io::Result<Self> {
        // This fails for one that leads a session already.
        let _ = rustix::process::setsid();
        let terminal = terminal.try_clone_to_owned()?;
        rustix::process::ioctl_tiocsctty(&terminal)?;
        Ok(Self(terminal))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: this operation takes no argument.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::TIOCNOTTY) };
    }
}

/// Stops this process as Ctrl-Z would, even if it handles SIGTSTP, and returns once it goes on.
/// Where no shell could continue it, that is at once.
pub fn suspend(with_its_group: bool) -> io::Result<()> {
    // SAFETY: all zeroes are the default action, which runs no code of ours, and the action that is
    // put back is the one that was there.
    unsafe {
        let [default, mut before]: [libc::sigaction; 2] = std::mem::zeroed();
        checked(libc::sigaction(libc::SIGTSTP, &default, &mut before))?;
        if with_its_group {
            libc::kill(0, libc::SIGTSTP)
        } else {
            libc::raise(libc::SIGTSTP)
        };
        checked(libc::sigaction(libc::SIGTSTP, &before, std::ptr::null_mut())).map(drop)
    }
}
