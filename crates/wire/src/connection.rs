//! Frames over a Unix stream, for async code.

use std::any::Any;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::net::SendFlags;
use rustix::pipe::{SpliceFlags, splice};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout_at};

use crate::bounds::Bounds;
use crate::frame::{self, Decoder, HEADER, lost};
use crate::{CHUNK, Call, Error, Frame, Kind, Result, blocking, descriptors, silent};

/// One call's stream. It closes when both halves, and every clone of the writer, are dropped.
#[derive(Debug)]
pub struct Connection {
    pub reader: Reader,
    pub writer: Writer,
}

impl Connection {
    pub fn new(socket: impl Into<OwnedFd>) -> Result<Self> {
        let socket = std::os::unix::net::UnixStream::from(socket.into());
        let socket = socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket));
        let socket = Arc::new(socket.map_err(|cause| Error::os("watch a socket", cause))?);
        Ok(Self {
            reader: Reader {
                socket: socket.clone(),
                decoder: Decoder::default(),
                kept: Vec::new(),
                bounds: Bounds::default(),
                waiting_since: None,
            },
            writer: Writer { socket, silence: None },
        })
    }

    /// The host's end of a call to a guest, within the [`Bounds`] of that call.
    pub fn for_call(socket: impl Into<OwnedFd>, call: &Call) -> Result<Self> {
        let mut connection = Self::new(socket)?;
        connection.set_bounds(Bounds::of_first_reply(call));
        Ok(connection)
    }

    /// As [`receive`](Self::receive), after which the call's later bounds hold.
    pub async fn first_reply<T: DeserializeOwned>(&mut self, call: &Call) -> Result<T> {
        let reply = self.receive().await?;
        self.set_bounds(Bounds::of_later_replies(call));
        Ok(reply)
    }

    pub fn bounds(&self) -> Bounds {
        self.reader.bounds
    }

    pub fn set_bounds(&mut self, bounds: Bounds) {
        self.reader.bounds = bounds;
        self.reader.decoder.largest_message = bounds.largest_message;
        // A running program need not read its input.
        self.writer.silence = bounds.silence.filter(|_| bounds.due.is_none());
    }

    /// Keeps `owner`, without which the peer would end, for as long as the reader lasts.
    pub fn keeping(mut self, owner: impl Any + Send + Sync) -> Self {
        self.reader.kept.push(Box::new(owner));
        self
    }

    pub async fn send(&self, message: &impl Serialize) -> Result<()> {
        self.writer.send(message).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.reader.frame().await?.message()
    }

    /// The bare socket, and the bytes that were read from it past the last frame.
    pub fn into_parts(self) -> Result<(UnixStream, Vec<u8>)> {
        let unread = self.reader.decoder.unread().to_vec();
        Ok((self.dismantle()?.0, unread))
    }

    pub fn into_blocking(self) -> Result<blocking::Connection> {
        let silence = self.bounds().silence;
        let (socket, decoder) = self.dismantle()?;
        let socket = socket.into_std().and_then(|socket| {
            socket.set_nonblocking(false)?;
            if silence.is_some() {
                socket.set_read_timeout(silence)?;
                socket.set_write_timeout(silence)?;
            }
            Ok(socket)
        });
        let socket = socket.map_err(|cause| Error::os("take a socket", cause))?;
        Ok(blocking::Connection::resume(socket, decoder))
    }

    fn dismantle(self) -> Result<(UnixStream, Decoder)> {
        drop(self.writer);
        let socket = Arc::into_inner(self.reader.socket);
        let socket = socket.ok_or_else(|| Error::invalid("the connection is still in use"))?;
        Ok((socket, self.reader.decoder))
    }
}

#[derive(Debug)]
pub struct Reader {
    socket: Arc<UnixStream>,
    decoder: Decoder,
    kept: Vec<Box<dyn Any + Send + Sync>>,
    bounds: Bounds,
    /// Since when the next frame has been awaited, however often the wait was cancelled.
    waiting_since: Option<Instant>,
}

impl Reader {
    /// The next frame. Safe to cancel.
    pub async fn frame(&mut self) -> Result<Frame<'_>> {
        let found = loop {
            if let Some(found) = self.decoder.advance()? {
                break found;
            }
            self.fill().await.map_err(broken)?;
        };
        self.bounds.spend(HEADER + found.1.len(), self.waiting_since.take())?;
        self.decoder.frame(found)
    }

    /// Moves data frames into `pipe` without copying them. It stops at a frame of another kind, and
    /// wherever the pipe refuses: [`frame`](Self::frame) goes on from there. Safe to cancel.
    pub async fn splice_data(&mut self, pipe: BorrowedFd<'_>) {
        // Past that time, what comes has to be counted.
        let due = self.bounds.due;
        while due.is_none_or(|due| Instant::now() < due)
            && until(due, self.splice_some(pipe)).await.is_ok_and(|count| count > 0)
        {}
    }

    async fn splice_some(&mut self, pipe: BorrowedFd<'_>) -> io::Result<usize> {
        let Self { socket, decoder, .. } = self;
        let arrived = decoder.unread().len();
        let Some(arrived) = arrived.checked_sub(HEADER) else {
            let header = |space: &mut [u8]| {
                let wanted = space.len().min(HEADER - arrived);
                Ok(rustix::io::read(&**socket, &mut space[..wanted])?)
            };
            return eagerly(socket, Interest::READABLE, || decoder.fill(header)).await;
        };
        let Some(length) = decoder.awaited_data().filter(|length| *length > arrived) else {
            return Ok(0);
        };
        if arrived > 0 {
            let written = rustix::io::write(pipe, &decoder.unread()[HEADER..])?;
            decoder.skip_data(written, 0);
            return Ok(written);
        }
        let step = || {
            // Asked first, because a full pipe that does not block gives the same error.
            let is_empty = rustix::io::ioctl_fionread(&**socket)? == 0;
            match splice(&**socket, None, pipe, None, length, SpliceFlags::empty()) {
                Err(rustix::io::Errno::AGAIN) if !is_empty => Ok(0),
                moved => Ok(moved?),
            }
        };
        let moved = eagerly(socket, Interest::READABLE, step).await?;
        decoder.skip_data(0, moved);
        Ok(moved)
    }

    /// Waits for more bytes. `ConnectionReset` means that the peer closed without having read all
    /// that it was sent.
    pub async fn fill(&mut self) -> io::Result<()> {
        let Self { socket, decoder, bounds, waiting_since, .. } = self;
        let deadline = bounds.deadline(*waiting_since.get_or_insert_with(Instant::now));
        let mut read = || decoder.fill(|space| Ok(rustix::io::read(&**socket, space)?));
        let count = match until(deadline, eagerly(socket, Interest::READABLE, &mut read)).await {
            // It may be this process that was stopped, and the reactor has yet to catch up.
            Err(cause) if cause.kind() == io::ErrorKind::TimedOut => read().map_err(|_| cause),
            count => count,
        };
        match count? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }
}

/// Clones write to the same stream, so they must take turns. A cancelled write tears its frame.
#[derive(Clone, Debug)]
pub struct Writer {
    socket: Arc<UnixStream>,
    silence: Option<Duration>,
}

impl Writer {
    pub async fn send(&self, message: &impl Serialize) -> Result<()> {
        self.send_json(Kind::Message, message).await
    }

    /// As [`descriptors::send`] and then [`send`](Self::send), but the peer is woken only once.
    pub async fn send_after(
        &self,
        carried: &[BorrowedFd<'_>],
        message: &impl Serialize,
    ) -> Result<()> {
        let mut buffer = Vec::with_capacity(1024);
        frame::encode(&mut buffer, Kind::Message, message)?;
        let sent = descriptors::send_before(&*self.socket, carried, &buffer).map_err(broken)?;
        self.write_raw(&buffer[sent..]).await
    }

    pub async fn fail(&self, error: &Error) -> Result<()> {
        self.send_json(Kind::Error, error).await
    }

    pub async fn data(&self, kind: Kind, bytes: &[u8]) -> Result<()> {
        for chunk in bytes.chunks(CHUNK) {
            self.write_raw(&[&frame::header(kind, chunk.len())[..], chunk].concat()).await?;
        }
        Ok(())
    }

    pub async fn end(&self) -> Result<()> {
        self.write_raw(&frame::header(Kind::End, 0)).await
    }

    /// Completes when the peer has closed, even while what it sent is still unread.
    pub async fn closed(&self) {
        // Priority data never comes, so this interest wakes for a hang-up alone.
        let _ = self.socket.ready(Interest::PRIORITY).await;
    }

    /// Sends a frame whose payload is the next `length` bytes of `pipe`, without copying them.
    pub async fn splice(&self, kind: Kind, pipe: &OwnedFd, mut length: usize) -> Result<()> {
        self.write_raw(&frame::header(kind, length)).await?;
        while length > 0 {
            let step =
                || Ok(splice(pipe, None, &*self.socket, None, length, SpliceFlags::NONBLOCK)?);
            match eagerly(&self.socket, Interest::WRITABLE, step).await {
                Ok(0) => return Err(lost(None)),
                Ok(count) => length -= count,
                Err(cause) => return Err(lost(Some(cause))),
            }
        }
        Ok(())
    }

    pub fn socket(&self) -> &UnixStream {
        &self.socket
    }

    async fn send_json(&self, kind: Kind, value: &impl Serialize) -> Result<()> {
        let mut buffer = Vec::with_capacity(512);
        frame::encode(&mut buffer, kind, value)?;
        self.write_raw(&buffer).await
    }

    async fn write_raw(&self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let send = || Ok(rustix::net::send(&*self.socket, bytes, SendFlags::NOSIGNAL)?);
            let deadline = self.silence.and_then(|silence| Instant::now().checked_add(silence));
            let sent = until(deadline, eagerly(&self.socket, Interest::WRITABLE, send)).await;
            bytes = &bytes[sent.map_err(broken)?..];
        }
        Ok(())
    }
}

fn broken(cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::TimedOut { silent() } else { lost(Some(cause)) }
}

async fn until(
    deadline: Option<Instant>,
    operation: impl Future<Output = io::Result<usize>>,
) -> io::Result<usize> {
    match deadline {
        Some(deadline) => timeout_at(deadline, operation).await?,
        None => operation.await,
    }
}

/// Tries `operation` before asking the reactor, which knows nothing yet of a new socket.
async fn eagerly(
    socket: &UnixStream,
    interest: Interest,
    mut operation: impl FnMut() -> io::Result<usize>,
) -> io::Result<usize> {
    tokio::task::coop::consume_budget().await;
    let mut is_tried = false;
    // Through the reactor if it thinks the socket ready, so that it learns when that is over.
    let tried = socket.try_io(interest, || {
        is_tried = true;
        operation()
    });
    match if is_tried { tried } else { operation() } {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
            socket.async_io(interest, operation).await
        }
        result => result,
    }
}
