//! Text that comes from users' files and from sandboxes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use belljar_wire::{Error, ErrorCode, Result};

const LARGEST_SETTINGS_FILE: u64 = 1 << 20;

/// Reads a small file of settings, whatever its byte-order mark and line ends.
pub fn read_settings(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_SETTINGS_FILE + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::io("read", path, cause))?;
    if bytes.len() as u64 > LARGEST_SETTINGS_FILE {
        let message = format!("{} is larger than 1 MiB", path.display());
        return Err(Error::new(ErrorCode::LimitExceeded, message));
    }
    let text = decode(&bytes)
        .map_err(|line| Error::invalid(format!("{}:{line}: this is not UTF-8", path.display())))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The text, or the number of the first line that is none.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, ..) => Err(text.split('\n').take_while(|it| !it.contains('\u{fffd}')).count() + 1),
    }
}

/// Makes untrusted text safe for one line of a terminal.
pub fn printable(text: &str) -> String {
    let is_unsafe = |symbol: char| {
        symbol.is_control() || matches!(symbol, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut safe = String::with_capacity(text.len());
    for symbol in text.chars() {
        if is_unsafe(symbol) { safe.extend(symbol.escape_default()) } else { safe.push(symbol) }
    }
    safe
}

/// Escapes the characters that JSON allows in a string, but at which Python and Node end a line.
pub fn escape_line_ends(json: String) -> String {
    let ends = [('\u{85}', "\\u0085"), ('\u{2028}', "\\u2028"), ('\u{2029}', "\\u2029")];
    ends.into_iter().fold(json, |json, (end, escaped)| match json.contains(end) {
        true => json.replace(end, escaped),
        false => json,
    })
}

/// How many bytes at the end of `bytes` begin a character without finishing it.
pub fn unfinished_length(bytes: &[u8]) -> usize {
    let is_unfinished = |length: &usize| {
        str::from_utf8(&bytes[bytes.len() - length..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_unfinished).unwrap_or(0)
}

/// Turns a stream of bytes into text without splitting a character between two pieces.
#[derive(Debug, Default)]
pub struct Utf8Decoder {
    unfinished: Vec<u8>,
}

impl Utf8Decoder {
    /// Invalid bytes are replaced.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let mut whole = std::mem::take(&mut self.unfinished);
        whole.extend(bytes);
        self.unfinished = whole.split_off(whole.len() - unfinished_length(&whole));
        String::from_utf8_lossy(&whole).into_owned()
    }

    /// How many bytes are held back for the rest of their character.
    pub fn held(&self) -> usize {
        self.unfinished.len()
    }

    /// What is left at the end of the stream.
    pub fn finish(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_comes_in_two_pieces_stays_whole() {
        let mut decoder = Utf8Decoder::default();
        assert_eq!(decoder.push(b"a\xf0\x9f"), "a");
        assert_eq!(decoder.push(b"\x98\x80\xff\xe2"), "😀\u{fffd}");
        assert_eq!(decoder.finish(), "\u{fffd}");
    }

    #[test]
    fn terminal_escapes_are_shown_not_obeyed() {
        assert_eq!(printable("é\x1b[2J\n"), "é\\u{1b}[2J\\n");
    }
}
