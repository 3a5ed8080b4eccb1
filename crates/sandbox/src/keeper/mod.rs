//! The keeper: a sandbox's one owner on the host. It is a process of its own, or for a sandbox
//! without a folder, part of the program that made the sandbox.

mod client;
mod daemon;
pub mod network;
mod standby;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use belljar_base::{blocking, locked};
use belljar_network::ports::Table;
use belljar_network::{Gate, Route};
use belljar_provider::remote::{self, Remote};
use belljar_provider::{Launcher, Lookout, Site};
use belljar_storage::{Folder, Lock, Record, Socket, release};
use belljar_wire::{
    Call, Connection, Error, ErrorCode, Guest, Hold, Ready, Request, Result, VERSION,
};
use futures_util::future::BoxFuture;
use rustix::event::{PollFd, PollFlags, Timespec};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::sync::watch;

pub use self::client::{Absent, call, dismiss};
pub use self::daemon::{Duties, keep};
use self::standby::Standby;
use crate::Host;

/// The first argument that makes the binary a keeper.
pub const KEEPER_ARGUMENT: &str = "__keeper";
/// How long a stop waits for processes' own grace periods.
const LONGEST_STOP: Duration = Duration::from_secs(10);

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
    /// Published ports, allowed hosts and secrets.
    Network(network::Request),
    /// For the [`Resident`].
    App(Value),
}

/// A job that lives in a keeper's process, and so outlasts its callers.
pub trait Resident: Send + Sync {
    /// The guest has just started.
    fn revive(self: Arc<Self>);
    fn answer<'a>(
        self: Arc<Self>,
        request: Value,
        caller: &'a Connection,
    ) -> BoxFuture<'a, Result<()>>;
    /// Sees one client of a named route through.
    fn serve(self: Arc<Self>, route: Arc<Route>, client: TcpStream) -> BoxFuture<'static, ()>;
}

pub type MakeResident = fn(Arc<Keeper>) -> Arc<dyn Resident>;
/// Starts a sandbox by its name.
type Start = fn(Host, String) -> BoxFuture<'static, Result<()>>;

pub struct Keeper {
    pub name: String,
    pub host: Host,
    pub folder: Option<Folder>,
    pub gate: Arc<Gate>,
    pub ports: Table,
    standby: Standby,
    lookout: Arc<Mutex<Option<Lookout>>>,
    resident: OnceLock<Arc<dyn Resident>>,
    start_as_caller: Start,
    withholds_secrets: AtomicBool,
    /// Held while a stopped sandbox is started for a client of a port.
    waking: tokio::sync::Mutex<()>,
    record: Mutex<Arc<Record>>,
    guest: Mutex<Option<Arc<Guest>>>,
    /// Held while the guest is started or stopped.
    transition: tokio::sync::Mutex<()>,
    /// Each receiver is a reason for the keeper's process to stay.
    holds: watch::Sender<()>,
    is_exiting: watch::Sender<bool>,
}

impl Keeper {
    pub fn new(
        name: &str,
        host: Host,
        folder: Option<Folder>,
        record: Record,
        start_as_caller: Start,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            host,
            gate: Arc::new(Gate::new(name)),
            ports: Table::new(folder.clone()),
            folder,
            standby: Standby::default(),
            lookout: Arc::default(),
            resident: OnceLock::new(),
            start_as_caller,
            withholds_secrets: AtomicBool::default(),
            waking: tokio::sync::Mutex::default(),
            record: Mutex::new(Arc::new(record)),
            guest: Mutex::default(),
            transition: tokio::sync::Mutex::default(),
            holds: watch::Sender::new(()),
            is_exiting: watch::Sender::new(false),
        })
    }

    pub fn record(&self) -> Arc<Record> {
        locked(&self.record).clone()
    }

    pub fn set_record(&self, record: Record) {
        *locked(&self.record) = Arc::new(record);
    }

    pub fn hold(&self) -> Hold {
        self.holds.subscribe()
    }

    /// The guest, unless it has ended.
    pub fn guest(&self) -> Option<Arc<Guest>> {
        locked(&self.guest).clone().filter(|guest| !guest.has_ended())
    }

    /// `caller` holds the sandbox's lock only until it hangs up, so no start begins after that.
    pub async fn start(self: &Arc<Self>, caller: Option<&Connection>) -> Result<Arc<Guest>> {
        let _transition = self.transition.lock().await;
        if let Some(guest) = self.guest() {
            // A guest that is stopping by itself has closed its socket.
            match &self.folder {
                Some(folder) if folder.connect(Socket::Guest)?.is_none() => {
                    let _ = tokio::time::timeout(LONGEST_STOP, guest.ended()).await;
                    guest.kill();
                    guest.ended().await;
                }
                _ => return Ok(guest),
            }
        }
        let has_run = locked(&self.guest).is_some();
        if *self.is_exiting.borrow() || has_run && self.folder.is_none() {
            return Err(self.ended());
        }
        Ok(self.adopt(self.launch(caller).await?))
    }

    /// Links to a remote guest. If none runs and it may not start one, there is nothing.
    async fn link(self: &Arc<Self>, folder: &Folder, may_start: bool) -> Result<Option<Guest>> {
        let record = self.record();
        let remote = Remote::open(&self.host.store, folder, &self.host.binary(&record.spec)?)?;
        let network = self.network_settings()?;
        if locked(&self.lookout).is_none() {
            let data = folder.data();
            let lookout = blocking(move || Lookout::start(&record, data)).await?;
            *locked(&self.lookout) = lookout;
        }
        let guest = remote::launch(self.clone(), remote, &self.name, network, may_start).await?;
        if let Some(ended) = guest.as_ref().map(Guest::ended) {
            let (keeper, hold) = (self.clone(), self.hold());
            tokio::spawn(async move {
                ended.await;
                let _ = keeper.with_lookout(Lookout::store_notices).await;
                drop(hold);
            });
        }
        Ok(guest)
    }

    async fn with_lookout<T: Default + Send + 'static>(
        &self,
        ask: fn(&mut Lookout) -> T,
    ) -> Result<T> {
        let lookout = self.lookout.clone();
        blocking(move || Ok(locked(&lookout).as_mut().map(ask).unwrap_or_default())).await
    }

    fn ended(&self) -> Error {
        Error::new(ErrorCode::SandboxStopped, format!("the sandbox {} has ended", self.name))
    }

    fn adopt(self: &Arc<Self>, guest: Guest) -> Arc<Guest> {
        let guest = Arc::new(guest);
        *locked(&self.guest) = Some(guest.clone());
        self.gate.attend(&guest, self.hold());
        if let Some(resident) = self.resident.get().filter(|_| !self.withholds_secrets()) {
            resident.clone().revive();
        }
        guest
    }

    pub async fn stop(&self) {
        let _transition = self.transition.lock().await;
        let Some(guest) = self.guest() else { return };
        let orderly = async {
            if guest.call::<()>(&Call::Shutdown).await.is_ok() {
                guest.ended().await;
            }
        };
        let _ = tokio::time::timeout(LONGEST_STOP, orderly).await;
        guest.kill();
        guest.ended().await;
    }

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

    fn reload(&self) -> Result<()> {
        if let Some(folder) = &self.folder {
            self.set_record(folder.load()?);
        }
        Ok(())
    }

    async fn launch(self: &Arc<Self>, caller: Option<&Connection>) -> Result<Guest> {
        // Before the check: whoever has the sandbox's lock next must see that it is starting.
        let running = match &self.folder {
            Some(folder) => Some(Lock::exclusive(&folder.running_lock()).await?),
            None => None,
        };
        if caller.is_some_and(has_hung_up) {
            return Err(Error::new(ErrorCode::SandboxStopped, "the start was called off"));
        }
        self.reload()?;
        let record = self.record();
        let provider = record.spec.chosen_provider();
        if let Some(folder) = self.folder.as_ref().filter(|_| provider.is_remote()) {
            drop(running);
            let started = Box::pin(self.link(folder, true)).await?;
            return started.ok_or_else(|| Error::protocol("no guest"));
        }
        // First, so that it loads while the plan is made.
        let launcher = Launcher::spawn(
            &self.host.binary(&record.spec)?,
            &belljar_provider::limits(&record.spec),
        )?;
        let data = self.folder.as_ref().map(Folder::data);
        let site = Site {
            name: &self.name,
            record: &record,
            data: data.as_deref(),
            state: self.host.store.root(),
        };
        let mut launch = belljar_provider::launch(site)?;
        belljar_provider::set_network(&mut launch, self.network_settings()?);
        let listener = self.folder.as_ref().map(|folder| folder.listen(Socket::Guest));
        let handed = listener.transpose()?.zip(running);
        let launched = launcher.launch(&launch, handed, Some(self.hold())).await;
        launched.map_err(|error| belljar_provider::explain(error, provider))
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

impl remote::Keeper for Keeper {
    fn hold(&self) -> Hold {
        self.hold()
    }

    fn settle(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.gate.settle())
    }

    fn rejoin(self: Arc<Self>) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let _transition = self.transition.lock().await;
            if let Some(folder) = self.folder.as_ref().filter(|_| self.guest().is_none()) {
                self.link(folder, false).await?.map(|guest| self.adopt(guest));
            }
            Ok(())
        })
    }
}

fn has_hung_up(caller: &Connection) -> bool {
    let mut watched = [PollFd::new(caller.writer.socket(), PollFlags::RDHUP)];
    rustix::event::poll(&mut watched, Some(&Timespec::default())) == Ok(1)
}
