//! Frames over a Unix stream, for async code.

use std::any::Any;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::net::SendFlags;
use rustix::pipe::{SpliceFlags, splice};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::net::UnixStream;

use crate::frame::{self, Decoder, HEADER, lost};
use crate::{CHUNK, Error, Frame, Kind, Result, blocking};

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
            },
            writer: Writer { socket },
        })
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
        let (socket, decoder) = self.dismantle()?;
        let socket = socket.into_std().map_err(|cause| Error::os("take a socket", cause))?;
        socket.set_nonblocking(false).map_err(|cause| Error::os("take a socket", cause))?;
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
}

impl Reader {
    /// The next frame. Safe to cancel.
    pub async fn frame(&mut self) -> Result<Frame<'_>> {
        let found = loop {
            if let Some(found) = self.decoder.advance()? {
                break found;
            }
            self.fill().await.map_err(|cause| lost(Some(cause)))?;
        };
        self.decoder.frame(found)
    }

    /// Moves data frames into `pipe` without copying them. It stops at a frame of another kind, and
    /// wherever the pipe refuses: [`frame`](Self::frame) goes on from there. Safe to cancel.
    pub async fn splice_data(&mut self, pipe: BorrowedFd<'_>) {
        while self.splice_some(pipe).await.is_ok_and(|count| count > 0) {}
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
        let Self { socket, decoder, .. } = self;
        let read = || decoder.fill(|space| Ok(rustix::io::read(&**socket, space)?));
        match eagerly(socket, Interest::READABLE, read).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }
}

/// Clones write to the same stream, so they must take turns. A cancelled write tears its frame.
#[derive(Clone, Debug)]
pub struct Writer {
    socket: Arc<UnixStream>,
}

impl Writer {
    pub async fn send(&self, message: &impl Serialize) -> Result<()> {
        self.send_json(Kind::Message, message).await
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
            let sent = eagerly(&self.socket, Interest::WRITABLE, send).await;
            bytes = &bytes[sent.map_err(|cause| lost(Some(cause)))?..];
        }
        Ok(())
    }
}

/// Tries `operation` before asking the reactor, which knows nothing yet of a new socket.
async fn eagerly(
    socket: &UnixStream,
    interest: Interest,
    mut operation: impl FnMut() -> io::Result<usize>,
) -> io::Result<usize> {
    tokio::task::coop::consume_budget().await;
    match operation() {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
            socket.async_io(interest, operation).await
        }
        result => result,
    }
}
