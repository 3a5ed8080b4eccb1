//! Held changes and checkpoints.

mod pause;

use std::rc::Rc;

use belljar_wire::changes::ChangesCall;
use belljar_wire::{Connection, Result};

pub use self::pause::Paused;
use crate::guest::Guest;

pub async fn answer(guest: &Rc<Guest>, call: ChangesCall, caller: &mut Connection) -> Result<()> {
    let ChangesCall::Pause = call;
    let _busy = guest.activity.begin();
    let _files_in_place = guest.loosening.lock().await;
    let _no_new_work = guest.helpers.suspend().await;
    let held = async {
        let _paused = Paused::all().await?;
        caller.send(&()).await?;
        caller.writer.closed().await;
        Ok(())
    };
    let held = held.await;
    guest.helpers.wake_all();
    held
}
