//! Frames over a Unix stream, for code that may block.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::SendFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::frame::{self, Decoder, lost};
use crate::{CHUNK, Error, Frame, Kind, Result, silent};

#[derive(Debug)]
pub struct Connection {
    socket: UnixStream,
    decoder: Decoder,
    queued: Vec<u8>,
}

impl Connection {
    /// `socket` must be in blocking mode.
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        Self::resume(socket.into().into(), Decoder::default())
    }

    pub(crate) fn resume(socket: UnixStream, decoder: Decoder) -> Self {
        Self { socket, decoder, queued: Vec::new() }
    }

    pub fn socket(&self) -> &UnixStream {
        &self.socket
    }

    /// Whether bytes have been read that no frame has used yet; polling the socket misses them.
    pub fn has_unread(&self) -> bool {
        !self.decoder.unread().is_empty()
    }

    pub fn frame(&mut self) -> Result<Frame<'_>> {
        let found = loop {
            if let Some(found) = self.decoder.advance()? {
                break found;
            }
            let read = |space: &mut [u8]| {
                Ok(retry_on_intr(|| rustix::io::read(&self.socket, &mut *space))?)
            };
            if self.decoder.fill(read).map_err(broken)? == 0 {
                return Err(lost(None));
            }
        };
        self.decoder.frame(found)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.frame()?.message()
    }

    pub fn send(&mut self, message: &impl Serialize) -> Result<()> {
        self.queue(message)?;
        self.flush()
    }

    pub fn fail(&mut self, error: &Error) -> Result<()> {
        frame::encode(&mut self.queued, Kind::Error, error)?;
        self.flush()
    }

    /// Adds a message to what the next [`flush`](Self::flush) sends.
    pub fn queue(&mut self, message: &impl Serialize) -> Result<()> {
        frame::encode(&mut self.queued, Kind::Message, message)?;
        self.flush_if_full()
    }

    pub fn queue_end(&mut self) {
        self.queued.extend(frame::header(Kind::End, 0));
    }

    /// Queues all of `source` as data frames and their end. `progress` hears each frame's size,
    /// and `unreadable` describes a failed read.
    pub fn queue_all(
        &mut self,
        mut source: impl io::Read,
        progress: &mut dyn FnMut(u64),
        unreadable: impl FnOnce(io::Error) -> Error,
    ) -> Result<()> {
        loop {
            let start = self.queued.len();
            self.queued.extend(frame::header(Kind::Data, 0));
            let payload = self.queued.len();
            let mut chunk = io::Read::take(&mut source, CHUNK as u64);
            let count = match io::Read::read_to_end(&mut chunk, &mut self.queued) {
                Ok(count) => count,
                Err(cause) => {
                    self.queued.truncate(start);
                    return Err(unreadable(cause));
                }
            };
            self.queued[start..payload].copy_from_slice(&frame::header(Kind::Data, count));
            progress(count as u64);
            if count < CHUNK {
                self.queue_end();
                return self.flush_if_full();
            }
            self.flush()?;
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut rest = &self.queued[..];
        while !rest.is_empty() {
            match retry_on_intr(|| rustix::net::send(&self.socket, rest, SendFlags::NOSIGNAL)) {
                Ok(count) => rest = &rest[count..],
                Err(cause) => {
                    self.queued.clear();
                    if cause == rustix::io::Errno::AGAIN {
                        return Err(silent());
                    }
                    // A peer that gives up says why before it closes.
                    return Err(self.frame().err().unwrap_or_else(|| lost(Some(cause.into()))));
                }
            }
        }
        self.queued.clear();
        Ok(())
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.queued.len() >= CHUNK / 4 { self.flush() } else { Ok(()) }
    }
}

/// A socket that blocks says `WouldBlock` when its timeout has passed.
fn broken(cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::WouldBlock { silent() } else { lost(Some(cause)) }
}
