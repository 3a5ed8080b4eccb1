//! Calls that a helper answers.

use std::os::fd::AsFd;
use std::time::Duration;

use belljar_wire::{Call, Connection, Error, Result};
use rustix::process::Signal;

use crate::guest::Guest;
use crate::helper::{Job, Reply, Report, killed};

/// A caller that has its answer may hang up a moment before the helper reports.
const HANG_UP_GRACE: Duration = Duration::from_millis(200);

/// Whether the helper is fit for another job afterwards.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    Yes,
    No,
}

/// Hands a call's stream to a helper, which is killed if the caller hangs up.
pub async fn delegate(
    guest: &Guest,
    call: Call,
    connection: &Connection,
    reuse: Reuse,
) -> Result<()> {
    let _busy = guest.activity.begin();
    let socket = connection.writer.socket().as_fd();
    let (mut helper, _) = guest
        .helpers
        .assign(&guest.config, &guest.workload, &Job::Answer(call.into()), &[socket])
        .await?;
    let abandoned = async {
        connection.writer.closed().await;
        tokio::time::sleep(HANG_UP_GRACE).await;
    };
    let is_done = tokio::select! {
        reply = helper.reply() => {
            if let (Ok(Reply::Report(Report::Done(exit))), Some(disk)) = (&reply, &guest.disk) {
                disk.wrote(exit.written_bytes);
            }
            reply.is_ok()
        }
        () = abandoned => false,
        never = crate::disk::follow(guest.disk()) => match never {},
    };
    if !is_done {
        guest.helpers.signal(helper.pid, Signal::KILL);
        // A new helper takes back what this one has left half done.
        guest.helpers.prepare(&guest.config, &guest.workload);
        // The helper made the socket block, which the guest must never do.
        rustix::io::ioctl_fionbio(socket, true).map_err(|cause| Error::os("reply", cause))?;
        return Err(killed());
    }
    if reuse == Reuse::Yes {
        guest.helpers.release(helper);
    }
    Ok(())
}
