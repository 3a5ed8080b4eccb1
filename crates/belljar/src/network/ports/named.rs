//! A caller's handle on named routes.

use std::net::SocketAddr;

use belljar_wire::Result;

use super::stored::Key;
use super::{Ports, PublishedPort, Request};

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

    pub(crate) async fn close_route(&self, name: &str) -> Result<()> {
        self.ask(Request::Close { key: Key::Named(name.to_owned()) }).await.map(|((), _)| ())
    }
}
