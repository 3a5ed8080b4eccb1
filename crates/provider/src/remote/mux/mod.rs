//! Many calls over one link, each with its own back-pressure.
//!
//! A caller cancels by hanging up, which must overtake whatever the guest has left unread, and a
//! program may stop reading while it still writes. yamux's plain byte streams can say neither.
//! HTTP/2's reset says the first, but ends both directions, so it cannot say the second. Its streams
//! also share one window, which enough stalled calls would use up for all the others.

mod frames;
mod stream;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use belljar_wire::{Connection, Error, Kind, Reader, Result};
use tokio::sync::{Semaphore, mpsc, oneshot};

use self::stream::Out;
pub(super) use self::stream::{AtEnd, Stream};
use super::protocol::{Notice, error_frame};

/// How many bytes of one stream may be on their way.
const WINDOW: usize = 2 << 20;
/// What a piece costs beside its bytes, so that a window of tiny ones is no larger in memory.
const PIECE_OVERHEAD: usize = 64;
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
    last_words: LastWords,
}

/// A frame for the callers whose answers the end of the link cuts short.
type LastWords = Arc<OnceLock<Vec<u8>>>;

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
        let (streams, last_words) = Default::default();
        (Self { reader, sender: Sender(sender), streams, last_id: 0, last_words }, write)
    }

    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// Ends every stream, and tells the callers why.
    pub fn fail(self, error: &Error) {
        let _ = self.last_words.set(error_frame(error));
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
        let (out, last_words) = (Out { id, sender: self.sender() }, self.last_words.clone());
        Stream { out, incoming, refused, aborted, credit, room, last_words }
    }
}

fn cost(piece: &[u8]) -> u32 {
    (piece.len() + PIECE_OVERHEAD) as u32
}

impl Ends {
    /// Nothing, if the peer has overstepped a window.
    fn hear(&mut self, verb: Verb, rest: &[u8]) -> Option<()> {
        match verb {
            Verb::Data if !rest.is_empty() => {
                self.room.try_acquire_many(cost(rest)).ok()?.forget();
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a link that has one open stream, which nobody reads, bears these pieces.
    fn bears(pieces: Vec<(Verb, Vec<u8>)>) -> bool {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
            let (mut mux, _write) = Mux::new(Connection::new(near).unwrap());
            let (_stream, far) = (mux.open(), Connection::new(far).unwrap());
            tokio::spawn(async move {
                for (verb, rest) in pieces {
                    let piece = [&[verb as u8, 1, 0, 0, 0][..], &rest].concat();
                    far.writer.data(Kind::Data, &piece).await?;
                }
                far.send(&Notice::Ended).await
            });
            matches!(mux.next().await, Ok(Event::Notice(_)))
        })
    }

    #[test]
    fn a_peer_may_fill_a_window_and_no_more() {
        for size in [1, 64 << 10] {
            let fitting = WINDOW / (size + PIECE_OVERHEAD);
            assert!(bears(vec![(Verb::Data, vec![0; size]); fitting]));
            assert!(!bears(vec![(Verb::Data, vec![0; size]); fitting + 1]));
        }
    }

    #[test]
    fn credit_that_is_not_owed_ends_the_link() {
        let credit = |count: u32| bears(vec![(Verb::Credit, count.to_le_bytes().into())]);
        assert!(credit(0) && !credit(1));
    }
}
