//! Text as people save it. A byte-order mark names the encoding. Without one a file is UTF-8, and
//! what is not reads as U+FFFD.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_8};

/// A file's form is judged from its first piece.
const PIECE: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct Form {
    pub encoding: &'static Encoding,
    pub mark_length: usize,
    /// A carriage return alone ends each line.
    pub has_bare_returns: bool,
}

impl Form {
    /// Nothing, for a binary file.
    pub fn of(start: &[u8]) -> Option<Self> {
        let start = &start[..start.len().min(PIECE)];
        let (encoding, mark_length) = Encoding::for_bom(start).unwrap_or((UTF_8, 0));
        let wide = (encoding != UTF_8).then(|| encoding.decode(start).0);
        let text = wide.as_ref().map_or(start, |text| text.as_bytes());
        let has = |byte, text: &[u8]| memchr::memchr(byte, text).is_some();
        // The piece could end between the two halves of the first CRLF.
        let judged = if start.len() == PIECE { &text[..text.len() - 1] } else { text };
        let has_bare_returns = !has(b'\n', text) && has(b'\r', judged);
        (!has(0, text)).then_some(Self { encoding, mark_length, has_bare_returns })
    }
}

pub enum Opened<R> {
    Text(TextReader<R>),
    /// Its first bytes.
    Binary(Vec<u8>),
}

/// Reads a file of any size as UTF-8, with no mark and with a line feed at the end of each line.
pub struct TextReader<R> {
    source: R,
    form: Form,
    decoder: Decoder,
    text: Vec<u8>,
    position: usize,
    is_exhausted: bool,
}

pub fn open<R: Read>(mut source: R) -> io::Result<Opened<R>> {
    let mut piece = Vec::new();
    let is_exhausted = read_piece(&mut source, &mut piece)?;
    let Some(form) = Form::of(&piece) else { return Ok(Opened::Binary(piece)) };
    let (decoder, text) = (UTF_8.new_decoder(), Vec::new());
    let mut reader = TextReader { source, form, decoder, text, position: 0, is_exhausted };
    reader.decode(&piece);
    Ok(Opened::Text(reader))
}

/// Says whether that was the last.
fn read_piece(source: &mut impl Read, piece: &mut Vec<u8>) -> io::Result<bool> {
    piece.reserve_exact(PIECE);
    Ok(source.take(PIECE as u64).read_to_end(piece)? < PIECE)
}

impl<R> TextReader<R> {
    /// All that is left, if it is in memory already.
    pub fn whole(&self) -> Option<&[u8]> {
        self.is_exhausted.then(|| &self.text[self.position..])
    }

    fn decode(&mut self, piece: &[u8]) {
        let room = self.decoder.max_utf8_buffer_length(piece.len());
        let mut text = String::with_capacity(room.unwrap_or_default());
        let _ = self.decoder.decode_to_string(piece, &mut text, self.is_exhausted);
        (self.text, self.position) = (text.into_bytes(), 0);
        if self.form.has_bare_returns {
            self.text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }
}

impl<R: Read> BufRead for TextReader<R> {
    /// Each piece is whole characters.
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.text.len() && !self.is_exhausted {
            let mut piece = Vec::new();
            self.is_exhausted = read_piece(&mut self.source, &mut piece)?;
            self.decode(&piece);
        }
        Ok(&self.text[self.position..])
    }

    fn consume(&mut self, count: usize) {
        self.position += count;
    }
}

impl<R: Read> Read for TextReader<R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(space)?;
        self.consume(count);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_of(bytes: &[u8]) -> String {
        let Ok(Opened::Text(reader)) = open(bytes) else { panic!("it was taken for binary") };
        io::read_to_string(reader).unwrap()
    }

    #[test]
    fn a_character_on_the_edge_of_a_piece_stays_whole() {
        for shift in 0..5 {
            let text = format!("{}😀é", "a".repeat(PIECE - shift));
            assert!(text_of(text.as_bytes()) == text);
            let text = format!("{}😀é", "a".repeat(PIECE / 2 - shift));
            let wide = format!("\u{feff}{text}");
            let wide: Vec<_> = wide.encode_utf16().flat_map(u16::to_be_bytes).collect();
            assert!(text_of(&wide) == text);
        }
    }

    #[test]
    fn stray_bytes_are_replaced_and_leave_utf8_alone() {
        assert_eq!(text_of(b"caf\xe9 \x80 caf\xc3\xa9\xe9"), "caf\u{fffd} \u{fffd} café\u{fffd}");
    }
}
