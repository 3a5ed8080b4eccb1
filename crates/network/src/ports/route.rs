//! Where a host address leads now, and who is using that.

use std::sync::{Arc, Mutex};

use belljar_base::locked;
use belljar_wire::Result;
use tokio::sync::watch;

use super::Table;
use super::stored::Key;

pub struct Route {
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
pub struct Lease {
    pub port: u16,
    _counted: watch::Receiver<()>,
}

impl Route {
    pub(super) fn new(key: Key, port: u16) -> Arc<Self> {
        let target = Mutex::new(Target { port, leases: watch::Sender::new(()) });
        Arc::new(Self { key, target, holds: watch::Sender::new(()) })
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
    pub fn switch(&self, table: &Table, port: u16) -> Result<impl Future<Output = ()> + use<>> {
        table.store_target(&self.key, port)?;
        let new = Target { port, leases: watch::Sender::new(()) };
        let old = std::mem::replace(&mut *locked(&self.target), new);
        Ok(async move { old.leases.closed().await })
    }
}
