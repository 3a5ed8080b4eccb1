//! A cgroup's folder. Its launcher holds a lock on it, so one that can be locked is a leftover.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::FlockOperation;
use rustix::io::Errno;

const PREFIX: &str = "belljar-sandbox-";
const MOST_ATTEMPTS: usize = 16;

/// Dropping it removes the cgroup.
#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    _lock: File,
    is_owned: bool,
}

impl Folder {
    pub fn make(parent: &Path) -> io::Result<Self> {
        for _ in 0..MOST_ATTEMPTS {
            let mut random = [0; 8];
            rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
            let path = parent.join(format!("{PREFIX}{:016x}", u64::from_ne_bytes(random)));
            std::fs::create_dir(&path)?;
            // Until it is locked, another launcher's sweep can take it.
            match Self::take(path) {
                Some(folder) if folder.path.exists() => return Ok(folder),
                _ => {}
            }
        }
        Err(Errno::BUSY.into())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Closes this copy of the lock, and leaves the cgroup.
    pub fn disown(mut self) {
        self.is_owned = false;
    }

    fn take(path: PathBuf) -> Option<Self> {
        let lock = File::open(&path).ok()?;
        rustix::fs::flock(&lock, FlockOperation::NonBlockingLockExclusive).ok()?;
        Some(Self { path, _lock: lock, is_owned: true })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_owned {
            // One that still has processes is left for the next sweep.
            let _ = std::fs::remove_dir(&self.path);
        }
    }
}

/// Removes the leftovers in `parent`.
pub(super) fn sweep(parent: &Path) {
    for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            drop(Folder::take(entry.path()));
        }
    }
}
