//! Where a host address leads now, and who is using that.

use std::pin::Pin;
use std::sync::{Arc, Mutex};

use belljar_wire::network::NetworkCall;
use belljar_wire::{ErrorCode, Result};
use tokio::sync::watch;

use super::stored::Key;
use crate::Belljar;
use crate::keeper::{Guest, Keeper, locked};
use crate::network::Inside;

/// A sandbox can stop just as a client arrives, but not time after time.
const MOST_WAKES: usize = 3;

pub(crate) struct Route {
    pub(super) key: Key,
    target: Mutex<Target>,
    /// Each receiver is a hold.
    holds: watch::Sender<()>,
}

struct Target {
    port: u16,
    /// Each receiver is a lease.
    leases: watch::Sender<()>,
}

/// The use of a route's target. A switch has drained once the leases from before it are dropped.
pub(crate) struct Lease {
    pub port: u16,
    _counted: watch::Receiver<()>,
}

impl Route {
    pub(super) fn new(key: Key, port: u16) -> Arc<Self> {
        let target = Mutex::new(Target { port, leases: watch::Sender::new(()) });
        Arc::new(Self { key, target, holds: watch::Sender::new(()) })
    }

    pub fn named(keeper: &Keeper, name: &str) -> Result<Arc<Self>> {
        keeper.network.ports.route(&Key::Named(name.to_owned()))
    }

    /// A published port has none.
    pub fn name(&self) -> Option<&str> {
        self.key.name()
    }

    pub fn port(&self) -> u16 {
        locked(&self.target).port
    }

    /// The current target, once the route is not held.
    pub async fn lease(&self) -> Lease {
        self.holds.closed().await;
        let target = locked(&self.target);
        Lease { port: target.port, _counted: target.leases.subscribe() }
    }

    pub(super) async fn unused(&self) {
        let leases = locked(&self.target).leases.clone();
        leases.closed().await;
    }

    /// Makes new leases wait until the result is dropped.
    pub fn hold(&self) -> impl Send + use<> {
        self.holds.subscribe()
    }

    /// Stores and takes up a new target, which may be the same port. The result completes when the
    /// old one has drained.
    pub fn switch(&self, keeper: &Keeper, port: u16) -> Result<impl Future<Output = ()> + use<>> {
        keeper.network.ports.store_target(keeper, &self.key, port)?;
        let new = Target { port, leases: watch::Sender::new(()) };
        let old = std::mem::replace(&mut *locked(&self.target), new);
        Ok(async move { old.leases.closed().await })
    }

    /// Connects to a port inside, starting a stopped sandbox. It is `NotFound` if nothing listens.
    /// The sandbox counts as active while the connection lasts.
    pub async fn connect(keeper: &Arc<Keeper>, port: u16) -> Result<Inside> {
        let connect = |guest: Arc<Guest>| async move {
            Inside::take(&guest, |carry| NetworkCall::Connect { port, carry }).await
        };
        Self::when_awake(keeper, connect).await
    }

    /// Makes a call to the guest, or to the next one if this is just going to sleep.
    pub async fn when_awake<T, F: Future<Output = Result<T>>>(
        keeper: &Arc<Keeper>,
        call: impl Fn(Arc<Guest>) -> F,
    ) -> Result<T> {
        let mut wakes = 0;
        loop {
            let guest = Self::wake(keeper).await?;
            wakes += 1;
            match call(guest.clone()).await {
                Err(error) if error.code() == ErrorCode::SandboxStopped && wakes < MOST_WAKES => {}
                answered => return answered,
            }
            guest.ended().await;
        }
    }

    /// The running guest. However many ask at once, a stopped sandbox is started once.
    // Boxed, because starting can lead back here and the compiler cannot follow that.
    pub fn wake(
        keeper: &Arc<Keeper>,
    ) -> Pin<Box<dyn Future<Output = Result<Arc<Guest>>> + Send + '_>> {
        Box::pin(async move {
            let _alone = keeper.network.ports.waking.lock().await;
            if let Some(guest) = keeper.guest() {
                return Ok(guest);
            }
            // As any caller would, so that it waits for whoever has the sandbox's lock.
            let belljar = Belljar::at(keeper.store.root())?.with_binary(&keeper.binary);
            let sandbox = belljar.open(&keeper.name)?;
            sandbox.start().await.inspect_err(|error| keeper.network.failures.note(error))?;
            keeper.guest().ok_or_else(|| sandbox.stopped())
        })
    }
}
