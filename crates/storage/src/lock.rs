//! Locks on files. Nobody waits for one without bound.

use std::fs::{self, File, Metadata, TryLockError};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use belljar_base::blocking;
use belljar_base::units::Time;
use belljar_wire::{Error, ErrorCode, Result};
use tokio::time::{Instant, sleep};

/// A holder may be pulling an image, cloning a repository or installing packages.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);
/// How often a waiter looks whether the holder can still get on.
const HOLDER_PERIOD: Duration = Duration::from_secs(3);
/// The kernel's own wait can be neither timed nor cancelled, so a waiter asks again and again.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// An `flock`, held until this and every copy of its descriptor are gone.
#[derive(Debug)]
pub struct Lock(File);

type Attempt = fn(&File) -> Result<(), TryLockError>;

impl Lock {
    pub async fn exclusive(path: &Path) -> Result<Self> {
        Self::retry(path, || async { Self::try_exclusive(path) }).await
    }

    pub async fn shared(path: &Path) -> Result<Self> {
        Self::retry(path, || async { Self::try_shared(path) }).await
    }

    pub fn try_exclusive(path: &Path) -> Result<Option<Self>> {
        Self::attempt(path, File::try_lock)
    }

    pub fn try_shared(path: &Path) -> Result<Option<Self>> {
        Self::attempt(path, File::try_lock_shared)
    }

    /// A lock that another process has handed over, unless its file has lost the name `path`.
    pub fn inherit(descriptor: OwnedFd, path: &Path) -> Option<Self> {
        Some(Self(descriptor.into())).filter(|lock| is_at(&lock.0, path))
    }

    /// Repeats an `attempt` that the holder of `path` stands in the way of. It is a `Timeout` once
    /// that holder is found suspended, or has had its time.
    pub async fn retry<T, F>(path: &Path, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let (began, attempts) = (Instant::now(), &mut attempt);
        let repeated = async move {
            loop {
                if let Some(done) = attempts().await? {
                    return Ok(done);
                }
                sleep((began.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            }
        };
        tokio::select! {
            biased;
            done = repeated => done,
            error = lose_patience(path, began) => Err(error),
        }
    }

    /// Watches for the end of whatever holds `path` for its whole life. Nobody's work waits on it.
    pub async fn outlive_holders(path: &Path) -> Result<()> {
        Self::outlive(path, File::lock).await
    }

    /// As [`outlive_holders`](Self::outlive_holders), but those who share it do not count.
    pub async fn outlive_owner(path: &Path) -> Result<()> {
        Self::outlive(path, File::lock_shared).await
    }

    async fn outlive(path: &Path, wait: fn(&File) -> std::io::Result<()>) -> Result<()> {
        let file = open(path)?;
        blocking(move || wait(&file).map_err(|cause| Error::os("watch a lock", cause))).await
    }

    fn attempt(path: &Path, attempt: Attempt) -> Result<Option<Self>> {
        loop {
            let file = open(path)?;
            match attempt(&file) {
                Ok(()) if is_at(&file, path) => return Ok(Some(Self(file))),
                // The last holder has removed the file, and another may have taken its name.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(cause)) => return Err(Error::io("lock", path, cause)),
            }
        }
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn open(path: &Path) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).mode(0o600).open(path);
    file.map_err(|cause| Error::io("lock", path, cause))
}

fn identity(metadata: Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().map(identity).ok() == path.metadata().map(identity).ok()
}

async fn lose_patience(path: &Path, began: Instant) -> Error {
    let give_up = |why: String| {
        Error::new(ErrorCode::Timeout, format!("gave up on {} {why}", path.display()))
    };
    while began.elapsed() < LONGEST_WAIT {
        sleep(HOLDER_PERIOD).await;
        if let Some(pid) = holders(path).into_iter().find(|pid| is_suspended(*pid)) {
            return give_up(format!("because process {pid}, which holds it, is suspended"))
                .with_hint(format!("let it go on with `kill -CONT {pid}`, or end it"));
        }
    }
    let error = give_up(format!("after {}", Time(LONGEST_WAIT)));
    match holders(path).first() {
        Some(pid) => error.with_hint(format!("process {pid} holds it")),
        None => error,
    }
}

/// The processes that took the lock, and have it still.
fn holders(path: &Path) -> Vec<u32> {
    let Ok(file @ (_, inode)) = path.metadata().map(identity) else { return Vec::new() };
    let (table, ending) = (fs::read_to_string("/proc/locks"), format!(":{inode}"));
    let taker = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, _, pid, place, ..] if place.ends_with(&ending) => pid.parse().ok(),
        _ => None,
    };
    // Not every filesystem gives that table the device that it gives `stat`.
    let has_it_open = |pid: &u32| {
        let mut open = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        open.any(|entry| entry.path().metadata().map(identity).ok() == Some(file))
    };
    table.unwrap_or_default().lines().filter_map(taker).filter(has_it_open).collect()
}

/// By a signal, as from Ctrl-Z.
fn is_suspended(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|it| it.contains("\nState:\tT"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_wait_ends_with_the_holder_and_a_cancelled_one_takes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let held = Lock::exclusive(&path).await.unwrap();
        assert!(tokio::time::timeout(SHORTEST_PAUSE, Lock::exclusive(&path)).await.is_err());
        let (waited, ()) = tokio::join!(biased; Lock::shared(&path), async { drop(held) });
        assert!(waited.is_ok() && Lock::try_exclusive(&path).unwrap().is_none());
    }

    #[tokio::test]
    async fn a_holder_that_has_had_its_time_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let _held = Lock::exclusive(&path).await.unwrap();
        let error = lose_patience(&path, Instant::now() - LONGEST_WAIT).await;
        assert_eq!(error.code(), ErrorCode::Timeout);
        assert_eq!(error.hint(), Some(&*format!("process {} holds it", std::process::id())));
    }
}
