//! Many calls over one link, each with its own back-pressure.
//!
//! A caller cancels by hanging up, which must overtake whatever the guest has left unread. The
//! general multiplexers deliver a stream's end only after its data, so they cannot say that.

use std::collections::HashMap;
use std::future::pending;
use std::io::ErrorKind;
use std::sync::Arc;

use belljar_wire::{Connection, Error, Kind, Reader, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::protocol::{Notice, not_taken};

/// How many bytes of one stream may be on their way.
const WINDOW: usize = 2 << 20;
const SMALLEST_PIECE: usize = 4 << 10;
const LARGEST_PIECE: usize = 128 << 10;
const QUEUED_PIECES: usize = 16;

/// The first byte of a data frame. A stream's number follows, then what the verb needs.
#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Open,
    Data,
    /// So many more bytes may be sent.
    Credit,
    /// The sender has no more to say.
    Finish,
    /// The sender reads no more.
    Refuse,
    /// The caller has hung up.
    Abort,
}

const VERBS: [Verb; 6] =
    [Verb::Open, Verb::Data, Verb::Credit, Verb::Finish, Verb::Refuse, Verb::Abort];

/// What the end of a socket's input means.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AtEnd {
    /// The call is cancelled.
    Abort,
    /// The other direction goes on.
    Finish,
}

enum Outgoing {
    Piece(Vec<u8>),
    Notice(Notice),
}

#[derive(Clone)]
pub(super) struct Sender(mpsc::Sender<Outgoing>);

pub(super) struct Mux {
    reader: Reader,
    sender: Sender,
    streams: HashMap<u32, Ends>,
    last_id: u32,
}

pub(super) enum Event {
    Opened(Stream),
    Notice(Notice),
}

/// The link's ends of a stream. Dropping one of them is a signal to the stream.
struct Ends {
    incoming: Option<mpsc::UnboundedSender<Vec<u8>>>,
    is_heard: Option<oneshot::Sender<()>>,
    abort: oneshot::Sender<()>,
    credit: Arc<Semaphore>,
    room: Arc<Semaphore>,
}

pub(super) struct Stream {
    out: Out,
    incoming: mpsc::UnboundedReceiver<Vec<u8>>,
    refused: oneshot::Receiver<()>,
    aborted: oneshot::Receiver<()>,
    credit: Arc<Semaphore>,
    room: Arc<Semaphore>,
}

struct Out {
    id: u32,
    sender: Sender,
}

impl Mux {
    /// The future writes to the link, until every sender and stream is gone.
    pub fn new(link: Connection) -> (Self, impl Future<Output = ()>) {
        let (sender, mut queue) = mpsc::channel(QUEUED_PIECES);
        let Connection { reader, writer } = link;
        let write = async move {
            while let Some(next) = queue.recv().await {
                let written = match next {
                    Outgoing::Piece(piece) => writer.data(Kind::Data, &piece).await,
                    Outgoing::Notice(notice) => writer.send(&notice).await,
                };
                if written.is_err() {
                    return;
                }
            }
        };
        (Self { reader, sender: Sender(sender), streams: HashMap::new(), last_id: 0 }, write)
    }

    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// The peer hears of it with [`Stream::announce`].
    pub fn open(&mut self) -> Stream {
        self.last_id = self.last_id.wrapping_add(1);
        self.add(self.last_id)
    }

    /// Serves the streams until something else happens. Safe to cancel.
    pub async fn next(&mut self) -> Result<Event> {
        let malformed = || Error::protocol("a malformed piece of a stream");
        loop {
            let frame = self.reader.frame().await?;
            if frame.kind != Kind::Data {
                return frame.message().map(Event::Notice);
            }
            let (&[verb, a, b, c, d], rest) =
                frame.payload.split_first_chunk().ok_or_else(malformed)?;
            let verb = *VERBS.get(usize::from(verb)).ok_or_else(malformed)?;
            let id = u32::from_le_bytes([a, b, c, d]);
            if verb == Verb::Open {
                return Ok(Event::Opened(self.add(id)));
            }
            if verb == Verb::Abort {
                self.streams.remove(&id).map(|ends| ends.abort.send(()));
            } else if let Some(ends) = self.streams.get_mut(&id) {
                ends.hear(verb, rest).ok_or_else(malformed)?;
            }
        }
    }

    fn add(&mut self, id: u32) -> Stream {
        self.streams.retain(|_, ends| !ends.abort.is_closed());
        let (deliver, incoming) = mpsc::unbounded_channel();
        let ((is_heard, refused), (abort, aborted)) = (oneshot::channel(), oneshot::channel());
        let [credit, room] = [(); 2].map(|()| Arc::new(Semaphore::new(WINDOW)));
        let ends = Ends {
            incoming: Some(deliver),
            is_heard: Some(is_heard),
            abort,
            credit: credit.clone(),
            room: room.clone(),
        };
        self.streams.insert(id, ends);
        Stream { out: Out { id, sender: self.sender() }, incoming, refused, aborted, credit, room }
    }
}

impl Ends {
    /// Nothing, if the peer has overstepped a window.
    fn hear(&mut self, verb: Verb, rest: &[u8]) -> Option<()> {
        match verb {
            Verb::Data if !rest.is_empty() => {
                self.room.try_acquire_many(rest.len() as u32).ok()?.forget();
                self.incoming.as_ref().map(|incoming| incoming.send(rest.to_vec()));
            }
            Verb::Credit => {
                let count = u32::from_le_bytes(rest.try_into().ok()?) as usize;
                let is_owed = self.credit.available_permits() + count <= WINDOW;
                is_owed.then(|| self.credit.add_permits(count))?;
            }
            Verb::Finish => self.incoming = None,
            Verb::Refuse => self.is_heard = None,
            _ => return None,
        }
        Some(())
    }
}

impl Sender {
    pub async fn notify(&self, notice: Notice) {
        let _ = self.0.send(Outgoing::Notice(notice)).await;
    }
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
        let Self { out, incoming, refused, aborted, credit, room } = self;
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
            receive(&out, &room, incoming, &mut sink).await;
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
                Ok(permits) = credit.acquire_many(piece.len() as u32) => permits.forget(),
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
) {
    let mut delivered = 0;
    while let Some(piece) = incoming.recv().await {
        if sink.write_all(&piece).await.is_err() {
            return out.say(Verb::Refuse, &[]).await;
        }
        delivered += piece.len();
        if delivered >= WINDOW / 4 {
            room.add_permits(delivered);
            out.say(Verb::Credit, &(delivered as u32).to_le_bytes()).await;
            delivered = 0;
        }
    }
    let _ = sink.shutdown().await;
}
