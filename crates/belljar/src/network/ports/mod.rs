//! Published ports: the keeper listens on the host, and connects each client to a port inside.
//!
//! # Named routes
//!
//! A published port is a [`Route`] whose target never changes. A *named* route, as an app has,
//! keeps its host address while its target is switched.
//!
//! A caller opens it with `Ports::open_route`. Code in the keeper finds it with [`Route::named`],
//! makes newcomers wait with [`Route::hold`], and changes its target with [`Route::switch`].
//!
//! `listener::serve` is the seam: it gets each accepted client, and by default takes one [`Lease`]
//! for the whole connection. A handler that speaks HTTP takes one for each request instead, so that
//! a keep-alive client follows a switch and does not hold up the drain.

mod calls;
mod listener;
mod named;
mod route;
mod stored;
mod table;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use belljar_wire::network::NetworkCall;
use belljar_wire::{Call, Capability, Connection, Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

pub(super) use self::calls::{Request, answer};
pub(crate) use self::route::{Lease, Route};
use self::stored::Key;
pub(super) use self::table::Table;
use super::Inside;
use crate::Sandbox;
use crate::keeper::KeeperCall;
use crate::sandbox::Purpose;

/// Makes a sandbox's servers reachable from the host. It comes from [`Sandbox::ports`].
#[derive(Clone, Debug)]
pub struct Ports {
    sandbox: Sandbox,
}

/// An address on the host that leads to a port inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PublishedPort {
    /// The port inside.
    pub port: u16,
    /// Where the host listens.
    pub address: SocketAddr,
    /// The address as an `http` URL. The port carries any TCP protocol.
    pub url: String,
    /// False after a restart of the host until the sandbox is started, or if another program has
    /// taken the address.
    pub listening: bool,
    /// The name of the route, if it belongs to an app.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
}

/// A port that is published until this is dropped.
#[doc(hidden)]
#[derive(Debug)]
pub struct TemporaryPort {
    pub published: PublishedPort,
    call: Connection,
}

impl TemporaryPort {
    /// Gives clients a moment to read what a server sent just before it ended.
    pub async fn close(mut self) {
        let _ = self.call.send(&()).await.and(self.call.receive::<()>().await);
    }
}

impl Sandbox {
    /// The right to reach the servers inside.
    pub fn ports(&self) -> Result<Ports> {
        self.require(Capability::Ports, "reaching a port")?;
        Ok(Ports { sandbox: self.clone() })
    }
}

impl Ports {
    /// Publishes a port on the host's loopback, until it is closed or the sandbox is removed. A
    /// port that is published already keeps its address. A connection starts a stopped sandbox.
    pub async fn publish(&self, port: u16) -> Result<PublishedPort> {
        Ok(self.open(Key::Port(port), port, None, true).await?.0)
    }

    /// As [`publish`](Self::publish), at this address. Whoever can reach the address can reach the
    /// port: nothing asks who they are.
    pub async fn publish_at(&self, port: u16, address: SocketAddr) -> Result<PublishedPort> {
        Ok(self.open(Key::Port(port), port, Some(address), true).await?.0)
    }

    #[doc(hidden)]
    pub async fn publish_temporarily(
        &self,
        port: u16,
        address: Option<SocketAddr>,
    ) -> Result<TemporaryPort> {
        let (published, call) = self.open(Key::Port(port), port, address, false).await?;
        Ok(TemporaryPort { published, call })
    }

    /// The published ports. It does not start the sandbox.
    pub async fn list(&self) -> Result<Vec<PublishedPort>> {
        let call = KeeperCall::Network(super::Request::Ports(Request::List));
        match (self.sandbox.call_keeper(&call, None).await?, self.sandbox.folder()) {
            (Some((ports, _)), _) => Ok(ports),
            (None, Some(folder)) => {
                Ok(stored::load(folder)?.iter().map(|entry| entry.describe(false)).collect())
            }
            (None, None) => Ok(Vec::new()),
        }
    }

    /// Stops listening for a port, and ends its connections.
    pub async fn close(&self, port: u16) -> Result<()> {
        self.ask(Request::Close { key: Key::Port(port) }).await.map(|((), _)| ())
    }

    /// Connects to a port inside without publishing it. It is
    /// [`NotFound`](ErrorCode::NotFound) if nothing listens there.
    pub async fn connect(
        &self,
        port: u16,
    ) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        Inside::connect(&self.sandbox, checked(port)?).await
    }

    /// Waits until a port inside accepts a connection.
    pub async fn wait(&self, port: u16) -> Result<()> {
        let call = Call::Network(NetworkCall::AwaitPort { port: checked(port)? });
        let ((), mut connection) = self.sandbox.call(&call, Purpose::Running).await?;
        connection.receive().await
    }

    /// As [`wait`](Self::wait), but it is a [`Conflict`](ErrorCode::Conflict) if a process, and
    /// whatever it leaves running, ends first.
    pub async fn wait_for_process(&self, id: &str, port: u16) -> Result<()> {
        let processes = self.sandbox.processes()?;
        processes.status(id).await?;
        let ended = async {
            processes.wait(id).await?;
            for left in processes.list().await? {
                if left.left_by.as_deref() == Some(id) {
                    processes.wait(&left.id).await?;
                }
            }
            Ok(())
        };
        let unanswered = || {
            let message = format!("process {id} ended without listening on port {port}");
            Error::new(ErrorCode::Conflict, message)
        };
        tokio::select! {
            accepted = self.wait(port) => accepted.map_err(|error| match error.code() {
                ErrorCode::SandboxStopped => unanswered(),
                _ => error,
            }),
            ended = ended => {
                ended.and(Inside::connect(&self.sandbox.without_starting(), port).await.map(drop).map_err(|_| unanswered()))
            }
        }
    }

    async fn open(
        &self,
        key: Key,
        port: u16,
        address: Option<SocketAddr>,
        lasts: bool,
    ) -> Result<(PublishedPort, Connection)> {
        self.ask(Request::Open { key, port: checked(port)?, address, lasts }).await
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<(T, Connection)> {
        self.sandbox.reach_keeper(&KeeperCall::Network(super::Request::Ports(request))).await
    }
}

impl PublishedPort {
    /// What to tell the user, if other machines may be able to reach it.
    #[doc(hidden)]
    pub fn warning(&self) -> Option<String> {
        let Self { address, port, .. } = self;
        (!address.ip().to_canonical().is_loopback()).then(|| {
            format!("port {port} has no authentication: whoever can reach {address} can use it")
        })
    }
}

fn url_of(mut address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{address}")
}

fn checked(port: u16) -> Result<u16> {
    if port == 0 { Err(Error::invalid("a port is a number from 1 to 65535")) } else { Ok(port) }
}
