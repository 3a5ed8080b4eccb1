//! Ports that the host can reach, hosts that the sandbox can reach, and secrets.

mod capacity;
mod inside;
mod ports;

use std::sync::Arc;

use belljar_wire::{Connection, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::inside::Inside;
#[allow(unused_imports, reason = "apps use these")]
pub(crate) use self::ports::{Draining, Lease, Route, RouteHold};
pub use self::ports::{Ports, PublishedPort, TemporaryPort};
use crate::keeper::Keeper;

/// The keeper's part of the network.
#[derive(Default)]
pub(crate) struct State {
    ports: ports::Table,
}

/// What the keeper can be asked about the network.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Ports(ports::Request),
}

pub(crate) async fn answer(
    keeper: &Arc<Keeper>,
    request: Request,
    caller: &mut Connection,
) -> Result<()> {
    match request {
        Request::Ports(request) => ports::answer(keeper, request, caller).await,
    }
}

/// Has a new keeper listen where the last one did.
pub(crate) fn restore(keeper: &Arc<Keeper>) {
    keeper.network.ports.restore(keeper);
}
