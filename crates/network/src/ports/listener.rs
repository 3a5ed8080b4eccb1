//! Accepts a route's clients on the host.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use belljar_wire::{Error, Result};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::{JoinHandle, JoinSet};

use super::{Owner, Route};
use crate::capacity::Capacity;

const BACKLOG: u32 = 4096;
const OUT_OF_DESCRIPTORS_PAUSE: Duration = Duration::from_millis(50);

/// Dropping it closes the address and its connections.
pub(super) struct Listening {
    pub address: SocketAddr,
    pub socket: Weak<TcpListener>,
    task: JoinHandle<()>,
}

pub(super) fn start(
    owner: &Arc<dyn Owner>,
    capacity: Arc<Capacity>,
    route: &Arc<Route>,
    address: SocketAddr,
    inherited: Option<std::net::TcpListener>,
) -> Result<Listening> {
    let is_local = address.ip().is_loopback() || address.ip().is_unspecified();
    if owner.shares_ports() && is_local && address.port() == route.port() {
        let message = format!("{address} would lead to itself: the sandbox has the host's network");
        return Err(Error::invalid(message).with_hint("listen on another port"));
    }
    let bound = inherited.map_or_else(|| bind(address), TcpListener::from_std);
    let bound = bound.and_then(|listener| Ok((listener.local_addr()?, Arc::new(listener))));
    let (address, listener) =
        bound.map_err(|cause| Error::os(format_args!("listen on {address}"), cause))?;
    let (owner, route, hold) = (owner.clone(), route.clone(), owner.hold());
    let socket = Arc::downgrade(&listener);
    let task = tokio::spawn(async move {
        let _hold = hold;
        tokio::select! {
            () = accept(&owner, &capacity,  &route, &listener) => {}
            () = owner.gone() => {}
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

async fn accept(
    owner: &Arc<dyn Owner>,
    capacity: &Capacity,
    route: &Arc<Route>,
    listener: &TcpListener,
) {
    let mut clients = JoinSet::new();
    loop {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(OUT_OF_DESCRIPTORS_PAUSE).await;
            continue;
        };
        let room = capacity.admit().await;
        while clients.try_join_next().is_some() {}
        let served = owner.clone().serve(route.clone(), client);
        clients.spawn(async move {
            served.await;
            drop(room);
        });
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
