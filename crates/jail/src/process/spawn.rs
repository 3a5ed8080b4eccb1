//! Starting a program without copying the parent's memory, as `posix_spawn` does, but with a
//! controlling terminal and limits.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;

use rustix::process::{Resource, Rlimit};
use rustix::thread::CapabilitySet;

use super::{exit_now, signals};
use crate::sys::checked;

const STACK_WORDS: usize = 2048;

pub struct Program<'a> {
    pub path: &'a CStr,
    pub arguments: &'a [CString],
    pub environment: &'a [CString],
    /// None of them may be descriptor 0, 1 or 2.
    pub stdio: [BorrowedFd<'a>; 3],
    /// Makes stdin the controlling terminal.
    pub has_terminal: bool,
    /// It becomes the foreground job of the caller's [`Session`](super::Session).
    pub is_job: bool,
    pub limits: &'a [(Resource, Rlimit)],
    /// The child writes these bytes there, then its little-endian pid. So the pid is known even if
    /// the program's first act is to kill its parent.
    pub announcement: (BorrowedFd<'a>, &'a [u8]),
}

struct Shared<'a> {
    program: &'a Program<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    failure: Cell<Option<i32>>,
}

/// Starts `program` as a job or the leader of a new session, and returns its pid. The caller must
/// have no signal handlers. After a failure, the child has been reaped.
pub fn spawn(program: &Program<'_>) -> io::Result<i32> {
    let pointers = |texts: &[CString]| {
        texts.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect()
    };
    let shared = Shared {
        program,
        arguments: pointers(program.arguments),
        environment: pointers(program.environment),
        failure: Cell::new(None),
    };
    let mut stack = [MaybeUninit::<u128>::uninit(); STACK_WORDS];
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: this thread is suspended until the child has called `execve` or exited, so `stack` and
    // `shared` outlive their use. The child makes only system calls, and does not allocate.
    let child = checked(unsafe {
        let top = stack.as_mut_ptr_range().end.cast();
        libc::clone(run_child, top, flags, (&raw const shared).cast_mut().cast())
    })?;
    let Some(errno) = shared.failure.get() else { return Ok(child) };
    let child = rustix::process::Pid::from_raw(child);
    rustix::process::waitpid(child, rustix::process::WaitOptions::empty())?;
    Err(io::Error::from_raw_os_error(errno))
}

extern "C" fn run_child(shared: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes a `Shared`, and does not run until this child is done with it.
    let shared = unsafe { &*shared.cast::<Shared<'_>>() };
    let errno = match prepare(shared.program) {
        Err(errno) => errno.raw_os_error(),
        // SAFETY: the lists end with a null pointer, and point into strings that `program` holds.
        Ok(()) => unsafe {
            let path = shared.program.path.as_ptr();
            libc::execve(path, shared.arguments.as_ptr(), shared.environment.as_ptr());
            *libc::__errno_location()
        },
    };
    shared.failure.set(Some(errno));
    exit_now(127)
}

fn prepare(program: &Program<'_>) -> rustix::io::Result<()> {
    let [input, output, errors] = program.stdio;
    if program.is_job {
        rustix::process::setpgid(None, None)?;
        // SIGTTOU is still blocked.
        rustix::termios::tcsetpgrp(input, rustix::process::getpid())?;
    } else {
        rustix::process::setsid()?;
        if program.has_terminal {
            rustix::process::ioctl_tiocsctty(input)?;
        }
    }
    rustix::stdio::dup2_stdin(input)?;
    rustix::stdio::dup2_stdout(output)?;
    rustix::stdio::dup2_stderr(errors)?;
    for &(resource, limit) in program.limits {
        rustix::process::setrlimit(resource, limit)?;
    }
    if !program.limits.is_empty() {
        // Outside a jail, root could raise them again. For others this fails, and is not needed.
        let _ = rustix::thread::remove_capability_from_bounding_set(CapabilitySet::SYS_RESOURCE);
    }
    let (socket, prefix) = program.announcement;
    let pid = rustix::process::getpid().as_raw_pid().to_le_bytes();
    rustix::io::writev(socket, &[IoSlice::new(prefix), IoSlice::new(&pid)])?;
    signals::set_mask(&signals::set_of(&[]));
    Ok(())
}
