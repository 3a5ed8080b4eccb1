//! Answers the system calls that the kernel holds for the guest.

use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use belljar_jail::held::{Allocation, Call, Listener};
use belljar_wire::descriptors;
use tokio::io::Interest;
use tokio::task::spawn_local;

use crate::guest::Guest;
use crate::renames;

/// Hears the listeners that helpers send to `inbox`.
pub fn listen(guest: &Rc<Guest>, inbox: OwnedFd) -> io::Result<()> {
    let (inbox, guest) = (belljar_jail::watch(inbox, Interest::READABLE)?, guest.clone());
    spawn_local(async move {
        let next = || inbox.async_io(Interest::READABLE, |inbox| descriptors::receive(inbox));
        while let Ok(received) = next().await {
            for listener in received.into_iter().flat_map(Listener::new) {
                spawn_local(hear(guest.clone(), listener));
            }
        }
    });
    Ok(())
}

async fn hear(guest: Rc<Guest>, listener: Listener) {
    while let Some(call) = listener.next().await {
        match call {
            Call::Rename(rename) => renames::prepare(&guest, rename),
            Call::Allocation(allocation) => weigh(&guest, allocation).await,
            Call::Ownership(ownership) => ownership.settle(),
        }
    }
}

/// One call can take a whole disk at once, so it cannot be left to be noticed afterwards.
async fn weigh(guest: &Guest, allocation: Allocation) {
    if let Some((disk, bytes)) = guest.disk().zip(allocation.bytes())
        && !disk.admits(bytes).await
    {
        allocation.refuse();
    }
}
