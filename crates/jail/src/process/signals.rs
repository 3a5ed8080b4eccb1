use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};

use crate::sys::checked;

/// Forgets the ignored and blocked signals that the caller's shell or `nohup` passed on.
pub fn reset_signals() {
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    set_mask(&set_of(&[]));
}

/// Makes a write to a closed pipe an error. It blocks the signal, which a spawned program undoes.
pub fn ignore_broken_pipes() {
    set_mask(&set_of(&[libc::SIGPIPE]));
}

/// Leaves only SIGKILL and SIGSTOP able to disturb this process.
pub fn block_signals() {
    let mut all = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises the set.
    set_mask(unsafe {
        libc::sigfillset(all.as_mut_ptr());
        all.assume_init_ref()
    });
}

/// Blocks every signal, and returns a descriptor that is readable when a child has changed state.
pub fn child_signals() -> io::Result<OwnedFd> {
    signal_descriptor(&[libc::SIGCHLD])
}

/// Blocks every signal, and returns a descriptor from which `signals` are read.
pub(crate) fn signal_descriptor(signals: &[i32]) -> io::Result<OwnedFd> {
    block_signals();
    let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
    // SAFETY: the set is initialised, and nothing else owns the new descriptor.
    unsafe {
        let descriptor = checked(libc::signalfd(-1, &set_of(signals), flags))?;
        Ok(OwnedFd::from_raw_fd(descriptor))
    }
}

/// `kill`, for any signal's number. A negative target is a process group.
pub fn send_signal(target: i32, signal: i32) -> io::Result<()> {
    if (-1..=1).contains(&target) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // SAFETY: `kill` touches no memory.
    checked(unsafe { libc::kill(target, signal) }).map(drop)
}

pub(super) fn set_of(signals: &[i32]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before anything reads it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for &signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

pub(super) fn set_mask(set: &libc::sigset_t) {
    // SAFETY: the set is initialised, and the old one is not asked for.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, set, std::ptr::null_mut()) };
}
