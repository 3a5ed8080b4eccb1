use std::io;
use std::os::fd::{AsFd, OwnedFd};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Makes `descriptor` non-blocking and registers it with the current runtime.
pub fn watch(descriptor: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    register(descriptor, interest)
}

fn register(descriptor: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` keeps its descriptor open and unchanged for as long as it lives.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?)
}

/// Watches a descriptor for input, leaving it in blocking mode for the processes that share it.
pub fn watch_shared(descriptor: impl AsFd) -> io::Result<AsyncFd<OwnedFd>> {
    register(descriptor.as_fd().try_clone_to_owned()?, Interest::READABLE)
}
