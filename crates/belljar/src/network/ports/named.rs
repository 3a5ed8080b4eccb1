//! A caller's handle on named routes.

#![allow(dead_code, reason = "apps use these")]

use std::net::SocketAddr;

use belljar_wire::{Connection, Result};

use super::stored::Key;
use super::{Ports, PublishedPort, Request};

/// Makes a route's new clients wait until it is dropped, or its program ends in any way.
pub(crate) struct RouteHold {
    _call: Connection,
}

/// A route's old target, which may still have clients.
pub(crate) struct Draining(Connection);

impl Ports {
    /// Opens a lasting route to `port`. One that exists keeps its address and its target; asking
    /// for another address is a conflict.
    pub(crate) async fn open_route(
        &self,
        name: &str,
        port: u16,
        address: Option<SocketAddr>,
    ) -> Result<PublishedPort> {
        Ok(self.open(Key::Named(name.to_owned()), port, address, true).await?.0)
    }

    pub(crate) async fn hold_route(&self, name: &str) -> Result<RouteHold> {
        let ((), _call) = self.ask(Request::Hold { key: Key::Named(name.to_owned()) }).await?;
        Ok(RouteHold { _call })
    }

    /// Once this returns, the new target is stored and every new lease is for it.
    pub(crate) async fn switch_route(&self, name: &str, port: u16) -> Result<Draining> {
        let ((), call) =
            self.ask(Request::Switch { key: Key::Named(name.to_owned()), port }).await?;
        Ok(Draining(call))
    }

    pub(crate) async fn close_route(&self, name: &str) -> Result<()> {
        self.ask(Request::Close { key: Key::Named(name.to_owned()) }).await.map(|((), _)| ())
    }
}

impl Draining {
    /// Completes when the last lease from before the switch has ended.
    pub async fn finished(mut self) -> Result<()> {
        self.0.receive().await
    }
}
