//! Held changes and checkpoints.

use std::rc::Rc;

use belljar_wire::changes::ChangesCall;
use belljar_wire::{Connection, Result};

use crate::guest::Guest;

pub async fn answer(_guest: &Rc<Guest>, call: ChangesCall, _caller: &mut Connection) -> Result<()> {
    match call {}
}
