//! A cgroup's folder. Its launcher holds a lock on it, so one that can be locked is a leftover.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::FlockOperation;
use rustix::io::Errno;

const PREFIX: &str = "belljar-sandbox-";
const MOST_ATTEMPTS: usize = 16;
/// How many cgroups a start looks at, on average at most.
const SWEEP_BUDGET: u64 = 100;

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
            let path = parent.join(format!("{PREFIX}{:016x}", random()?));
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

fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}

/// As [`sweep`], but the more seldom the more cgroups there are, so that it costs a start no more.
pub(super) fn sweep_now_and_then(parent: &Path) {
    // A folder has a link for each folder in it.
    let count = parent.metadata().map_or(0, |facts| facts.nlink());
    if count <= SWEEP_BUDGET || random().is_ok_and(|lot| lot % count < SWEEP_BUDGET) {
        sweep(parent);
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
