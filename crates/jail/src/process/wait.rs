use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use crate::sys::checked;

/// How a process ended, and what it and the children that it waited for used.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub cpu_ms: u64,
    pub peak_memory_bytes: u64,
    /// To files on a disk.
    pub written_bytes: u64,
}

#[derive(Debug)]
pub enum Waited {
    Ended(i32, Exit),
    /// Only when `options` has `UNTRACED`.
    Stopped(i32),
    /// Only when `options` has `NOHANG`.
    AllRunning,
    NoChildren,
}

/// Reaps any one child.
pub fn wait_any(options: rustix::process::WaitOptions) -> Waited {
    let mut status = 0;
    // SAFETY: `rusage` is plain data, for which all zeroes are valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    let child = loop {
        // SAFETY: both pointers are to live values of the right types.
        match checked(unsafe { libc::wait4(-1, &mut status, options.bits() as i32, &mut usage) }) {
            Ok(0) => return Waited::AllRunning,
            Ok(child) => break child,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(_) => return Waited::NoChildren,
        }
    };
    let status = ExitStatus::from_raw(status);
    if status.stopped_signal().is_some() {
        return Waited::Stopped(child);
    }
    let microseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
    let exit = Exit {
        code: status.code(),
        signal: status.signal(),
        cpu_ms: (microseconds(usage.ru_utime) + microseconds(usage.ru_stime)) / 1000,
        peak_memory_bytes: usage.ru_maxrss as u64 * 1024,
        written_bytes: written_in(&usage),
    };
    Waited::Ended(child, exit)
}

/// All that this process has written to files on a disk.
pub fn written_bytes() -> u64 {
    // SAFETY: all zeroes are a valid `rusage`, and the pointer is to a live one.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        written_in(&usage)
    }
}

fn written_in(usage: &libc::rusage) -> u64 {
    usage.ru_oublock as u64 * 512
}
