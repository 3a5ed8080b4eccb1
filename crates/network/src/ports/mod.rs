//! Published ports: the keeper listens on the host, and connects each client to a port inside.
//!
//! A published port is a [`Route`] whose target never changes. A *named* route, as an app has,
//! keeps its host address while its target is switched. A handler that speaks HTTP takes a [`Lease`]
//! for each request, so that a keep-alive client follows a switch and does not hold up the drain.

mod calls;
mod listener;
mod route;
mod stored;
mod table;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Weak};

use belljar_wire::Hold;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};

pub use self::calls::{Request, answer};
pub use self::route::{Lease, Route};
pub use self::stored::{Key, stored_ports};
pub use self::table::Table;

/// Whoever listens for a sandbox.
pub trait Owner: Send + Sync {
    /// Whether the sandbox's ports are the host's own.
    fn shares_ports(&self) -> bool;
    fn hold(&self) -> Hold;
    /// Completes if the sandbox ends, and can never start again.
    fn gone(&self) -> BoxFuture<'_, ()>;
    /// Has these sockets, and no others, outlast its process.
    fn guard(self: Arc<Self>, sockets: Vec<Weak<TcpListener>>);
    /// Sees one client through.
    fn serve(self: Arc<Self>, route: Arc<Route>, client: TcpStream) -> BoxFuture<'static, ()>;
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

impl PublishedPort {
    /// What to tell the user, if other machines may be able to reach it.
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
