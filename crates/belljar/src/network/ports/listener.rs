//! Accepts a route's clients on the host.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use belljar_wire::network::{relay, reset};
use belljar_wire::{Capability, Error, Result};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use super::Route;
use crate::deploy::app;
use crate::keeper::Keeper;
use crate::network::capacity::Capacity;

const BACKLOG: u32 = 4096;
const OUT_OF_DESCRIPTORS_PAUSE: Duration = Duration::from_millis(50);

/// Dropping it closes the address and its connections.
pub(super) struct Listening {
    pub address: SocketAddr,
    pub socket: Weak<TcpListener>,
    task: JoinHandle<()>,
}

/// Sees one client through.
async fn serve(keeper: Arc<Keeper>, route: Arc<Route>, mut client: TcpStream) {
    if route.name() == Some(app::ROUTE) {
        return Box::pin(app::serve(keeper, route, client)).await;
    }
    let lease = route.lease().await;
    match Route::connect(&keeper, lease.port).await {
        Ok(mut inside) => relay(&mut client, &mut inside.socket).await,
        Err(_) => reset(&client),
    }
}

pub(super) fn start(
    keeper: &Arc<Keeper>,
    route: &Arc<Route>,
    address: SocketAddr,
    inherited: Option<std::net::TcpListener>,
) -> Result<Listening> {
    let spec = &keeper.record().spec;
    let shares_ports = spec.shares_network() || !spec.supports(Capability::NetworkOff);
    let is_local = address.ip().is_loopback() || address.ip().is_unspecified();
    if shares_ports && is_local && address.port() == route.port() {
        let message = format!("{address} would lead to itself: the sandbox has the host's network");
        return Err(Error::invalid(message).with_hint("listen on another port"));
    }
    let bound = inherited.map_or_else(|| bind(address), TcpListener::from_std);
    let bound = bound.and_then(|listener| Ok((listener.local_addr()?, Arc::new(listener))));
    let (address, listener) =
        bound.map_err(|cause| Error::os(format_args!("listen on {address}"), cause))?;
    let (keeper, route, hold) = (keeper.clone(), route.clone(), keeper.hold());
    let socket = Arc::downgrade(&listener);
    let task = tokio::spawn(async move {
        let _hold = hold;
        tokio::select! {
            () = accept(&keeper, &route, &listener) => {}
            () = gone_for_good(&keeper) => {}
        }
    });
    Ok(Listening { address, socket, task })
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(keeper: &Arc<Keeper>, route: &Arc<Route>, listener: &TcpListener) {
    let capacity = keeper.network.ports.capacity.get_or_init(Capacity::new);
    let mut clients = JoinSet::new();
    loop {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(OUT_OF_DESCRIPTORS_PAUSE).await;
            continue;
        };
        let room = capacity.admit().await;
        while clients.try_join_next().is_some() {}
        let served = serve(keeper.clone(), route.clone(), client);
        clients.spawn(async move {
            served.await;
            drop(room);
        });
    }
}

/// A sandbox without a folder cannot start again, and its keeper has no process to end with.
async fn gone_for_good(keeper: &Keeper) {
    match (&keeper.folder, keeper.guest().map(|guest| guest.ended())) {
        (Some(_), _) => pending().await,
        (None, Some(ended)) => ended.await,
        (None, None) => {}
    }
}

impl Listening {
    pub fn is_open(&self) -> bool {
        !self.task.is_finished()
    }

    pub async fn end(mut self) {
        self.task.abort();
        let _ = (&mut self.task).await;
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.task.abort();
    }
}
