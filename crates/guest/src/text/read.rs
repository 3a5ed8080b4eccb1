//! One page of a file.

use std::io::{self, BufRead};

use belljar_wire::text::{Content, Page, ReadQuery, Reading};
use belljar_wire::{Error, Result};

use super::encoding::{self, Opened};
use super::version;
use crate::files::{self, Access, Scope};

/// Counting the lines of a larger file would make each of its pages slow.
const LARGEST_COUNTED: u64 = 64 << 20;

/// An offset, the bytes there, and the type that they mean.
const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"\x89PNG\r\n\x1a\n", "image/png"),
    (0, b"\xff\xd8\xff", "image/jpeg"),
    (0, b"GIF87a", "image/gif"),
    (0, b"GIF89a", "image/gif"),
    (8, b"WEBP", "image/webp"),
    (8, b"WAVE", "audio/wav"),
    (0, b"%PDF-", "application/pdf"),
    (0, b"PK\x03\x04", "application/zip"),
    (0, b"\x1f\x8b", "application/gzip"),
    (257, b"ustar", "application/x-tar"),
    (0, b"\x7fELF", "application/x-elf"),
    (0, b"\0asm", "application/wasm"),
    (0, b"SQLite format 3\0", "application/vnd.sqlite3"),
];

pub fn read(query: &ReadQuery, scope: &Scope<'_>) -> Result<Reading> {
    let path = scope.resolve(&query.path, Access::Read)?;
    // First: a change in between then counts as one that was not seen.
    let version = query.wants_version.then(|| version::of(&path)).transpose()?;
    let (file, metadata) = files::open(&path)?;
    let content = encoding::open(file).and_then(|opened| match opened {
        Opened::Text(reader) => {
            page(reader, query, metadata.len() <= LARGEST_COUNTED).map(Content::Text)
        }
        Opened::Binary(start) => Ok(Content::Binary { media_type: media_type(&start).to_owned() }),
    });
    let content = content.map_err(|cause| Error::io("read", &path, cause))?;
    Ok(Reading { size: metadata.len(), version, content })
}

fn media_type(start: &[u8]) -> &'static str {
    let has = |offset: usize, bytes| start.get(offset..).is_some_and(|it| it.starts_with(bytes));
    let found = SIGNATURES.iter().find(|(offset, bytes, _)| has(*offset, bytes));
    found.map_or("application/octet-stream", |(.., media_type)| media_type)
}

fn page(reader: impl BufRead, query: &ReadQuery, counts_lines: bool) -> io::Result<Page> {
    let mut cursor = Cursor { reader, ended_lines: 0, is_mid_line: false };
    cursor.pass(|piece, ended| through_lines(piece, query.skipped_lines - ended))?;

    let mut to_skip = query.skipped_characters;
    cursor.pass(|piece, _| {
        let is_stop = |byte: &u8| match to_skip.checked_sub(1) {
            _ if byte & 0xc0 == 0x80 => false,
            Some(fewer) if *byte != b'\n' => {
                to_skip = fewer;
                false
            }
            _ => true,
        };
        piece.iter().position(is_stop).unwrap_or(piece.len())
    })?;

    let (mut text, last_line) =
        (String::new(), query.skipped_lines.saturating_add(query.most_lines));
    let mut room = query.most_bytes;
    cursor.pass(|piece, ended| {
        let lines = String::from_utf8_lossy(&piece[..through_lines(piece, last_line - ended)]);
        let fitting = lines.bytes().take_while(|byte| {
            room.checked_sub(width_in_json(*byte)).map(|left| room = left).is_some()
        });
        let length = lines.floor_char_boundary(fitting.count());
        text.push_str(&lines[..length]);
        length
    })?;

    let has_more = !cursor.reader.fill_buf()?.is_empty();
    if counts_lines {
        cursor.pass(|piece, _| piece.len())?;
    }
    let total = cursor.ended_lines + u64::from(cursor.is_mid_line);
    Ok(Page { text, has_more, total_lines: (counts_lines || !has_more).then_some(total) })
}

fn width_in_json(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    }
}

/// The length of the first `count` lines of `piece`, or of all of it.
fn through_lines(piece: &[u8], count: u64) -> usize {
    let Some(last) = count.checked_sub(1) else { return 0 };
    memchr::memchr_iter(b'\n', piece).nth(last as usize).map_or(piece.len(), |end| end + 1)
}

struct Cursor<R> {
    reader: R,
    ended_lines: u64,
    is_mid_line: bool,
}

impl<R: BufRead> Cursor<R> {
    /// Moves on for as long as `take`, given a piece and the count of ended lines, takes all of it.
    fn pass(&mut self, mut take: impl FnMut(&[u8], u64) -> usize) -> io::Result<()> {
        loop {
            let piece = self.reader.fill_buf()?;
            let taken = &piece[..take(piece, self.ended_lines)];
            self.ended_lines += memchr::memchr_iter(b'\n', taken).count() as u64;
            self.is_mid_line = taken.last().map_or(self.is_mid_line, |last| *last != b'\n');
            let (length, is_done) = (taken.len(), piece.is_empty() || taken.len() < piece.len());
            self.reader.consume(length);
            if is_done {
                return Ok(());
            }
        }
    }
}
