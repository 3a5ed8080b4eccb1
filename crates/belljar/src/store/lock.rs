use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use belljar_wire::{Error, Result};

use super::blocking;

/// An `flock`, held until this and every copy of its descriptor are gone.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    pub async fn exclusive(path: &Path) -> Result<Self> {
        Self::take(path, File::try_lock, File::lock).await
    }

    pub async fn shared(path: &Path) -> Result<Self> {
        Self::take(path, File::try_lock_shared, File::lock_shared).await
    }

    pub fn try_exclusive(path: &Path) -> Result<Option<Self>> {
        Self::attempt(path, File::try_lock).map(Result::ok)
    }

    pub fn try_shared(path: &Path) -> Result<Option<Self>> {
        Self::attempt(path, File::try_lock_shared).map(Result::ok)
    }

    async fn take(
        path: &Path,
        at_once: fn(&File) -> Result<(), TryLockError>,
        waiting: fn(&File) -> std::io::Result<()>,
    ) -> Result<Self> {
        loop {
            let lock = match Self::attempt(path, at_once)? {
                Ok(lock) => lock,
                Err(file) => {
                    let wait = move || waiting(&file).map(|()| Self(file));
                    blocking(|| wait().map_err(|cause| Error::os("wait for a lock", cause))).await?
                }
            };
            // The last holder may have removed the file, and another may have taken its name.
            let identity = |metadata: std::fs::Metadata| (metadata.dev(), metadata.ino());
            if lock.0.metadata().map(identity).ok() == path.metadata().map(identity).ok() {
                return Ok(lock);
            }
        }
    }

    /// The lock, or the open file if another holds it.
    fn attempt(
        path: &Path,
        at_once: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Result<Self, File>> {
        let failed = |cause| Error::io("lock", path, cause);
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path);
        let file = file.map_err(failed)?;
        match at_once(&file) {
            Ok(()) => Ok(Ok(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(Err(file)),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
