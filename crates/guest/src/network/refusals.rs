//! Notes connections that the kernel refuses by itself: to the loopback, and to a host's other ports.

use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use belljar_wire::{Error, Result};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::Network;

/// More than the socket's queue holds, but an end to a flood.
const MOST_AT_ONCE: usize = 1024;

/// The jail's socket, which gets the IP and TCP headers of each refusal.
pub struct Refusals(AsyncFd<OwnedFd>);

impl Refusals {
    pub fn new(socket: OwnedFd) -> Result<Self> {
        let watched = belljar_jail::watch(socket, Interest::READABLE);
        watched.map(Self).map_err(|cause| Error::os("watch for refused connections", cause))
    }
}

pub fn start(network: &Rc<Network>) {
    let network = network.clone();
    tokio::task::spawn_local(async move {
        let Some(Refusals(socket)) = &network.refusals else { return };
        while let Ok(mut ready) = socket.readable().await {
            if drain(&network) {
                ready.clear_ready();
            }
            tokio::task::yield_now().await;
        }
    });
}

/// Notes what has arrived, and returns whether that was all.
pub fn drain(network: &Network) -> bool {
    let Some(Refusals(socket)) = &network.refusals else { return true };
    let mut headers = [0; 22];
    for _ in 0..MOST_AT_ONCE {
        if rustix::io::read(socket, &mut headers).is_err() {
            return true;
        }
        let [.., a, b, c, d, _, _, _, _, high, low] = headers;
        let (address, port) = (Ipv4Addr::new(a, b, c, d), u16::from_be_bytes([high, low]));
        if address == Ipv4Addr::LOCALHOST {
            network.denials.borrow_mut().note_port(port);
        }
        if let Some(missing) = network.hosts.borrow().missing_for(address, port) {
            network.deny(missing);
        }
    }
    false
}
