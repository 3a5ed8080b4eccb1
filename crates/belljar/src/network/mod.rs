//! Ports that the host can reach. Allowed hosts and secrets are options of a
//! [`SandboxSpec`](crate::SandboxSpec).
//!
//! ```no_run
//! # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
//! let server = belljar::Command::shell("python3 -m http.server 8000");
//! let server = sandbox.processes()?.spawn(server).await?;
//! let ports = sandbox.ports()?;
//! ports.wait_for_process(&server.id, 8000).await?;
//! println!("{}", ports.publish(8000).await?.url);
//! # Ok(())
//! # }
//! ```

mod capacity;
mod control;
mod echo;
mod hosts;
mod inside;
mod options;
mod ports;
mod secrets;
pub(crate) mod tls;
mod trust;

use std::sync::Arc;

use belljar_wire::network::HostRule;
use belljar_wire::{Connection, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::control::{attend, prepare, refresh, settle};
pub(crate) use self::hosts::{check_granted, parse_rule};
pub(crate) use self::inside::Inside;
pub(crate) use self::ports::{Lease, Route};
pub use self::ports::{Ports, PublishedPort, TemporaryPort};
pub(crate) use self::secrets::{Secret, keys, sealed};
use crate::keeper::Keeper;

/// The keeper's part of the network.
#[derive(Default)]
pub(crate) struct State {
    ports: ports::Table,
    hosts: hosts::Gate,
    secrets: secrets::Vault,
    trust: trust::Cache,
    failures: hosts::Failures,
}

/// What the keeper can be asked about the network.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Ports(ports::Request),
    /// `()`, once these hosts are allowed too; `()` again once the caller has sent `()` or hung up,
    /// and they are allowed no more.
    Grant(Vec<HostRule>),
    /// `()`. The keeper stays until the caller hangs up.
    Supply(Vec<secrets::Supplied>),
    /// Why connections have failed lately, each with how long ago that was.
    Failures,
}

pub(crate) async fn answer(
    keeper: &Arc<Keeper>,
    request: Request,
    caller: &mut Connection,
) -> Result<()> {
    match request {
        Request::Ports(request) => ports::answer(keeper, request, caller).await,
        Request::Grant(rules) => hosts::grant(keeper, rules, caller).await,
        Request::Supply(values) => {
            caller.send(&secrets::store(keeper, values)?).await?;
            caller.writer.closed().await;
            Ok(())
        }
        Request::Failures => caller.send(&keeper.network.failures.list()).await,
    }
}

/// Has a new keeper listen where the last one did.
pub(crate) fn restore(keeper: &Arc<Keeper>) {
    keeper.network.ports.restore(keeper);
}
