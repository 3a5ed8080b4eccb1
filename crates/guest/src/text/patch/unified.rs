//! Parses unified diffs, with Git's headers. Models miscount lines, so a hunk's counts only settle
//! what would otherwise be unclear.

use belljar_wire::{Error, OsText, Result};

use super::{Destination, FilePatch, Hunk, Side, malformed, names};

/// The numbers in a hunk's header.
pub struct Range {
    /// The index of its first line.
    pub start: usize,
    old_count: usize,
    new_count: usize,
}

impl Range {
    pub fn parse(header: &str) -> Option<Self> {
        let mut words = header.strip_prefix("@@")?.split_whitespace();
        let mut pair = |sign| -> Option<(usize, usize)> {
            let pair = words.next()?.strip_prefix(sign)?;
            let (start, count) = pair.split_once(',').unwrap_or((pair, "1"));
            Some((start.parse().ok()?, count.parse().ok()?))
        };
        let ((start, old_count), (_, new_count)) = (pair('-')?, pair('+')?);
        // With no old lines, the number is that of the line before.
        let start = if old_count == 0 { start } else { start.saturating_sub(1) };
        Some(Self { start, old_count, new_count })
    }
}

pub fn opens(line: &str) -> bool {
    line.starts_with("diff --git ") || line.starts_with("--- ")
}

pub fn parse<'a>(lines: &[&'a str]) -> Result<Vec<FilePatch<'a>>> {
    let mut parser = Parser { lines, index: 0 };
    let mut patches = Vec::new();
    while let Some(line) = parser.peek() {
        if line.starts_with("diff --git ") || parser.is_at_names() {
            patches.push(parser.file()?);
        } else if line.starts_with("@@") {
            return Err(parser.malformed("has no `--- PATH` and `+++ PATH` before it"));
        } else if line.starts_with("Binary files ") {
            return Err(parser.malformed("is about a binary file, which cannot be patched"));
        } else {
            parser.index += 1;
        }
    }
    Ok(patches)
}

struct Parser<'p, 'a> {
    lines: &'p [&'a str],
    index: usize,
}

impl<'a> Parser<'_, 'a> {
    fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.index).copied()
    }

    fn malformed(&self, problem: &str) -> Error {
        let index = self.index.min(self.lines.len() - 1);
        malformed(index, self.lines[index], problem)
    }

    fn is_at_names(&self) -> bool {
        matches!(self.lines[self.index..], [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "))
    }

    /// A hunk that turns `-- a` into `++ b` looks like two names. `left` counts its unread lines.
    fn is_at_next_file(&self, left: (usize, usize)) -> bool {
        let has_hunk = self.lines.get(self.index + 2).is_some_and(|line| line.starts_with("@@"));
        self.is_at_names() && (left.0 == 0 || left.1 == 0 || has_hunk && left != (1, 1))
    }

    fn file(&mut self) -> Result<FilePatch<'a>> {
        let mut patch = FilePatch::default();
        let is_git = self.git_headers(&mut patch)?;
        if self.is_at_names() {
            // Git's headers for a move or a copy have said it all, and without prefixes.
            if patch.sources.is_empty()
                || matches!(patch.destination, Destination::InPlace | Destination::Deleted)
            {
                let [old, new] = [0, 1].map(|side| &self.lines[self.index + side][4..]);
                (patch.sources, patch.destination) =
                    names::interpret(old, new).ok_or_else(|| self.malformed("names no file"))?;
            }
            self.index += 2;
            while self.peek().is_some_and(|line| line.starts_with("@@")) {
                patch.hunks.push(self.hunk()?);
            }
            if patch.hunks.is_empty()
                && !is_git
                && !matches!(patch.destination, Destination::Deleted)
            {
                return Err(self.malformed("is not followed by a hunk that starts with @@"));
            }
        }
        Ok(patch)
    }

    fn git_headers(&mut self, patch: &mut FilePatch<'a>) -> Result<bool> {
        let Some(both) = self.peek().and_then(|line| line.strip_prefix("diff --git ")) else {
            return Ok(false);
        };
        let name = names::from_git_header(both);
        patch.sources = vec![name.clone()];
        self.index += 1;
        while let Some(line) = self.peek() {
            let (key, value) = match line.split_once(" from ").or_else(|| line.split_once(" to ")) {
                Some(pair) if matches!(pair.0, "rename" | "copy") => {
                    (&line[..line.len() - pair.1.len() - 1], pair.1)
                }
                _ => line.rsplit_once(' ').unwrap_or((line, "")),
            };
            let mode = || match u32::from_str_radix(value.trim(), 8) {
                Ok(mode) if mode >> 12 == 0o10 => Ok(Some(mode)),
                _ => Err(self.malformed("is about a link or a submodule, which cannot be patched")),
            };
            let path = || OsText::from(&names::unquote(value));
            match key {
                "rename from" | "copy from" => patch.sources = vec![path()],
                "rename to" => patch.destination = Destination::Moved(path()),
                "copy to" => patch.destination = Destination::New(path()),
                "deleted file mode" => patch.destination = Destination::Deleted,
                "new mode" => patch.mode = mode()?,
                "new file mode" => {
                    (patch.sources, patch.destination) =
                        (Vec::new(), Destination::New(name.clone()));
                    patch.mode = mode()?;
                }
                "old mode" | "similarity index" | "dissimilarity index" => {}
                _ if line.starts_with("index ") => {}
                "GIT binary" => {
                    return Err(self.malformed("is about a binary file, which cannot be patched"));
                }
                _ => break,
            }
            self.index += 1;
        }
        Ok(true)
    }

    fn hunk(&mut self) -> Result<Hunk<'a>> {
        let range = self.peek().and_then(Range::parse);
        let mut hunk = Hunk { stated_start: range.as_ref().map(|it| it.start), ..Hunk::default() };
        let mut left = range.map_or((0, 0), |range| (range.old_count, range.new_count));
        // Empty lines at the end only set the hunk apart.
        let mut length = 0;
        self.index += 1;
        while let Some(line) = self.peek() {
            let is_signature = line == "-- " && left == (0, 0) && hunk.stated_start.is_some();
            if is_signature || self.is_at_next_file(left) {
                break;
            }
            if line.starts_with('\\') {
                let is_old_only = hunk.lines.last().is_some_and(|(side, _)| *side == Side::Old);
                (hunk.final_newline, hunk.is_at_end) = (Some(is_old_only), true);
            } else if let Some((side, text)) = Side::split(line) {
                hunk.lines.push((side, text));
                let is_padding = line.is_empty() || left == (0, 0) && line.trim().is_empty();
                length = if is_padding { length } else { hunk.lines.len() };
                left.0 = left.0.saturating_sub(usize::from(side != Side::New));
                left.1 = left.1.saturating_sub(usize::from(side != Side::Old));
            } else {
                self.check_end()?;
                break;
            }
            self.index += 1;
        }
        hunk.lines.truncate(length);
        Ok(hunk)
    }

    /// Changed lines after a line that belongs to no hunk would be lost without a word.
    fn check_end(&self) -> Result<()> {
        let is_header =
            |line: &str| ["@@", "diff ", "--- ", "```"].iter().any(|it| line.starts_with(it));
        let mut rest = self.lines[self.index..].iter().take_while(|line| !is_header(line));
        match rest.any(|line| line.starts_with(['+', '-'])) {
            true => Err(self.malformed("is within a hunk, so it must start with a space, - or +")),
            false => Ok(()),
        }
    }
}
