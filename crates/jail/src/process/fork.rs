use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::Pid;

use crate::sys::checked;

/// Forks. The child gets `None`. A process that has other threads is refused.
pub fn fork() -> io::Result<Option<Pid>> {
    require_one_thread()?;
    // SAFETY: no other thread exists, so the child inherits no held lock and may allocate.
    Ok(Pid::from_raw(checked(unsafe { libc::fork() })?))
}

/// As [`fork`], with the child in new namespaces.
pub(crate) fn fork_into(namespaces: i32) -> io::Result<Option<Pid>> {
    require_one_thread()?;
    let flags = (namespaces | libc::SIGCHLD) as usize;
    // SAFETY: as in `fork`. Without a new stack, `clone` copies the address space as `fork` does.
    let child = unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) };
    Ok(Pid::from_raw(checked(child)? as i32))
}

/// Runs `body` in a child that has only stdio and the `kept` descriptors; it must use no others.
pub fn fork_helper(kept: &[RawFd], body: impl FnOnce()) -> io::Result<Pid> {
    if let Some(child) = fork()? {
        return Ok(child);
    }
    // The owners of the closed descriptors are never dropped: the child exits here.
    let finished = close_all_but(kept).is_ok() && catch_unwind(AssertUnwindSafe(body)).is_ok();
    exit_now(if finished { 0 } else { 1 })
}

/// Closes all but stdio and `kept`. Call it first thing, before anything else owns a descriptor.
pub fn close_inherited(kept: &[BorrowedFd<'_>]) -> io::Result<()> {
    close_all_but(&kept.iter().map(AsRawFd::as_raw_fd).collect::<Vec<_>>())
}

/// Exits without running the handlers or flushing the buffers that a fork has copied.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

fn close_all_but(kept: &[RawFd]) -> io::Result<()> {
    let mut kept = kept.to_vec();
    kept.sort_unstable();
    let mut first = 3;
    for descriptor in kept.into_iter().chain([RawFd::MAX]) {
        if descriptor > first {
            close_range(first, descriptor - 1)?;
        }
        first = first.max(descriptor.saturating_add(1));
    }
    Ok(())
}

fn close_range(first: RawFd, last: RawFd) -> io::Result<()> {
    // SAFETY: both callers leave no owner of these descriptors that will use them again.
    if unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } == 0 {
        return Ok(());
    }
    // Old kernels and some containers' filters lack the call.
    let open: Vec<RawFd> = std::fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open.into_iter().filter(|descriptor| (first..=last).contains(descriptor)) {
        // SAFETY: as above.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

pub(super) fn require_one_thread() -> io::Result<()> {
    // The folder has two links of its own and one for each thread.
    if rustix::fs::stat("/proc/self/task")?.st_nlink > 3 {
        return Err(io::Error::other("a process with threads cannot fork safely"));
    }
    Ok(())
}
