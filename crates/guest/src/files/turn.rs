//! Changes to one workspace take turns. Each runs in a process of its own, so the kernel keeps the
//! lock, and one that finds its forerunner's work half done takes that back first.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use belljar_wire::{Error, ErrorCode, Result};

use super::Scope;
use super::journal::Journal;

const PATIENCE: Duration = Duration::from_secs(120);
/// For other work, which waits only so as not to see half of a patch.
const SHORT_PATIENCE: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// The turn lasts until the answer is dropped.
pub fn take(scope: &Scope<'_>) -> Result<File> {
    take_within(PATIENCE, scope)
}

/// Takes back a patch whose process was killed, if there is one.
pub fn mend(scope: &Scope<'_>) {
    if Journal::find(scope).next().is_some() {
        let _ = take_within(SHORT_PATIENCE, scope);
    }
}

/// NFS cannot lock a folder; there the sandbox's home stands in.
fn take_within(patience: Duration, scope: &Scope<'_>) -> Result<File> {
    let deadline = Instant::now() + patience;
    let is_late = |cause: &io::Error| cause.kind() == io::ErrorKind::TimedOut;
    let locked = match lock(scope.workspace(), deadline) {
        Err(cause) if !is_late(&cause) => lock(scope.home(), deadline).or(Err(cause)),
        locked => locked,
    };
    let turn = locked.map_err(|cause| match is_late(&cause) {
        true => {
            let message = "nothing was changed: the workspace's folder stayed locked";
            Error::new(ErrorCode::Timeout, message)
                .with_hint("end the process that holds a flock on it")
        }
        false => Error::io("lock", scope.workspace(), cause),
    })?;
    Journal::find(scope).for_each(|journal| drop(journal.close()));
    Ok(turn)
}

/// The lock is on a folder because a changed file is a new one. Any program can hold it.
fn lock(path: &Path, deadline: Instant) -> io::Result<File> {
    let (folder, mut pause) = (File::open(path)?, SHORTEST_PAUSE);
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Err(_) if Instant::now() >= deadline => return Err(io::ErrorKind::TimedOut.into()),
            Err(_) => std::thread::sleep(pause),
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
