//! Git's forms for an object's name and for a binary file in a patch.

use std::io::{self, BufRead, BufReader, Read, Write};

use flate2::Compression;
use flate2::read::ZlibEncoder;
use sha1::{Digest, Sha1};

use super::Contents;

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// The most bytes on a line, whose first letter says how many it has.
const LINE: u64 = 52;

/// All zeros for a side that is missing.
pub(super) fn object_name(contents: Option<&Contents>) -> io::Result<String> {
    let Some(contents) = contents else { return Ok("0".repeat(40)) };
    let mut hash = Sha1::new_with_prefix(format!("blob {}\0", contents.version.size));
    let mut reader = BufReader::with_capacity(64 << 10, contents.reader()?);
    while let piece @ [_, ..] = reader.fill_buf()? {
        let length = piece.len();
        hash.update(piece);
        reader.consume(length);
    }
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// The whole of the new side, deflated, in base 85.
pub(super) fn write_literal(out: &mut impl Write, contents: Option<&Contents>) -> io::Result<()> {
    writeln!(out, "GIT binary patch\nliteral {}", contents.map_or(0, |it| it.version.size))?;
    let plain = contents.map_or_else(|| Ok(Box::new(io::empty()) as _), Contents::reader)?;
    let mut deflated = BufReader::new(ZlibEncoder::new(plain, Compression::fast()));
    let (mut bytes, mut line) = (Vec::new(), Vec::new());
    while let length @ 1.. = deflated.by_ref().take(LINE).read_to_end(&mut bytes)? {
        // The letters come after the ten digits.
        line.push(DIGITS[9 + length]);
        bytes.resize(length.next_multiple_of(4), 0);
        for word in bytes.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word)) {
            line.extend((0..5).rev().map(|place| DIGITS[(word / 85u32.pow(place) % 85) as usize]));
        }
        line.push(b'\n');
        out.write_all(&line)?;
        bytes.clear();
        line.clear();
    }
    writeln!(out)
}
