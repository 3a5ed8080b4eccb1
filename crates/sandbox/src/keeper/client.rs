//! Reaches a sandbox's keeper, starting one if need be.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;

use belljar_storage::{Folder, Lock, Socket, Store};
use belljar_wire::{Connection, Error, ErrorCode, Request, Result, VERSION};
use rustix::process::{Pid, WaitOptions};
use serde::de::DeserializeOwned;

use super::{KEEPER_ARGUMENT, KeeperCall};

const LOG: &str = "keeper.log";

/// What to do where no keeper runs.
#[derive(Clone, Copy)]
pub enum Absent<'a> {
    /// Start one from this binary. The caller must hold the sandbox's lock.
    Start {
        binary: &'a Path,
        store: &'a Store,
        name: &'a str,
        _lock: &'a Lock,
    },
    Skip,
}

/// The first reply and the call's stream, or nothing if the keeper was absent and skipped.
pub async fn call<T: DeserializeOwned>(
    folder: &Folder,
    call: &KeeperCall,
    absent: Absent<'_>,
) -> Result<Option<(T, Connection)>> {
    let attempt = || async {
        if let Some(stream) = folder.connect(Socket::Keeper)? {
            return Ok(offer(stream, call).await?.map(Some));
        }
        let Absent::Start { binary, store, name, .. } = absent else { return Ok(Some(None)) };
        // It is leaving, or was started for a caller that has gone and is about to listen.
        if Lock::try_shared(&folder.keeper_lock())?.is_none() {
            return Ok(None);
        }
        match offer(spawn(binary, store, name, folder).await?, call).await {
            Err(error) if error == second_keeper() => Ok(None),
            Ok(None) => {
                let said = std::fs::read_to_string(folder.path().join(LOG)).unwrap_or_default();
                let (binary, said) = (binary.display(), said.trim());
                let message = format!("{binary} ended without starting the sandbox: {said}");
                Err(Error::new(ErrorCode::ProviderUnavailable, message))
            }
            answered => answered.map(Some),
        }
    };
    Box::pin(Lock::retry(&folder.keeper_lock(), attempt)).await
}

/// The answer of a keeper that finds another in its place.
pub(super) fn second_keeper() -> Error {
    Error::new(ErrorCode::Conflict, "the sandbox has another keeper").with_hint("try again")
}

/// Has the keeper end the sandbox and exit. No other can start while the result is held.
pub async fn dismiss(folder: &Folder) -> Result<Lock> {
    let path = folder.keeper_lock();
    let keeper = process_of_keeper(folder);
    let attempt = || async {
        call::<()>(folder, &KeeperCall::Exit, Absent::Skip).await?;
        Lock::try_shared(&path)
    };
    let lock = Lock::retry(&path, attempt).await?;
    // It is exiting, and is this process's to reap if that is a subreaper, as `run` is.
    keeper.map(|it| rustix::process::waitpid(Some(it), WaitOptions::empty()));
    Ok(lock)
}

fn process_of_keeper(folder: &Folder) -> Option<Pid> {
    let keeper = Connection::new(folder.connect(Socket::Keeper).ok()??).ok()?;
    Pid::from_raw(keeper.writer.socket().peer_cred().ok()?.pid()?)
}

/// Nothing, if the keeper was just leaving: it hangs up without a word.
async fn offer<T: DeserializeOwned>(
    stream: UnixStream,
    call: &KeeperCall,
) -> Result<Option<(T, Connection)>> {
    let mut keeper = Connection::new(stream)?;
    let _ = keeper.send(&Request { version: VERSION, call }).await;
    if keeper.reader.fill().await.is_err() {
        return Ok(None);
    }
    Ok(Some((keeper.receive().await?, keeper)))
}

async fn spawn(binary: &Path, store: &Store, name: &str, folder: &Folder) -> Result<UnixStream> {
    let start = async {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = tokio::process::Command::new(binary);
        command.arg(KEEPER_ARGUMENT).arg(store.root()).arg(name);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        command.stderr(File::create(folder.path().join(LOG))?).status().await?;
        std::io::Result::Ok(ours)
    };
    start
        .await
        .map_err(|cause| Error::io("run", binary, cause).with_code(ErrorCode::ProviderUnavailable))
}
