//! Reaches the servers inside a sandbox.

use std::net::SocketAddr;

use belljar_network::ports::{Key, Request, stored_ports};
use belljar_network::{Inside, PublishedPort};
use belljar_storage::events::StartCause;
use belljar_wire::network::{Carry, NetworkCall};
use belljar_wire::{Call, Capability, Connection, Error, ErrorCode, Result};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::keeper::{KeeperCall, network};
use crate::{Processes, Purpose, Sandbox};

/// Makes a sandbox's servers reachable from the host. It comes from `Sandbox::ports`.
#[derive(Clone, Debug)]
pub struct Ports {
    sandbox: Sandbox,
}

/// A port that is published until this is dropped.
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

impl Ports {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        sandbox.require(Capability::Ports, "reaching a port")?;
        Ok(Self { sandbox: sandbox.clone() })
    }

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
        let call = KeeperCall::Network(network::Request::Ports(Request::List));
        match (self.sandbox.call_keeper(&call, None).await?, self.sandbox.folder()) {
            (Some((ports, _)), _) => Ok(ports),
            (None, Some(folder)) => stored_ports(folder),
            (None, None) => Ok(Vec::new()),
        }
    }

    /// Whether it has a lasting port or an app, a connection to which would start it.
    pub fn can_wake(&self) -> Result<bool> {
        self.sandbox.folder().map_or(Ok(false), |folder| Ok(!stored_ports(folder)?.is_empty()))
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
        connect(&self.sandbox, checked(port)?).await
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
        let processes = Processes::of(&self.sandbox)?;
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
                ended.and(connect(&self.sandbox.without_starting(), port).await.map(drop).map_err(|_| unanswered()))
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
        // A connection to it starts the sandbox, and asks nobody.
        let is_guarded = self.sandbox.host().guard.is_some();
        let _admitted =
            is_guarded.then(|| self.sandbox.admit_start(StartCause::Port)).transpose()?;
        self.ask(Request::Open { key, port: checked(port)?, address, lasts }).await
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<(T, Connection)> {
        self.sandbox.reach_keeper(&KeeperCall::Network(network::Request::Ports(request))).await
    }

    /// Opens a lasting route to `port`. One that exists keeps its address and its target; asking
    /// for another address is a conflict.
    #[doc(hidden)]
    pub async fn open_route(
        &self,
        name: &str,
        port: u16,
        address: Option<SocketAddr>,
    ) -> Result<PublishedPort> {
        Ok(self.open(Key::Named(name.to_owned()), port, address, true).await?.0)
    }

    #[doc(hidden)]
    pub async fn close_route(&self, name: &str) -> Result<()> {
        self.ask(Request::Close { key: Key::Named(name.to_owned()) }).await.map(|((), _)| ())
    }
}

fn checked(port: u16) -> Result<u16> {
    if port == 0 { Err(Error::invalid("a port is a number from 1 to 65535")) } else { Ok(port) }
}

/// For any caller: the call's own stream carries the bytes.
async fn connect(sandbox: &Sandbox, port: u16) -> Result<Inside> {
    let call = Call::Network(NetworkCall::Connect { port, carry: Carry::Bytes });
    Inside::on_call(sandbox.call::<()>(&call, Purpose::Work).await?.1).await
}
