//! Applies hunks to a file's bytes.

use std::ops::Range;

use belljar_wire::{Error, ErrorCode, Result};

use super::locate::Locator;
use super::{Hunk, Side};
use crate::text::document::{Document, Splice, narrowed};

/// Lines of the file, and the text to put in their place.
type Replacement = (Range<usize>, String);

pub fn new_file(hunks: &[Hunk<'_>]) -> String {
    let lines = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|(side, _)| *side != Side::Old);
    let mut text: String = lines.flat_map(|(_, line)| [line, "\n"]).collect();
    if final_newline(hunks) == Some(false) {
        text.pop();
    }
    text
}

pub fn apply(bytes: &[u8], hunks: &[Hunk<'_>]) -> Result<Vec<u8>> {
    // Meanwhile the last line has an end, like any other.
    let document = Document::new(bytes)?;
    let is_unended = !document.text().is_empty() && !document.text().ends_with('\n');
    let patched = if is_unended {
        let end = document.text().len();
        let ended = document.spliced([Splice { range: end..end, text: "\n" }])?;
        apply_to_whole_lines(&Document::new(&ended)?, hunks)?
    } else {
        apply_to_whole_lines(&document, hunks)?
    };
    if final_newline(hunks).unwrap_or(!is_unended) {
        return Ok(patched);
    }
    let document = Document::new(&patched)?;
    let (text, end) = (document.text(), document.text().len());
    document
        .spliced([Splice { range: text.strip_suffix('\n').map_or(end, str::len)..end, text: "" }])
}

fn final_newline(hunks: &[Hunk<'_>]) -> Option<bool> {
    hunks.iter().rev().find_map(|hunk| hunk.final_newline)
}

fn apply_to_whole_lines(document: &Document<'_>, hunks: &[Hunk<'_>]) -> Result<Vec<u8>> {
    let text = document.text();
    let lines: Vec<_> = text.split_terminator('\n').collect();
    let (mut locator, mut replacements) = (Locator::new(text, &lines), Vec::new());
    for (number, hunk) in (1..).zip(hunks) {
        let old = hunk.lines.iter().filter(|(side, _)| *side != Side::New);
        let old: Vec<_> = old.map(|(_, line)| plain(line)).collect();
        let start = locator
            .place(hunk, &old)
            .map_err(|error| error.context(format_args!("hunk {number}")))?;
        replacements.extend(replacements_of(hunk, start));
    }
    replacements.sort_by_key(|(range, _)| (range.start, range.end));
    if let Some(pair) = replacements.windows(2).find(|pair| pair[0].0.end > pair[1].0.start) {
        let message = format!("two hunks change line {}", pair[1].0.start + 1);
        return Err(Error::new(ErrorCode::Conflict, message));
    }
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
    let starts: Vec<_> = [0].into_iter().chain(ends).collect();
    document.spliced(replacements.iter().map(|(range, new)| {
        narrowed(starts[range.start], &text[starts[range.start]..starts[range.end]], new)
    }))
}

fn replacements_of<'a>(
    hunk: &'a Hunk<'_>,
    mut line: usize,
) -> impl Iterator<Item = Replacement> + 'a {
    let runs = hunk.lines.chunk_by(|one, next| (one.0 == Side::Both) == (next.0 == Side::Both));
    runs.filter_map(move |run| {
        let start = line;
        line += run.iter().filter(|(side, _)| *side != Side::New).count();
        let new = run.iter().filter(|(side, _)| *side == Side::New);
        let new = new.flat_map(|(_, text)| [plain(text), "\n"]);
        (run[0].0 != Side::Both).then(|| (start..line, new.collect()))
    })
}

/// A diff of a file shows its mark and its carriage returns.
fn plain(line: &str) -> &str {
    let line = line.strip_prefix('\u{feff}').unwrap_or(line);
    line.strip_suffix('\r').unwrap_or(line)
}
