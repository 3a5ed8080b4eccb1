//! Locks and threads.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use belljar_wire::{Error, Result};

/// No update under these locks can be left half done, so a panic elsewhere spoils nothing.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs work that may take long without holding up the runtime.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|cause| Error::os("finish a task", io::Error::other(cause)))?
}
