//! Allowed hosts and published ports.

use std::rc::Rc;

use belljar_wire::network::NetworkCall;
use belljar_wire::{Connection, Result};

use crate::guest::Guest;

pub async fn answer(_guest: &Rc<Guest>, call: NetworkCall, _caller: &mut Connection) -> Result<()> {
    match call {}
}
