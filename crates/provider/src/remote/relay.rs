//! The host's end of a link: it takes calls as a guest on this host would, and passes them on.

use std::future::pending;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use belljar_storage::{Lock, Socket};
use belljar_wire::network::{NetworkCall, Settings};
use belljar_wire::{
    Call, Connection, Error, Guest, Hold, Kind, Request, Result, descriptors, header,
};
use futures_util::future::BoxFuture;
use tokio::io::Interest;
use tokio::net::UnixListener;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::mux::{AtEnd, Event, Mux, Stream};
use super::protocol::{Notice, Order, answer};
use super::{Remote, Start};

const OUT_OF_DESCRIPTORS_PAUSE: Duration = Duration::from_millis(50);
/// How long calls that crossed the news of the guest's end get to hear that nothing was done.
const LAST_ANSWERS: Duration = Duration::from_secs(2);
/// The pauses before each try to reconnect. After the last, the next call does it.
const RECONNECT_SECONDS: [u64; 8] = [0, 1, 2, 4, 8, 15, 30, 60];

#[derive(PartialEq)]
enum Ending {
    /// The guest has ended, or its owner wants it to.
    Over,
    Dropped,
}

/// Whoever keeps a link.
pub trait Keeper: Send + Sync {
    fn hold(&self) -> Hold;
    /// Completes once what programs have sent last has left.
    fn settle(&self) -> BoxFuture<'_, ()>;
    /// Links to the guest again, if it still runs.
    fn rejoin(self: Arc<Self>) -> BoxFuture<'static, Result<()>>;
}

/// Links the keeper to its guest. If none runs and it may not start one, there is nothing.
pub async fn launch(
    keeper: Arc<dyn Keeper>,
    remote: Remote,
    name: &str,
    network: Settings,
    may_start: bool,
) -> Result<Option<Guest>> {
    let folder = &remote.folder;
    let running = Lock::exclusive(&folder.running_lock()).await?;
    let mut renewal = None;
    let (mut link, order) = match remote.join().await? {
        Some(link) => {
            // It may have been started by another keeper, with another certificate authority.
            renewal = Some(Call::Network(NetworkCall::Configure(network)));
            (link, Order::Join)
        }
        None if may_start => {
            let link = remote.prepare().await?;
            (link, Order::Start(Box::new(Start::of(name, &remote.record, network)?)))
        }
        None => {
            if super::was_running(folder) {
                let _ = remote.note_cause().await;
            }
            return remote.wind_up().await.map(|()| None);
        }
    };
    link.send(&order).await?;
    if let Err(error) = answer::<()>(&mut link).await {
        let _ = remote.wind_up().await;
        return Err(error);
    }

    let listener = folder.listen(Socket::Guest)?;
    let listener = listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener));
    let listener = listener.map_err(|cause| Error::os("listen for calls", cause))?;
    let (guest, tether, is_alive) = Guest::relayed()?;
    let hold = keeper.hold();
    tokio::spawn(async move {
        let (ending, mux) = relay(link, &tether, Some(listener), Some(&keeper)).await;
        drop(tether);
        match ending {
            Ending::Over => drop(mux),
            Ending::Dropped => mux.fail(&remote.explain_drop().await),
        }
        if ending == Ending::Over {
            // What is left undone, the next call finds and does.
            let _ = remote.wind_up().await;
        }
        drop((running, is_alive));
        if ending == Ending::Dropped {
            reconnect(&keeper, &remote).await;
        }
        drop(hold);
    });
    if let Some(renewal) = renewal {
        // A guest that refuses these works on with the settings that it has.
        let _ = guest.call::<()>(&renewal).await;
    }
    Ok(Some(guest))
}

/// A guest for this program's own calls, on a link that has been given over to calls.
pub(super) fn lend_guest(link: Connection) -> Result<Guest> {
    let (guest, tether, is_alive) = Guest::relayed()?;
    tokio::spawn(async move {
        relay(link, &tether, None, None).await;
        drop(is_alive);
    });
    Ok(guest)
}

/// Allowed hosts and ports need the keeper, although no caller may come for hours.
async fn reconnect(keeper: &Arc<dyn Keeper>, remote: &Remote) {
    for seconds in RECONNECT_SECONDS {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        if !super::was_running(&remote.folder) || keeper.clone().rejoin().await.is_ok() {
            return;
        }
    }
}

async fn relay(
    link: Connection,
    tether: &Connection,
    mut listener: Option<UnixListener>,
    keeper: Option<&Arc<dyn Keeper>>,
) -> (Ending, Mux) {
    let (mut mux, write) = Mux::new(link);
    let writing = tokio::spawn(write);
    let tether = tether.writer.socket();
    // Each receiver is a call that is under way.
    let (calls, mut last_moment) = (watch::Sender::new(()), None);
    let ending = loop {
        let callers = tokio::select! {
            event = mux.next() => match event {
                Ok(Event::Notice(Notice::Stopping)) => {
                    listener = None;
                    continue;
                }
                Ok(Event::Notice(Notice::Ended)) => {
                    last_moment.get_or_insert(Instant::now() + LAST_ANSWERS);
                    continue;
                }
                Err(_) if last_moment.is_some() => break Ending::Over,
                Ok(Event::Opened(_)) | Err(_) => break Ending::Dropped,
            },
            handed = tether.async_io(Interest::READABLE, || descriptors::receive(tether)) => {
                let Ok(callers) = handed else { break Ending::Over };
                callers
            }
            _ = timeout_at(last_moment.unwrap_or_else(Instant::now), calls.closed()),
                if last_moment.is_some() => break Ending::Over,
            caller = accept(listener.as_ref()) => vec![caller],
        };
        for caller in callers {
            let (stream, keeper) = (mux.open(), keeper.cloned());
            let hold = (keeper.as_deref().map(Keeper::hold), calls.subscribe());
            tokio::spawn(async move {
                let _ = forward(caller, stream, keeper.as_deref()).await;
                drop(hold);
            });
        }
    };
    writing.abort();
    (ending, mux)
}

async fn accept(listener: Option<&UnixListener>) -> OwnedFd {
    let Some(listener) = listener else { return pending().await };
    loop {
        match listener.accept().await.and_then(|(caller, _)| caller.into_std()) {
            Ok(caller) => return caller.into(),
            Err(_) => tokio::time::sleep(OUT_OF_DESCRIPTORS_PAUSE).await,
        }
    }
}

async fn forward(caller: OwnedFd, stream: Stream, keeper: Option<&dyn Keeper>) -> Result<()> {
    let mut caller = Connection::new(caller)?;
    let request = caller.reader.frame().await?.payload.to_vec();
    let call = serde_json::from_slice(&request).map(|request: Request<Call>| request.call);
    if let (Ok(Call::Shutdown), Some(keeper)) = (&call, keeper) {
        // What programs have sent last is still to pass through the guest.
        keeper.settle().await;
    }
    // These can become TCP connections, of which one direction may end before the other.
    let at_end = if matches!(call, Ok(Call::Network(_))) { AtEnd::Finish } else { AtEnd::Abort };
    let (socket, unread) = caller.into_parts()?;
    let first = [&header(Kind::Message, request.len())[..], &request, &unread].concat();
    stream.announce().await;
    stream.carry(socket, &first, at_end, ()).await;
    Ok(())
}
