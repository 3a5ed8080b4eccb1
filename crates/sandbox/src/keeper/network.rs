//! The keeper's part of the network.

use std::future::pending;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use belljar_network::ports::{self, Key, Owner};
use belljar_network::{Inside, Route, Supplied};
use belljar_storage::events::EventLog;
use belljar_wire::activity::StopCause;
use belljar_wire::network::{HostRule, NetworkCall, Settings, relay, reset};
use belljar_wire::{Call, Capability, Connection, ErrorCode, Guest, Hold, Result};
use futures_util::future::BoxFuture;
use rustix::process::{Resource, Rlimit};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};

use super::Keeper;
use super::standby::Standby;

/// A sandbox can stop just as a client arrives, but not time after time.
const MOST_WAKES: usize = 3;

/// What the keeper can be asked about the network.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Ports(ports::Request),
    /// `()`, once these hosts are allowed too; `()` again once the caller has sent `()` or hung up,
    /// and they are allowed no more.
    Grant(Vec<HostRule>),
    /// `()`. The keeper stays until the caller hangs up.
    Supply(Vec<Supplied>),
    /// `()`, once starts leave secrets and apps out; `()` again once the caller has sent `()` or
    /// hung up, and the sandbox has stopped.
    WithholdSecrets,
    /// The hosts that connections wait for.
    Waiting,
    /// `()`, once no connection waits for these hosts, or will.
    Refuse(Vec<HostRule>),
}

impl Keeper {
    pub(super) async fn answer_network(
        self: &Arc<Self>,
        request: Request,
        caller: &mut Connection,
    ) -> Result<()> {
        match request {
            Request::Ports(request) => {
                ports::answer(&self.ports, &self.as_owner(), request, caller).await
            }
            Request::Grant(rules) => self.grant(rules, caller).await,
            Request::Supply(values) => {
                caller.send(&self.store_secrets(values)?).await?;
                caller.writer.closed().await;
                Ok(())
            }
            Request::WithholdSecrets => {
                self.withholds_secrets.store(true, Ordering::Relaxed);
                if caller.send(&()).await.is_ok() {
                    let _ = caller.receive::<()>().await;
                }
                self.stop().await;
                let log = self.folder.iter().map(EventLog::of);
                log.for_each(|log| log.stopped(StopCause::Maintenance, None));
                self.withholds_secrets.store(false, Ordering::Relaxed);
                caller.send(&()).await
            }
            Request::Waiting => caller.send(&self.gate.waiting_hosts()).await,
            Request::Refuse(hosts) => caller.send(&self.gate.refuse(hosts)).await,
        }
    }

    /// For a guest that is about to start.
    pub(super) fn network_settings(&self) -> Result<Settings> {
        let mut spec = self.record().spec.clone();
        spec.secret.retain(|_| !self.withholds_secrets());
        self.gate.prepare(self.host.store.root(), &spec)
    }

    pub(super) fn withholds_secrets(&self) -> bool {
        self.withholds_secrets.load(Ordering::Relaxed)
    }

    /// Has a new keeper listen where the last one did.
    pub(super) fn restore_ports(self: &Arc<Self>) {
        self.ports.restore(
            &self.as_owner(),
            self.standby.inherited_ports(),
            !self.record().spec.supports(Capability::Ports),
        );
    }

    /// Puts changed hosts and secrets into force.
    pub(super) async fn refresh_hosts(&self) -> Result<()> {
        let was_open = self.gate.is_open();
        // At once, so that a host is denied however the guest behaves.
        self.gate.enforce(&self.record().spec);
        let _transition = self.transition.lock().await;
        let Some(guest) = self.guest().filter(|_| was_open || self.gate.is_open()) else {
            return Ok(());
        };
        self.gate.attend(&guest, self.hold());
        let settings = self.gate.settings(&self.record().spec)?;
        match guest.call(&Call::Network(NetworkCall::Configure(settings))).await {
            Err(error) if error.code() == ErrorCode::SandboxStopped => Ok(()),
            configured => configured.map(|((), _)| ()),
        }
    }

    pub fn route(&self, name: &str) -> Result<Arc<Route>> {
        self.ports.route(&Key::Named(name.to_owned()))
    }

    /// Connects to a port inside, starting a stopped sandbox. It is `NotFound` if nothing listens.
    /// The sandbox counts as active while the connection lasts.
    pub async fn connect(&self, port: u16) -> Result<Inside> {
        let connect = |guest: Arc<Guest>| async move {
            Inside::take(&guest, |carry| NetworkCall::Connect { port, carry }).await
        };
        self.when_awake(connect).await
    }

    /// Makes a call to the guest, or to the next one if this is just going to sleep.
    pub async fn when_awake<T, F: Future<Output = Result<T>>>(
        &self,
        call: impl Fn(Arc<Guest>) -> F,
    ) -> Result<T> {
        let mut wakes = 0;
        loop {
            let guest = self.wake().await?;
            wakes += 1;
            match call(guest.clone()).await {
                Err(error) if error.code() == ErrorCode::SandboxStopped && wakes < MOST_WAKES => {}
                answered => return answered,
            }
            guest.ended().await;
        }
    }

    /// The running guest. However many ask at once, a stopped sandbox is started once.
    pub async fn wake(&self) -> Result<Arc<Guest>> {
        let _alone = self.waking.lock().await;
        if let Some(guest) = self.guest() {
            return Ok(guest);
        }
        let started = (self.start_as_caller)(self.host.clone(), self.name.clone()).await;
        started.inspect_err(|error| self.gate.recorder.note_failure(error))?;
        self.guest().ok_or_else(|| self.ended())
    }

    async fn grant(&self, rules: Vec<HostRule>, caller: &mut Connection) -> Result<()> {
        let grant = self.gate.grant(rules);
        let granted = self.refresh_hosts().await;
        if granted.is_ok() && caller.send(&()).await.is_ok() {
            let _ = caller.receive::<()>().await;
        }
        drop(grant);
        granted.and(self.refresh_hosts().await)?;
        caller.send(&()).await
    }

    fn store_secrets(&self, supplied: Vec<Supplied>) -> Result<()> {
        if self.withholds_secrets() {
            return Ok(());
        }
        if self.folder.is_some() {
            // A core dump would put the values on disk.
            let maximum = rustix::process::getrlimit(Resource::Core).maximum;
            let _ =
                rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum });
        }
        // While it wakes the sandbox, the caller is the keeper itself, whose environment may be older
        // than what it holds.
        self.gate.secrets.store(supplied, self.waking.try_lock().is_ok())
    }

    fn as_owner(self: &Arc<Self>) -> Arc<dyn Owner> {
        self.clone()
    }
}

impl Owner for Keeper {
    fn shares_ports(&self) -> bool {
        let spec = &self.record().spec;
        spec.shares_network() || !spec.supports(Capability::NetworkOff)
    }

    fn hold(&self) -> Hold {
        self.hold()
    }

    /// A sandbox without a folder cannot start again, and its keeper has no process to end with.
    fn gone(&self) -> BoxFuture<'_, ()> {
        match (&self.folder, self.guest()) {
            (Some(_), _) => Box::pin(pending()),
            (None, Some(guest)) => Box::pin(guest.ended()),
            (None, None) => Box::pin(async {}),
        }
    }

    fn guard(self: Arc<Self>, sockets: Vec<Weak<TcpListener>>) {
        Standby::guard(&self, sockets);
    }

    fn serve(self: Arc<Self>, route: Arc<Route>, mut client: TcpStream) -> BoxFuture<'static, ()> {
        if let Some(resident) = self.resident.get().filter(|_| route.name().is_some()) {
            return resident.clone().serve(route, client);
        }
        Box::pin(async move {
            let lease = route.lease().await;
            match self.connect(lease.port).await {
                Ok(mut inside) => relay(&mut client, &mut inside.socket).await,
                Err(_) => reset(&client),
            }
        })
    }
}
