//! Allowed hosts and published ports.

mod carry;
mod inbound;

use std::rc::Rc;

use belljar_wire::network::NetworkCall;
use belljar_wire::{Connection, Error, ErrorCode, Result};
use tokio::sync::watch;

pub use self::inbound::connect;
use crate::guest::Guest;

#[derive(Default)]
pub struct Network {
    is_closed: watch::Sender<bool>,
}

impl Network {
    /// Ends the calls that would otherwise last as long as their callers like.
    pub fn close(&self) {
        self.is_closed.send_replace(true);
    }
}

pub async fn answer(guest: &Rc<Guest>, call: NetworkCall, caller: &mut Connection) -> Result<()> {
    let mut is_closed = guest.network.is_closed.subscribe();
    let closed = async { drop(is_closed.wait_for(|is_closed| *is_closed).await) };
    match call {
        NetworkCall::Connect { port, carry } => {
            let _busy = guest.activity.begin();
            tokio::select! {
                carried = async { carry::carry(inbound::connect(port).await, carry, caller).await } => carried,
                // An error frame would land among the connection's bytes.
                () = closed => Ok(()),
            }
        }
        NetworkCall::AwaitPort { port } => tokio::select! {
            accepted = inbound::await_port(port, caller) => accepted,
            () = closed => Err(Error::new(ErrorCode::SandboxStopped, "the sandbox has stopped")),
        },
    }
}
