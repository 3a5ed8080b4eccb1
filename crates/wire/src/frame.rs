//! A frame is one byte of kind, four bytes of little-endian length, and that many bytes.

use std::io;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorCode, Result};

/// The most raw bytes that a sender puts in one frame.
pub const CHUNK: usize = 256 << 10;
/// Room for a 16 MiB value, escaped as JSON.
const LARGEST_PAYLOAD: usize = 64 << 20;
pub(crate) const HEADER: usize = 5;
const SMALLEST_READ: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// JSON, whose type the call decides.
    Message = 0,
    /// An [`Error`] as JSON. It ends the call.
    Error = 1,
    /// Raw bytes of a file, stdin or stdout.
    Data = 2,
    /// Raw bytes of stderr.
    Stderr = 3,
    /// The end of a sequence of frames.
    End = 4,
}

const KINDS: [Kind; 5] = [Kind::Message, Kind::Error, Kind::Data, Kind::Stderr, Kind::End];

#[derive(Debug)]
pub struct Frame<'a> {
    pub kind: Kind,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn message<T: DeserializeOwned>(&self) -> Result<T> {
        self.expect(Kind::Message)?;
        parse(self.payload)
    }

    /// The next of a sequence of messages, or `None` at its end.
    pub fn item<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        if self.kind == Kind::End { Ok(None) } else { self.message().map(Some) }
    }

    /// The next of a sequence of data frames, or `None` at its end.
    pub fn data(&self) -> Result<Option<&'a [u8]>> {
        if self.kind == Kind::End {
            return Ok(None);
        }
        self.expect(Kind::Data).map(|()| Some(self.payload))
    }

    fn expect(&self, kind: Kind) -> Result<()> {
        if self.kind == kind {
            return Ok(());
        }
        Err(Error::protocol(format_args!("a {:?} frame in place of {kind:?}", self.kind)))
    }
}

fn parse<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    serde_json::from_slice(payload)
        .map_err(|cause| Error::protocol(format_args!("a malformed message: {cause}")))
}

pub fn header(kind: Kind, length: usize) -> [u8; HEADER] {
    let [a, b, c, d] = (length as u32).to_le_bytes();
    [kind as u8, a, b, c, d]
}

/// Appends `value` to `buffer` as one frame.
pub(crate) fn encode(buffer: &mut Vec<u8>, kind: Kind, value: &impl Serialize) -> Result<()> {
    let start = buffer.len();
    buffer.extend([0; HEADER]);
    let written = serde_json::to_writer(&mut *buffer, value);
    let length = buffer.len() - start - HEADER;
    let failure = match written {
        Err(cause) => Error::invalid(format!("cannot encode a message: {cause}")),
        Ok(()) if length > LARGEST_PAYLOAD => oversized(length, LARGEST_PAYLOAD),
        Ok(()) => {
            buffer[start..start + HEADER].copy_from_slice(&header(kind, length));
            return Ok(());
        }
    };
    buffer.truncate(start);
    Err(failure)
}

fn oversized(length: usize, largest: usize) -> Error {
    let message = format!("a message of {length} bytes is past the limit of {largest}");
    Error::new(ErrorCode::LimitExceeded, message)
}

/// The stream ended or broke in the middle of a call.
pub(crate) fn lost(cause: Option<io::Error>) -> Error {
    let cause = cause.map(|cause| format!(": {}", cause.kind())).unwrap_or_default();
    Error::new(ErrorCode::SandboxStopped, format!("the connection to the sandbox ended{cause}"))
}

/// Cuts a byte stream into frames. Its buffer grows with the bytes that really arrive, never with
/// the length that a header claims.
#[derive(Debug, Default)]
pub(crate) struct Decoder {
    buffer: Vec<u8>,
    unread: Range<usize>,
    last_read_filled: bool,
    /// A lower limit than the usual one, for JSON.
    pub largest_message: Option<usize>,
}

impl Decoder {
    /// Consumes the next frame if all of it has arrived.
    pub fn advance(&mut self) -> Result<Option<(Kind, Range<usize>)>> {
        let Some(&[kind, a, b, c, d]) = self.unread().first_chunk() else { return Ok(None) };
        let kind = *KINDS
            .get(usize::from(kind))
            .ok_or_else(|| Error::protocol(format_args!("a frame of unknown kind {kind}")))?;
        let length = u32::from_le_bytes([a, b, c, d]) as usize;
        let is_json = matches!(kind, Kind::Message | Kind::Error);
        let largest = self.largest_message.filter(|_| is_json).unwrap_or(LARGEST_PAYLOAD);
        if length > largest {
            return Err(oversized(length, largest));
        }
        let payload = self.unread.start + HEADER..self.unread.start + HEADER + length;
        if payload.end > self.unread.end {
            return Ok(None);
        }
        self.unread.start = payload.end;
        Ok(Some((kind, payload)))
    }

    /// The length of the data frame that has begun to arrive, if one has.
    pub fn awaited_data(&self) -> Option<usize> {
        let &[kind, a, b, c, d] = self.unread().first_chunk()?;
        (kind == Kind::Data as u8).then(|| u32::from_le_bytes([a, b, c, d]) as usize)
    }

    /// Drops the start of that frame: `buffered` bytes that have arrived, then `bypassed` ones that
    /// never will. What is left of it counts as a frame of its own.
    pub fn skip_data(&mut self, buffered: usize, bypassed: usize) {
        let Some(length) = self.awaited_data() else { return };
        self.unread.start += buffered;
        match length - buffered - bypassed {
            0 => self.unread.start += HEADER,
            left => {
                let place = &mut self.buffer[self.unread.start..][..HEADER];
                place.copy_from_slice(&header(Kind::Data, left));
            }
        }
    }

    /// The frame that [`advance`](Self::advance) found; an error frame becomes its error.
    pub fn frame(&self, (kind, payload): (Kind, Range<usize>)) -> Result<Frame<'_>> {
        let payload = &self.buffer[payload];
        if kind == Kind::Error { Err(parse(payload)?) } else { Ok(Frame { kind, payload }) }
    }

    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    /// Reads more bytes with `read`, and says how many came.
    pub fn fill(&mut self, read: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<usize> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        let is_busy = std::mem::take(&mut self.last_read_filled) && self.buffer.len() <= CHUNK;
        if is_busy || self.unread.end == self.buffer.len() {
            self.buffer.resize((self.buffer.len() * 2).max(SMALLEST_READ), 0);
        }
        let count = read(&mut self.buffer[self.unread.end..])?;
        self.unread.end += count;
        self.last_read_filled = self.unread.end == self.buffer.len();
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn decode(mut bytes: &[u8], step: usize) -> Result<Vec<(Kind, Vec<u8>)>> {
        let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
        while decoder.fill(|space| (&mut bytes).take(step as u64).read(space)).unwrap() > 0 {
            while let Some(found) = decoder.advance()? {
                let frame = decoder.frame(found)?;
                frames.push((frame.kind, frame.payload.to_vec()));
            }
        }
        Ok(frames)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn frames_survive_any_split(
            frames in vec((prop_oneof![Just(Kind::Data), Just(Kind::End)], vec(any::<u8>(), 0..5000)), 0..6),
            step in 1..6000usize,
        ) {
            let bytes: Vec<u8> = frames
                .iter()
                .flat_map(|(kind, payload)| [&header(*kind, payload.len())[..], payload].concat())
                .collect();
            prop_assert_eq!(decode(&bytes, step).unwrap(), frames);
        }

        #[test]
        fn noise_never_yields_more_than_was_sent(bytes in vec(0..6u8, 0..200), step in 1..50usize) {
            if let Ok(frames) = decode(&bytes, step) {
                let consumed: usize = frames.iter().map(|(_, payload)| HEADER + payload.len()).sum();
                prop_assert!(consumed <= bytes.len());
            }
        }
    }

    #[test]
    fn an_oversized_frame_is_refused_from_its_header() {
        let error = decode(&header(Kind::Data, LARGEST_PAYLOAD + 1), 5).unwrap_err();
        assert_eq!(error.code(), ErrorCode::LimitExceeded);
    }

    #[test]
    fn an_error_frame_becomes_its_error() {
        let (mut bytes, error) = (Vec::new(), Error::invalid("no").with_hint("yes"));
        encode(&mut bytes, Kind::Error, &error).unwrap();
        assert_eq!(decode(&bytes, 3).unwrap_err(), error);
    }
}
