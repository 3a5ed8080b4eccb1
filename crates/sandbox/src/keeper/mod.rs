//! The keeper: a sandbox's one owner on the host. It is a process of its own, or for a sandbox
//! without a folder, part of the program that made the sandbox.

mod calls;
mod client;
mod curtains;
mod daemon;
mod link;
pub mod network;
mod reports;
mod resident;
mod standby;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use belljar_base::locked;
use belljar_network::Gate;
use belljar_network::ports::Table;
use belljar_provider::{Launcher, Lookout, Site};
use belljar_storage::events::EventLog;
use belljar_storage::{Folder, Lock, Record, Socket};
use belljar_wire::{Call, Connection, Error, ErrorCode, Guest, Hold, Result};
use futures_util::future::BoxFuture;
use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::sync::watch;

pub use self::calls::KeeperCall;
pub use self::client::{Absent, call, dismiss};
pub use self::daemon::{Duties, keep};
pub use self::resident::{MakeResident, Resident};
use self::standby::Standby;
use crate::Host;

/// The first argument that makes the binary a keeper.
pub const KEEPER_ARGUMENT: &str = "__keeper";
/// How long a stop waits for processes' own grace periods.
const LONGEST_STOP: Duration = Duration::from_secs(10);

/// Starts a sandbox by its name.
type Start = fn(Host, String) -> BoxFuture<'static, Result<()>>;

pub struct Keeper {
    pub name: String,
    pub host: Host,
    pub folder: Option<Folder>,
    pub gate: Arc<Gate>,
    pub ports: Table,
    standby: Standby,
    watcher: reports::Watcher,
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
            gate: Arc::new(Gate::new(name, folder.as_ref().map(EventLog::of))),
            ports: Table::new(folder.clone()),
            folder,
            standby: Standby::default(),
            watcher: reports::Watcher::default(),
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

    fn ended(&self) -> Error {
        Error::new(ErrorCode::SandboxStopped, format!("the sandbox {} has ended", self.name))
    }

    fn adopt(self: &Arc<Self>, guest: Guest) -> Arc<Guest> {
        let guest = Arc::new(guest);
        *locked(&self.guest) = Some(guest.clone());
        self.gate.attend(&guest, self.hold());
        self.watch(&guest);
        if let Some(folder) = self.folder.as_ref().filter(|_| !guest.is_relayed) {
            let curtains = self.record().volumes.curtains(self.host.store.root(), &folder.data());
            curtains::keep_drawn(curtains, guest.ended());
        }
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
        let mut record = self.record();
        let provider = record.spec.chosen_provider();
        if let Some(folder) = self.folder.as_ref().filter(|_| provider.is_remote()) {
            drop(running);
            let started = Box::pin(self.link(folder, true)).await?;
            return started.ok_or_else(|| Error::protocol("no guest"));
        }
        // First, so that it loads while the plan is made.
        let binary = self.host.binary(&record.spec)?;
        let launcher = Launcher::spawn(&binary, &belljar_provider::limits(&record.spec))?;
        // It is not stored, since the next start may come from another binary.
        if let Some(file) = belljar_provider::exposed_binary(&binary, &record.spec) {
            Arc::make_mut(&mut record).spec.sealed.push(file);
        }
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
}

fn has_hung_up(caller: &Connection) -> bool {
    let mut watched = [PollFd::new(caller.writer.socket(), PollFlags::RDHUP)];
    rustix::event::poll(&mut watched, Some(&Timespec::default())) == Ok(1)
}
