//! A child that makes a namespace for its parent to join.

use std::io;
use std::os::fd::AsFd;

use rustix::process::{DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions};
use rustix::thread::ThreadNameSpaceType;

use crate::process::{exit_now, fork};

/// Dropping it waits for the child to go.
pub(crate) struct Scout(Pid, ThreadNameSpaceType);

impl Scout {
    pub fn start(
        kind: ThreadNameSpaceType,
        make: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<Self> {
        if let Some(child) = fork()? {
            return Ok(Self(child, kind));
        }
        let made = make().and_then(|()| {
            // Otherwise its parent could not look at its namespaces.
            rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
            Ok(rustix::process::kill_process(rustix::process::getpid(), Signal::STOP)?)
        });
        exit_now(made.err().and_then(|cause| cause.raw_os_error()).unwrap_or(libc::EINTR))
    }

    /// Leaves this process's namespace for the child's.
    pub fn join(&self) -> io::Result<()> {
        let child = rustix::process::pidfd_open(self.0, PidfdFlags::empty())?;
        let ended = rustix::process::waitpid(Some(self.0), WaitOptions::UNTRACED)?;
        if let Some(errno) = ended.and_then(|(_, status)| status.exit_status()) {
            return Err(io::Error::from_raw_os_error(errno));
        }
        rustix::thread::move_into_thread_name_spaces(child.as_fd(), self.1)?;
        Ok(rustix::process::pidfd_send_signal(child, Signal::KILL)?)
    }
}

impl Drop for Scout {
    fn drop(&mut self) {
        // The PID namespace is new, so no other process can have taken the id.
        let _ = rustix::process::kill_process(self.0, Signal::KILL);
        let _ = rustix::process::waitpid(Some(self.0), WaitOptions::empty());
    }
}
