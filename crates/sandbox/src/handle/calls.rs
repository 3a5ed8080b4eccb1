//! Carries calls to a sandbox's guest and keeper.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use belljar_jail::cgroup::Limits;
use belljar_provider::Launcher;
use belljar_storage::events::StartCause;
use belljar_storage::{Folder, Lock, Socket};
use belljar_wire::bounds::PROMPTLY;
use belljar_wire::{Call, Connection, Error, ErrorCode, Request, Result, VERSION, silent};
use serde::de::DeserializeOwned;

use super::{Backing, Sandbox};
use crate::keeper::{self, Absent, KeeperCall};

/// A sandbox can stop between being started and being called, but not time after time.
const MOST_STARTS: usize = 3;
/// While a sandbox is starting or stopping, neither its guest nor its records can be asked.
const TRANSITION_PAUSE: Duration = Duration::from_millis(10);

/// What a call does if the sandbox is stopped.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It starts the sandbox.
    Work,
    /// It is answered from the sandbox's records.
    Look,
    /// It fails.
    Running,
}

impl Sandbox {
    /// Makes a call to the guest, and returns its first reply and its stream.
    pub async fn call<T: DeserializeOwned>(
        &self,
        call: &Call,
        purpose: Purpose,
    ) -> Result<(T, Connection)> {
        let (reply, connection) = self.reach_guest(call, purpose).await?;
        // A temporary sandbox lasts as long as its calls do.
        Ok((reply, connection.keeping(self.clone())))
    }

    async fn reach_guest<T: DeserializeOwned>(
        &self,
        call: &Call,
        purpose: Purpose,
    ) -> Result<(T, Connection)> {
        let folder = match &self.shared.backing {
            Backing::Memory(keeper) => {
                return keeper.guest().ok_or_else(|| self.stopped())?.call(call).await;
            }
            Backing::Folder { folder, .. } => folder,
        };
        if purpose == Purpose::Work && self.may_start && self.awaits_copies() {
            Box::pin(self.start_for(StartCause::Work)).await?;
        }
        let begins_work = purpose == Purpose::Work || matches!(call, Call::Run(_));
        if begins_work {
            // The keeper does so too, but may not yet have heard of what was saved a moment ago.
            let curtains = self.record().volumes.curtains(self.host().store.root(), &folder.data());
            curtains.iter().for_each(|curtain| drop(curtain.draw()));
        }
        let (mut starts, began) = (0, Instant::now());
        loop {
            let stream = folder.connect(Socket::Guest)?;
            if begins_work && self.may_start && self.is_kept_out() {
                drop(stream);
                Box::pin(self.wait_to_be_let_in()).await?;
                continue;
            }
            if let Some(stream) = stream
                && let Some(answered) = offer(stream, call).await?
            {
                return Ok(answered);
            }
            match purpose {
                Purpose::Work if self.may_start && starts < MOST_STARTS => {
                    Box::pin(self.start_for(StartCause::Work)).await?;
                    starts += 1;
                }
                Purpose::Look | Purpose::Running if self.record().spec.is_remote() => {
                    return Box::pin(self.call_unkept(call, purpose)).await;
                }
                Purpose::Look if !folder.is_running()? => {
                    if let Some(at_rest) = Lock::try_shared(&folder.running_lock())? {
                        return Box::pin(self.ask_records(folder, call, at_rest)).await;
                    }
                }
                Purpose::Look if began.elapsed() > PROMPTLY => return Err(silent()),
                Purpose::Look => tokio::time::sleep(TRANSITION_PAUSE).await,
                _ => return Err(self.stopped()),
            }
        }
    }

    /// A call that has one reply.
    pub async fn ask<T: DeserializeOwned>(&self, call: &Call, purpose: Purpose) -> Result<T> {
        Ok(self.call(call, purpose).await?.0)
    }

    /// Makes a call to the keeper. With the sandbox's lock, a keeper is started if none runs;
    /// without it, the answer is then nothing.
    pub async fn call_keeper<T: DeserializeOwned>(
        &self,
        call: &KeeperCall,
        lock: Option<&Lock>,
    ) -> Result<Option<(T, Connection)>> {
        match (&self.shared.backing, lock) {
            (Backing::Memory(keeper), _) => {
                let pair = UnixStream::pair().map_err(|cause| Error::os("make a socket", cause))?;
                tokio::spawn(keeper.clone().serve(Connection::new(pair.1)?, keeper.hold()));
                let mut connection = Connection::new(pair.0)?;
                connection.send(&Request { version: VERSION, call }).await?;
                Ok(Some((connection.receive().await?, connection)))
            }
            (Backing::Folder { folder, .. }, None) => {
                keeper::call(folder, call, Absent::Skip).await
            }
            (Backing::Folder { folder, .. }, Some(_lock)) => {
                let (host, name) = (self.host(), self.name());
                let binary = &host.binary(&self.record().spec)?;
                keeper::call(
                    folder,
                    call,
                    Absent::Start { binary, store: &host.store, name, _lock },
                )
                .await
            }
        }
    }

    /// Makes a call to the keeper, taking the sandbox's lock only where one must be started.
    pub async fn reach_keeper<T: DeserializeOwned>(
        &self,
        call: &KeeperCall,
    ) -> Result<(T, Connection)> {
        if let Some(answered) = self.call_keeper(call, None).await? {
            return Ok(answered);
        }
        let lock = self.lock().await?;
        self.call_keeper(call, lock.as_ref()).await?.ok_or_else(|| self.stopped())
    }

    pub fn stopped(&self) -> Error {
        let cause = self.cause_of_stop().map(|cause| format!(": {cause}")).unwrap_or_default();
        let message = format!("the sandbox {} is stopped{cause}", self.name());
        Error::new(ErrorCode::SandboxStopped, message)
    }

    /// Has a guest that can only read answer for a stopped sandbox, so that records have one reader.
    async fn ask_records<T: DeserializeOwned>(
        &self,
        folder: &Folder,
        call: &Call,
        at_rest: Lock,
    ) -> Result<(T, Connection)> {
        let launch = belljar_provider::records_launch(folder);
        let binary = self.host().binary(&self.record().spec)?;
        let reader =
            Launcher::spawn(&binary, &Limits::default())?.launch(&launch, None, None).await?;
        drop(at_rest);
        let (reply, connection) = reader.call(call).await?;
        Ok((reply, connection.keeping(reader)))
    }
}

/// Nothing, if the guest was stopping and is sure not to have acted on the call.
async fn offer<T: DeserializeOwned>(
    stream: UnixStream,
    call: &Call,
) -> Result<Option<(T, Connection)>> {
    let mut connection = Connection::for_call(stream, call)?;
    let is_stop = |error: &Error| error.code() == ErrorCode::SandboxStopped;
    match connection.send(&Request { version: VERSION, call }).await {
        Err(error) if is_stop(&error) => return Ok(None),
        sent => sent?,
    }
    let has_answered = match connection.reader.fill().await {
        Err(cause) if cause.kind() == io::ErrorKind::ConnectionReset => return Ok(None),
        filled => filled.is_ok(),
    };
    match connection.first_reply(call).await {
        Err(error) if has_answered && is_stop(&error) => Ok(None),
        reply => Ok(Some((reply?, connection))),
    }
}
