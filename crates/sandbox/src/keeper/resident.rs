//! What lives in a keeper's process beside it.

use std::sync::Arc;

use belljar_network::Route;
use belljar_wire::{Connection, Result};
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::net::TcpStream;

use super::Keeper;

/// A job that lives in a keeper's process, and so outlasts its callers.
pub trait Resident: Send + Sync {
    /// The guest has just started.
    fn revive(self: Arc<Self>);
    fn answer<'a>(
        self: Arc<Self>,
        request: Value,
        caller: &'a Connection,
    ) -> BoxFuture<'a, Result<()>>;
    /// Sees one client of a named route through.
    fn serve(self: Arc<Self>, route: Arc<Route>, client: TcpStream) -> BoxFuture<'static, ()>;
}

pub type MakeResident = fn(Arc<Keeper>) -> Arc<dyn Resident>;
