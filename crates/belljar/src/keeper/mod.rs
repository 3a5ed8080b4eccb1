//! The keeper: a sandbox's one owner on the host. It is a process of its own, or for a sandbox
//! without a folder, part of the program that made the sandbox.

mod client;
mod daemon;
mod launcher;
mod spare;
mod standby;

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use belljar_wire::{Call, Connection, Error, ErrorCode, Ready, Request, Result, VERSION};
use rustix::event::{PollFd, PollFlags, Timespec};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub(crate) use self::client::{Absent, call, dismiss, locate_binary};
pub use self::daemon::keep;
pub(crate) use self::launcher::{Guest, Launcher, records_launch};
pub use self::spare::fork_launcher;
pub(crate) use self::standby::Standby;
use crate::deploy::app;
use crate::provider::{self, Site, remote};
use crate::store::{Folder, Lock, Record, Socket, Store};

/// The first argument that makes the binary a keeper.
pub const KEEPER_ARGUMENT: &str = "__keeper";
/// The first argument that makes the binary a launcher.
pub const LAUNCHER_ARGUMENT: &str = "__jail";
/// How long a stop waits for processes' own grace periods.
const LONGEST_STOP: Duration = Duration::from_secs(10);

/// What the keeper can be asked. Each says what it answers.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeeperCall {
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
    Network(crate::network::Request),
    /// The sandbox's app.
    App(app::Request),
}

pub(crate) struct Keeper {
    pub name: String,
    pub store: Store,
    pub folder: Option<Folder>,
    pub binary: PathBuf,
    pub network: crate::network::State,
    pub app: app::State,
    pub standby: Standby,
    record: Mutex<Arc<Record>>,
    guest: Mutex<Option<Arc<Guest>>>,
    /// Held while the guest is started or stopped.
    pub transition: tokio::sync::Mutex<()>,
    /// Each receiver is a reason for the keeper's process to stay.
    holds: watch::Sender<()>,
    is_exiting: watch::Sender<bool>,
}

/// Keeps the keeper's process alive until it is dropped.
pub(crate) type Hold = watch::Receiver<()>;

impl Keeper {
    pub fn new(
        name: &str,
        store: Store,
        folder: Option<Folder>,
        binary: PathBuf,
        record: Record,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            store,
            folder,
            binary,
            network: Default::default(),
            app: app::State::default(),
            standby: Standby::default(),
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
            let message = format!("the sandbox {} has ended", self.name);
            return Err(Error::new(ErrorCode::SandboxStopped, message));
        }
        Ok(self.adopt(self.launch(caller).await?))
    }

    /// Links to a remote guest again, if it still runs.
    // Boxed, because a link that drops leads back here and the compiler cannot follow that.
    pub fn rejoin(self: &Arc<Self>) -> Pin<Box<dyn Future<Output = Result<()>> + Send + '_>> {
        Box::pin(async move {
            let _transition = self.transition.lock().await;
            if let Some(folder) = self.folder.as_ref().filter(|_| self.guest().is_none()) {
                remote::launch(self, folder, false).await?.map(|guest| self.adopt(guest));
            }
            Ok(())
        })
    }

    fn adopt(self: &Arc<Self>, guest: Guest) -> Arc<Guest> {
        let guest = Arc::new(guest);
        *locked(&self.guest) = Some(guest.clone());
        crate::network::attend(self, &guest);
        app::revive(self);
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
                    Some(guest) => guest.notices().await?,
                    None => Vec::new(),
                };
                return caller.send(&notices).await;
            }
            KeeperCall::Reload => {
                self.reload()?;
                Box::pin(crate::network::refresh(self)).await?;
            }
            KeeperCall::Network(request) => {
                return Box::pin(crate::network::answer(self, request, caller)).await;
            }
            KeeperCall::App(request) => return app::answer(self, request, caller).await,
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
            let started = Box::pin(remote::launch(self, folder, true)).await?;
            return started.ok_or_else(|| Error::protocol("no guest"));
        }
        // First, so that it loads while the plan is made.
        let launcher = Launcher::spawn(&self.binary, &provider::limits(&record.spec))?;
        let data = self.folder.as_ref().map(Folder::data);
        let site = Site {
            name: &self.name,
            record: &record,
            data: data.as_deref(),
            state: self.store.root(),
        };
        let mut launch = provider.launch(site)?;
        launch.guest.network = crate::network::prepare(self)?;
        let listener = self.folder.as_ref().map(|folder| folder.listen(Socket::Guest));
        let handed = listener.transpose()?.zip(running);
        let launched = launcher.launch(&launch, handed, Some(self.hold())).await;
        launched.map_err(|error| provider::explain(error, provider))
    }

    /// Removes a temporary sandbox whose program has gone.
    async fn outlive_owner(&self) -> Result<()> {
        self.guest().inspect(|guest| guest.kill());
        let Some(folder) = &self.folder else { return Ok(()) };
        let _lock = folder.lock().await?;
        self.stop().await;
        let record = folder.load()?;
        let removed = async {
            if record.is_temporary && !crate::changes::keep_if_changed(&self.store, folder).await? {
                // What cannot be reached is left to `prune`.
                let _ = remote::remove(&self.store, folder, |_| Ok(self.binary.clone())).await;
                self.store.discard(folder.path()).await?;
                crate::serving::forget_unused_secrets(&self.store).await?;
                record.volumes.release(&self.store).await?;
            }
            Ok(())
        };
        let removed = removed.await;
        self.is_exiting.send_replace(true);
        removed
    }
}

fn has_hung_up(caller: &Connection) -> bool {
    let mut watched = [PollFd::new(caller.writer.socket(), PollFlags::RDHUP)];
    rustix::event::poll(&mut watched, Some(&Timespec::default())) == Ok(1)
}

/// No update under these locks can be left half done, so a panic elsewhere spoils nothing.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
