//! Joins one stream of a link to a socket.

use std::future::pending;
use std::io::ErrorKind;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::frames::FrameCounter;
use super::{LastWords, Outgoing, Sender, Verb, WINDOW, cost};
use crate::remote::protocol::not_taken;

const SMALLEST_PIECE: usize = 4 << 10;
const LARGEST_PIECE: usize = 128 << 10;

/// What the end of a socket's input means.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::remote) enum AtEnd {
    /// The call is cancelled.
    Abort,
    /// The other direction goes on.
    Finish,
}

pub(in crate::remote) struct Stream {
    pub(super) out: Out,
    pub(super) incoming: mpsc::UnboundedReceiver<Vec<u8>>,
    pub(super) refused: oneshot::Receiver<()>,
    pub(super) aborted: oneshot::Receiver<()>,
    pub(super) credit: Arc<Semaphore>,
    pub(super) room: Arc<Semaphore>,
    pub(super) last_words: LastWords,
}

pub(super) struct Out {
    pub(super) id: u32,
    pub(super) sender: Sender,
}

impl Out {
    /// Once the link has gone, the stream learns of it from its own ends.
    async fn say(&self, verb: Verb, rest: &[u8]) {
        let piece = [&[verb as u8][..], &self.id.to_le_bytes(), rest].concat();
        let _ = self.sender.0.send(Outgoing::Piece(piece)).await;
    }
}

impl Stream {
    pub async fn announce(&self) {
        self.out.say(Verb::Open, &[]).await;
    }

    /// Says all that it will, with no socket behind it.
    pub async fn answer(self, bytes: &[u8]) {
        self.out.say(Verb::Data, bytes).await;
        self.out.say(Verb::Finish, &[]).await;
        self.out.say(Verb::Refuse, &[]).await;
    }

    /// Joins it to a socket, from which `first` has been read. `sending` is dropped once all that
    /// the socket had to say is on its way.
    pub async fn carry(
        self,
        mut socket: UnixStream,
        first: &[u8],
        at_end: AtEnd,
        sending: impl Send,
    ) {
        let Self { out, incoming, refused, aborted, credit, room, last_words } = self;
        let (mut source, mut sink) = socket.split();
        let send = async {
            let _sending = sending;
            tokio::select! {
                () = send(&out, &credit, first, &mut source, at_end) => {}
                _ = refused => return Ok(()),
            }
            out.say(if at_end == AtEnd::Abort { Verb::Abort } else { Verb::Finish }, &[]).await;
            if at_end == AtEnd::Abort { Err(()) } else { Ok(()) }
        };
        let receive = async {
            let frames = receive(&out, &room, incoming, &mut sink).await;
            // Only a call that a hang-up cancels is sure to be answered in frames.
            if at_end == AtEnd::Abort
                && frames.is_whole()
                && let Some(words) = last_words.get()
            {
                let _ = sink.write_all(words).await;
            }
            let _ = sink.shutdown().await;
            Ok(())
        };
        tokio::select! {
            biased;
            _ = async { tokio::try_join!(send, receive) } => {}
            Ok(()) = aborted => {}
        }
    }
}

async fn send(
    out: &Out,
    credit: &Semaphore,
    first: &[u8],
    source: &mut ReadHalf<'_>,
    at_end: AtEnd,
) {
    let (mut buffer, mut is_silent) = (Vec::with_capacity(SMALLEST_PIECE), first.is_empty());
    buffer.extend(first);
    loop {
        for piece in buffer.chunks(LARGEST_PIECE) {
            let hung_up = async {
                match at_end {
                    // Priority data never comes, so this wakes for a hang-up alone.
                    AtEnd::Abort => drop(source.ready(Interest::PRIORITY).await),
                    AtEnd::Finish => pending().await,
                }
            };
            tokio::select! {
                biased;
                Ok(permits) = credit.acquire_many(cost(piece)) => permits.forget(),
                () = hung_up => return,
            }
            out.say(Verb::Data, piece).await;
        }
        if buffer.len() == buffer.capacity() {
            buffer = Vec::with_capacity(LARGEST_PIECE.min(buffer.len() * 4));
        }
        buffer.clear();
        match source.read_buf(&mut buffer).await {
            Ok(1..) => is_silent = false,
            // The guest ended without having read the call.
            Err(cause) if is_silent && cause.kind() == ErrorKind::ConnectionReset => {
                return out.say(Verb::Data, &not_taken()).await;
            }
            _ => return,
        }
    }
}

async fn receive(
    out: &Out,
    room: &Semaphore,
    mut incoming: mpsc::UnboundedReceiver<Vec<u8>>,
    sink: &mut WriteHalf<'_>,
) -> FrameCounter {
    let (mut delivered, mut frames) = (0, FrameCounter::default());
    while let Some(piece) = incoming.recv().await {
        if sink.write_all(&piece).await.is_err() {
            out.say(Verb::Refuse, &[]).await;
            break;
        }
        frames.pass(&piece);
        delivered += cost(&piece) as usize;
        if delivered >= WINDOW / 4 {
            room.add_permits(delivered);
            out.say(Verb::Credit, &(delivered as u32).to_le_bytes()).await;
            delivered = 0;
        }
    }
    frames
}
