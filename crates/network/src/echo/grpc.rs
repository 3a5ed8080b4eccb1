//! The messages of a gRPC reply. Each states its length, and so do the fields in it, so what stands
//! in for a secret must be exactly as long.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;

use super::scrub::{Scrubber, Sought};

/// A byte of flags, and the length.
const PREFIX: usize = 5;
const IS_PACKED: u8 = 1;
/// A compressed message is held whole. This is four times what clients take by default.
const LONGEST_PACKED: usize = 16 << 20;

pub(super) struct Messages {
    scrubber: Scrubber,
    encoding: Vec<u8>,
    /// The current message's prefix, and as much of it as has come if it is compressed.
    held: Vec<u8>,
    left: usize,
}

impl Messages {
    /// Nothing, unless the headers announce such messages.
    pub fn of(headers: &HeaderMap, sought: &Arc<Sought>) -> Option<Self> {
        let kind = headers.get(CONTENT_TYPE)?.to_str().ok()?.split(['+', ';']).next()?;
        let encoding = headers.get("grpc-encoding").map(|name| name.as_bytes().to_vec());
        matches!(kind, "application/grpc" | "application/grpc-web").then(|| Self {
            scrubber: Scrubber::keeping_lengths(sought.clone()),
            encoding: encoding.unwrap_or_default(),
            held: Vec::new(),
            left: 0,
        })
    }

    /// Takes `bytes` up to the end of one message at most. Nothing of a whole message is held
    /// back, since the program may have to answer it before the next one comes.
    pub fn push(&mut self, bytes: &mut Bytes) -> io::Result<Vec<u8>> {
        let mut clean = Vec::new();
        if self.held.len() < PREFIX {
            self.held.extend(bytes.split_to(bytes.len().min(PREFIX - self.held.len())));
            if self.held.len() < PREFIX {
                return Ok(clean);
            }
            self.left = (&self.held[1..]).get_u32() as usize;
            match self.held[0] & IS_PACKED {
                0 => clean.extend(&self.held),
                _ if self.left > LONGEST_PACKED => return Err(too_long()),
                _ => {}
            }
        }
        let piece = bytes.split_to(bytes.len().min(self.left));
        self.left -= piece.len();
        if self.held[0] & IS_PACKED == 0 {
            clean.extend(self.scrubber.push(&piece, self.left == 0));
        } else {
            self.held.extend(piece);
            if self.left == 0 {
                let plain = self.unpack()?;
                clean.push(self.held[0] & !IS_PACKED);
                clean.extend((plain.len() as u32).to_be_bytes());
                clean.extend(self.scrubber.push(&plain, true));
            }
        }
        if self.left == 0 {
            self.held.clear();
        }
        Ok(clean)
    }

    /// A message that was cut short must not pass for none.
    pub fn finish(&self) -> io::Result<Vec<u8>> {
        if self.held.is_empty() { Ok(Vec::new()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn unpack(&self) -> io::Result<Vec<u8>> {
        let (packed, mut plain) = (&self.held[PREFIX..], Vec::new());
        let reader: Box<dyn Read> = match &self.encoding[..] {
            b"gzip" => Box::new(MultiGzDecoder::new(packed)),
            b"deflate" => Box::new(ZlibDecoder::new(packed)),
            _ => return Err(io::Error::other("a message is compressed in an unknown way")),
        };
        reader.take(LONGEST_PACKED as u64 + 1).read_to_end(&mut plain)?;
        if plain.len() > LONGEST_PACKED { Err(too_long()) } else { Ok(plain) }
    }
}

fn too_long() -> io::Error {
    io::Error::other("a compressed message is longer than 16 MiB")
}

#[cfg(test)]
mod tests {
    use hyper::header::HeaderValue;

    use super::*;

    #[test]
    fn a_message_keeps_its_length_however_it_is_cut_and_none_of_it_is_held_back() {
        let mut sought = Sought::default();
        sought.add_secret("s3cret-value", "[key]");
        let sought = Arc::new(sought);
        let kind = (CONTENT_TYPE, HeaderValue::from_static("application/grpc+proto"));
        let sent = b"\0\0\0\0\0\0\0\0\0\x10s3cret-value s3c";
        for size in 1..sent.len() {
            let mut messages =
                Messages::of(&HeaderMap::from_iter([kind.clone()]), &sought).unwrap();
            let mut clean = Vec::new();
            for mut piece in sent.chunks(size).map(Bytes::from_static) {
                while !piece.is_empty() {
                    clean.extend(messages.push(&mut piece).unwrap());
                }
            }
            assert_eq!(clean, b"\0\0\0\0\0\0\0\0\0\x10[key]xxxxxxx s3c");
            assert!(messages.finish().is_ok());
        }
    }
}
