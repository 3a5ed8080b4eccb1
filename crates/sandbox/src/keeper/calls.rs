//! What a keeper is asked, and how it answers.

use std::sync::Arc;

use belljar_base::locked;
use belljar_provider::{Lookout, remote};
use belljar_storage::events::What;
use belljar_storage::release;
use belljar_wire::{Connection, Error, ErrorCode, Hold, Ready, Request, Result, VERSION};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Keeper, network};

/// What the keeper can be asked. Each says what it answers.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeeperCall {
    /// `()`, once the guest takes calls.
    Start,
    /// `()`, once no process of the sandbox is left.
    Stop,
    /// As `Stop`; then the keeper exits, whatever else it holds.
    Exit,
    /// The running guest's `Ready`, if there is one.
    Status,
    /// What the launcher has to tell the user, as a list of texts.
    Notices,
    /// `()`, once the keeper has read the record again.
    Reload,
    /// `()`. When the caller hangs up, the sandbox is removed.
    Own,
    /// `()`, once all that the guest has seen so far is in the record of events.
    CatchUp,
    /// `()`. An event for the record, from which the keeper can take the secrets.
    Note(Box<What>),
    /// Published ports, allowed hosts and secrets.
    Network(network::Request),
    /// For the [`Resident`](super::Resident).
    App(Value),
}

impl Keeper {
    /// Answers one caller.
    pub async fn serve(self: Arc<Self>, mut caller: Connection, _hold: Hold) {
        if let Err(error) = self.answer(&mut caller).await {
            let _ = caller.writer.fail(&error).await;
        }
    }

    async fn answer(self: &Arc<Self>, caller: &mut Connection) -> Result<()> {
        let call = match caller.receive::<Request<KeeperCall>>().await {
            Ok(Request { call: call @ (KeeperCall::Stop | KeeperCall::Exit), .. })
            | Ok(Request { version: VERSION, call }) => call,
            _ => {
                let message = "the sandbox was started by another version of Belljar";
                let error = Error::new(ErrorCode::Conflict, message);
                return Err(error.with_hint("stop it and start it again"));
            }
        };
        match call {
            KeeperCall::Start => drop(self.start(Some(caller)).await?),
            KeeperCall::Stop => self.stop().await,
            KeeperCall::Exit => {
                self.stop().await;
                let replied = caller.send(&()).await;
                self.is_exiting.send_replace(true);
                return replied;
            }
            KeeperCall::Status => {
                return caller.send(&self.guest().map(|guest| -> Ready { guest.ready })).await;
            }
            KeeperCall::Notices => {
                let guest = locked(&self.guest).clone();
                let notices = match guest {
                    Some(guest) if !guest.is_relayed => guest.notices().await?,
                    _ => self.with_lookout(Lookout::notices).await?,
                };
                return caller.send(&notices).await;
            }
            KeeperCall::Reload => {
                self.reload()?;
                Box::pin(self.refresh_hosts()).await?;
            }
            KeeperCall::CatchUp => self.catch_up().await,
            KeeperCall::Note(what) => self.gate.recorder.note(&what),
            KeeperCall::Network(request) => {
                return Box::pin(self.answer_network(request, caller)).await;
            }
            KeeperCall::App(request) => {
                let resident = self.resident.get().ok_or_else(|| self.ended())?;
                return resident.clone().answer(request, caller).await;
            }
            KeeperCall::Own => {
                caller.send(&()).await?;
                caller.writer.closed().await;
                return self.outlive_owner().await;
            }
        }
        caller.send(&()).await
    }

    /// Removes a temporary sandbox whose program has gone.
    async fn outlive_owner(&self) -> Result<()> {
        self.guest().inspect(|guest| guest.kill());
        let Some(folder) = &self.folder else { return Ok(()) };
        let _lock = folder.lock().await?;
        self.stop().await;
        let record = folder.load()?;
        let removed = async {
            if record.is_temporary && !self.host.keep_if_changed(folder).await? {
                // What cannot be reached is left to `prune`.
                let _ =
                    remote::remove(&self.host.store, folder, |spec| self.host.binary(spec)).await;
                self.gate.recorder.note(&What::Removed);
                self.host.store.discard(folder.path()).await?;
                belljar_storage::forget_unused_secrets(&self.host.store).await?;
                release(&self.host.store, &record.volumes).await?;
            }
            Ok(())
        };
        let removed = removed.await;
        self.is_exiting.send_replace(true);
        removed
    }
}
