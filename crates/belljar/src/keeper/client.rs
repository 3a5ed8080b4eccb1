//! Reaches a sandbox's keeper, starting one if need be.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use belljar_wire::{Connection, Error, ErrorCode, Request, Result, VERSION};
use serde::de::DeserializeOwned;

use super::{KEEPER_ARGUMENT, KeeperCall};
use crate::store::{Folder, Lock, Socket, Store};

const BINARY_NAME: &str = "belljar";
const LOG: &str = "keeper.log";

/// What to do where no keeper runs.
#[derive(Clone, Copy)]
pub(crate) enum Absent<'a> {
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
pub(crate) async fn call<T: DeserializeOwned>(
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
pub(crate) async fn dismiss(folder: &Folder) -> Result<Lock> {
    let path = folder.keeper_lock();
    let attempt = || async {
        call::<()>(folder, &KeeperCall::Exit, Absent::Skip).await?;
        Lock::try_shared(&path)
    };
    Lock::retry(&path, attempt).await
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

/// `BELLJAR_BIN`, else the binary beside this program, else the one on `PATH`.
pub(crate) fn locate_binary(untrusted: &[&Path]) -> Result<PathBuf> {
    if let Some(named) = std::env::var_os("BELLJAR_BIN").filter(|named| !named.is_empty()) {
        return std::path::absolute(&named).map_err(|cause| Error::io("find", &named, cause));
    }
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(BINARY_NAME));
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    // A workload could have put a `belljar` in a folder on `PATH` that it can write.
    let on_path = std::env::split_paths(&search_path)
        .filter(|folder| folder.is_absolute())
        .filter_map(|folder| crate::host_path::trace(&folder.join(BINARY_NAME)))
        .filter(|trace| !trace.passes_through(untrusted))
        .map(|trace| trace.real);
    beside.into_iter().chain(on_path).find(|path| path.is_file()).ok_or_else(|| {
        Error::new(ErrorCode::ProviderUnavailable, "cannot find the belljar binary")
            .with_hint("put it on PATH or beside this program, or name it in BELLJAR_BIN")
    })
}
