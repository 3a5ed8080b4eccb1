//! A reply's body on its way to the program: unpacked, scrubbed and cut to its range.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_ENCODING, TRANSFER_ENCODING};

use super::grpc::Messages;
use super::scrub::{Scrubber, Sought};
use super::scrub_headers;

pub(super) enum Decoder {
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Deflate(ZlibDecoder<Vec<u8>>),
}

pub(super) struct Screened {
    source: Incoming,
    decoder: Option<Decoder>,
    messages: Option<Messages>,
    sought: Arc<Sought>,
    scrubber: Scrubber,
    /// For a range, the part that is still to be passed on, counted from here.
    kept: Option<Range<u64>>,
    unread: Bytes,
    has_begun: bool,
    has_ended: bool,
    trailers: Option<HeaderMap>,
}

impl Decoder {
    /// It is an error if the body cannot be read, since it could then hide anything.
    pub fn of(headers: &HeaderMap) -> io::Result<Option<Self>> {
        let lists =
            headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING));
        let lists: Vec<_> = lists.map(|list| String::from_utf8_lossy(list.as_bytes())).collect();
        let lists = lists.join(",").to_ascii_lowercase();
        let is_packing = |coding: &&str| !["", "identity", "chunked"].contains(coding);
        match lists.split(',').map(str::trim).filter(is_packing).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            ["gzip" | "x-gzip"] => Ok(Some(Self::Gzip(Box::new(MultiGzDecoder::new(Vec::new()))))),
            ["deflate"] => Ok(Some(Self::Deflate(ZlibDecoder::new(Vec::new())))),
            ref codings => {
                Err(io::Error::other(format!("it is encoded as {}", codings.join(", "))))
            }
        }
    }

    /// Takes only as much of `packed` as makes a few pages, however well it is compressed.
    fn unpack(&mut self, packed: &mut Bytes) -> io::Result<Vec<u8>> {
        let writer: &mut dyn Write = match self {
            Self::Gzip(decoder) => decoder,
            Self::Deflate(decoder) => decoder,
        };
        let taken = writer.write(packed)?;
        writer.flush()?;
        packed.advance(taken);
        match self.take() {
            plain if plain.is_empty() && taken == 0 => Err(io::ErrorKind::InvalidData.into()),
            plain => Ok(plain),
        }
    }

    fn finish(&mut self) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(decoder) => decoder.try_finish()?,
            Self::Deflate(decoder) => decoder.try_finish()?,
        }
        Ok(self.take())
    }

    fn take(&mut self) -> Vec<u8> {
        std::mem::take(match self {
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Deflate(decoder) => decoder.get_mut(),
        })
    }
}

impl Screened {
    pub fn new(
        source: Incoming,
        decoder: Option<Decoder>,
        messages: Option<Messages>,
        sought: Arc<Sought>,
        kept: Option<Range<u64>>,
    ) -> Self {
        Self {
            source,
            decoder,
            messages,
            scrubber: Scrubber::new(sought.clone()),
            sought,
            kept,
            unread: Bytes::new(),
            has_begun: false,
            has_ended: false,
            trailers: None,
        }
    }

    pub fn has_replaced(&self) -> bool {
        self.scrubber.has_replaced
    }

    /// Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> io::Result<Option<Frame<Bytes>>> {
        while !self.has_ended {
            if self.unread.is_empty() {
                self.receive().await?;
            }
            let clean = match (&mut self.decoder, &mut self.messages) {
                (None, None) => {
                    self.scrubber.push(&std::mem::take(&mut self.unread), self.has_ended)
                }
                (None, Some(messages)) if self.has_ended => messages.finish()?,
                (None, Some(messages)) => messages.push(&mut self.unread)?,
                (Some(_), _) if !self.has_begun => Vec::new(),
                (Some(decoder), _) if self.has_ended => {
                    self.scrubber.push(&decoder.finish()?, true)
                }
                (Some(decoder), _) => self.scrubber.push(&decoder.unpack(&mut self.unread)?, false),
            };
            let clean = self.cut(clean.into())?;
            if !clean.is_empty() {
                return Ok(Some(Frame::data(clean)));
            }
        }
        Ok(self.trailers.take().map(Frame::trailers))
    }

    /// Waits for more bytes, or for the end.
    async fn receive(&mut self) -> io::Result<()> {
        while self.unread.is_empty() && !self.has_ended {
            let frame = self.source.frame().await.transpose().map_err(io::Error::other)?;
            match frame.map(Frame::into_data) {
                Some(Ok(data)) => self.unread = data,
                Some(Err(other)) => self.trailers = other.into_trailers().ok(),
                None => self.has_ended = true,
            }
        }
        self.has_begun |= !self.unread.is_empty();
        if let Some(trailers) = self.trailers.as_mut().filter(|_| self.has_ended) {
            scrub_headers(trailers, &self.sought);
        }
        Ok(())
    }

    fn cut(&mut self, clean: Bytes) -> io::Result<Bytes> {
        let Some(kept) = &mut self.kept else { return Ok(clean) };
        if self.scrubber.has_replaced {
            // A placeholder has another length, and would shift all that follows it.
            return Err(io::Error::other("the range touches a secret, so ask for the whole"));
        }
        let length = clean.len() as u64;
        let part = clean.slice(kept.start.min(length) as usize..kept.end.min(length) as usize);
        *kept = kept.start.saturating_sub(length)..kept.end.saturating_sub(length);
        Ok(part)
    }
}
