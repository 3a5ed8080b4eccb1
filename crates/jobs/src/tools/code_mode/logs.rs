//! Keeps the start of a program's logs, and counts the rest.

use belljar_base::units::Size;

use super::ProgramEvent;
use super::options::Observer;

pub(super) struct Logs<'a> {
    observer: Option<&'a Observer>,
    limit: usize,
    kept: Vec<String>,
    kept_bytes: usize,
    /// How many logs were cut short or left out.
    cut: u64,
    /// The last line that was printed past the console, while it has no end.
    printed: Vec<u8>,
}

impl<'a> Logs<'a> {
    pub fn new(limit: usize, observer: Option<&'a Observer>) -> Self {
        Self { observer, limit, kept: Vec::new(), kept_bytes: 0, cut: 0, printed: Vec::new() }
    }

    pub fn push(&mut self, mut text: String) {
        let room = if self.cut > 0 { 0 } else { self.limit - self.kept_bytes };
        // Each costs a newline too, so that empty ones count.
        if text.len() >= room {
            self.cut += 1;
            text.truncate(text.floor_char_boundary(room.saturating_sub(1)));
            if text.is_empty() {
                return;
            }
        }
        self.kept_bytes += text.len() + 1;
        self.keep(text);
    }

    /// Makes a log of each line of raw output.
    pub fn print(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = piece.strip_suffix(b"\n");
            let room = self.limit - self.printed.len();
            self.printed.extend(text.unwrap_or(piece).iter().take(room));
            if text.is_some() {
                self.end_printed_line();
            }
        }
    }

    pub fn finish(mut self) -> Vec<String> {
        if !self.printed.is_empty() {
            self.end_printed_line();
        }
        if self.cut > 0 {
            let limit = Size(self.limit as u64);
            self.keep(format!("[logs cut at {limit}: {} shortened or left out]", self.cut));
        }
        self.kept
    }

    fn end_printed_line(&mut self) {
        let line = std::mem::take(&mut self.printed);
        self.push(String::from_utf8_lossy(&line).into_owned());
    }

    fn keep(&mut self, text: String) {
        self.observer.inspect(|observer| observer(ProgramEvent::Log { text: &text }));
        self.kept.push(text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cut_falls_between_characters_and_the_rest_is_counted() {
        let mut logs = Logs::new(8, None);
        ["ab", "c😀😀", "", "d"].into_iter().for_each(|text| logs.push(text.to_owned()));
        assert_eq!(logs.finish(), ["ab", "c", "[logs cut at 8: 3 shortened or left out]"]);
    }

    #[test]
    fn printed_bytes_become_lines_however_they_arrive() {
        let mut logs = Logs::new(100, None);
        [&b"a\xc3"[..], b"\xa9\n\nb"].into_iter().for_each(|bytes| logs.print(bytes));
        assert_eq!(logs.finish(), ["aé", "", "b"]);
    }
}
