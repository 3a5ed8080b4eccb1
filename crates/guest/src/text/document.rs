//! A text file in memory. Changes are made to its plain text, and reach only the bytes under them.

use std::borrow::Cow;
use std::ops::Range;
use std::time::{Duration, Instant};

use belljar_wire::{Error, Result};
use encoding_rs::{UTF_8, UTF_16BE};
use similar::{Algorithm, DiffTag};

use super::encoding::Form;

/// After this, the lines that an edit keeps are found less exactly.
const LONGEST_DIFF: Duration = Duration::from_millis(500);

const STRAY: char = char::REPLACEMENT_CHARACTER;

pub struct Document<'a> {
    bytes: &'a [u8],
    form: Form,
    /// With no mark, and `\n` for every line end.
    text: Cow<'a, str>,
    /// Some of the text's U+FFFD stand for bytes that are not UTF-8.
    has_stray_bytes: bool,
}

/// Puts `text` in the place of a range of the plain text.
pub struct Splice<'a> {
    pub range: Range<usize>,
    pub text: &'a str,
}

/// A character of the plain text, and how many bytes of the file it stands for.
type Unit = (char, usize);

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let form = Form::of(bytes).ok_or_else(|| Error::invalid("it is a binary file"))?;
        let body = &bytes[form.mark_length..];
        let as_utf8 = str::from_utf8(body);
        let text = match as_utf8 {
            Ok(text) if form.encoding == UTF_8 && !text.contains('\r') => Cow::Borrowed(text),
            _ => units(body, form).map(|(character, _)| character).collect(),
        };
        let has_stray_bytes = form.encoding == UTF_8 && as_utf8.is_err();
        Ok(Self { bytes, form, text, has_stray_bytes })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file after `splices`, which are in order and do not overlap.
    pub fn spliced<'s>(&self, splices: impl IntoIterator<Item = Splice<'s>>) -> Result<Vec<u8>> {
        let mut units = units(&self.bytes[self.form.mark_length..], self.form);
        let mut result = Vec::with_capacity(self.bytes.len());
        let (mut in_text, mut in_file, mut copied) = (0, self.form.mark_length, 0);
        // A new line ends as the one that it replaces did, or else as the one before it does.
        let mut line_end = self.line_end(self.units().find(|unit| unit.0 == '\n'));
        let mut advance =
            |to: usize, line_end: &mut &'static str, passed: &mut dyn FnMut(&'static str)| {
                if let Cow::Borrowed(_) = self.text {
                    return self.form.mark_length + to;
                }
                while in_text < to
                    && let Some(unit) = units.next()
                {
                    (in_text, in_file) = (in_text + unit.0.len_utf8(), in_file + unit.1);
                    if unit.0 == '\n' {
                        *line_end = self.line_end(Some(unit));
                        passed(line_end);
                    }
                }
                in_file
            };
        let mut replace = |Splice { range, text }| {
            let start = advance(range.start, &mut line_end, &mut |_| {});
            result.extend(&self.bytes[copied..start]);
            let mut replaced_ends = Vec::new();
            copied = advance(range.end, &mut line_end, &mut |end| replaced_ends.push(end));
            for (index, line) in text.split('\n').enumerate() {
                if let Some(before) = index.checked_sub(1) {
                    self.encode(replaced_ends.get(before).unwrap_or(&line_end), &mut result);
                }
                self.encode(line, &mut result);
            }
        };
        for splice in splices {
            self.around_stray_bytes(splice)?.into_iter().for_each(&mut replace);
        }
        result.extend(&self.bytes[copied..]);
        Ok(result)
    }

    /// A U+FFFD that new text repeats means the bytes that it was read from, so they are left be.
    fn around_stray_bytes<'s>(&self, splice: Splice<'s>) -> Result<Vec<Splice<'s>>> {
        if !self.has_stray_bytes || !splice.text.contains(STRAY) {
            return Ok(vec![splice]);
        }
        let old: Vec<_> = self.text[splice.range.clone()].split(STRAY).collect();
        let new: Vec<_> = splice.text.split(STRAY).collect();
        // Among several, each is known by a neighbour that stays.
        let stays = |(old, new): (&[&str], &[&str])| {
            old[0].chars().next_back() == new[0].chars().next_back()
                || old[1].chars().next() == new[1].chars().next()
        };
        if old.len() != new.len() || old.len() > 2 && !old.windows(2).zip(new.windows(2)).all(stays)
        {
            let message = format!(
                "{STRAY} stands for bytes that are not UTF-8, and cannot be moved or added"
            );
            return Err(
                Error::invalid(message).with_hint("change the text on each side of it separately")
            );
        }
        let mut next = splice.range.start;
        let part = |(old, text): (&str, _)| {
            let range = next..next + old.len();
            next = range.end + STRAY.len_utf8();
            Splice { range, text }
        };
        Ok(old.into_iter().zip(new).map(part).collect())
    }

    fn units(&self) -> impl Iterator<Item = Unit> {
        units(&self.bytes[self.form.mark_length..], self.form)
    }

    fn line_end(&self, unit: Option<Unit>) -> &'static str {
        let width = if self.form.encoding == UTF_8 { 1 } else { 2 };
        match unit {
            _ if self.form.has_bare_returns => "\r",
            Some((_, length)) if length > width => "\r\n",
            _ => "\n",
        }
    }

    fn encode(&self, text: &str, bytes: &mut Vec<u8>) {
        if self.form.encoding != UTF_8 {
            let is_big = self.form.encoding == UTF_16BE;
            let order = if is_big { u16::to_be_bytes } else { u16::to_le_bytes };
            bytes.extend(text.encode_utf16().flat_map(order));
        } else {
            bytes.extend(text.as_bytes());
        }
    }
}

fn units(body: &[u8], form: Form) -> impl Iterator<Item = Unit> {
    let characters: Box<dyn Iterator<Item = Unit>> = if form.encoding == UTF_8 {
        Box::new(body.utf8_chunks().flat_map(|chunk| {
            let stray = Some((STRAY, chunk.invalid().len())).filter(|(_, length)| *length > 0);
            chunk.valid().chars().map(|character| (character, character.len_utf8())).chain(stray)
        }))
    } else {
        let order = if form.encoding == UTF_16BE { u16::from_be_bytes } else { u16::from_le_bytes };
        let decoded = char::decode_utf16(body.as_chunks().0.iter().map(move |pair| order(*pair)));
        let decoded = decoded.map(|unit| unit.unwrap_or(STRAY));
        Box::new(decoded.map(|character| (character, 2 * character.len_utf16())))
    };
    let mut characters = characters.peekable();
    std::iter::from_fn(move || match characters.next()? {
        ('\r', length) if form.has_bare_returns => Some(('\n', length)),
        ('\r', length) if characters.next_if(|next| next.0 == '\n').is_some() => {
            Some(('\n', 2 * length))
        }
        unit => Some(unit),
    })
}

/// The parts of `old` that must change to make `new`.
pub fn differences<'a>(old: &str, new: &'a str) -> Vec<Splice<'a>> {
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    let deadline = Some(Instant::now() + LONGEST_DIFF);
    let steps =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline);
    let length = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
    let (mut splices, mut in_old, mut in_new) = (Vec::new(), 0, 0);
    for step in steps {
        let old_part = &old[in_old..][..length(&old_lines[step.old_range()])];
        let new_part = &new[in_new..][..length(&new_lines[step.new_range()])];
        if step.tag() != DiffTag::Equal {
            splices.push(narrowed(in_old, old_part, new_part));
        }
        (in_old, in_new) = (in_old + old_part.len(), in_new + new_part.len());
    }
    splices
}

/// Replaces `old`, which is at `start`, but for the ends that it shares with `new`.
pub fn narrowed<'a>(start: usize, old: &str, new: &'a str) -> Splice<'a> {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(ours, theirs)| ours == theirs).map(|(it, _)| it.len_utf8()).sum()
    }
    let head = shared(old.chars().zip(new.chars()));
    let tail = shared(old[head..].chars().rev().zip(new[head..].chars().rev()));
    Splice { range: start + head..start + old.len() - tail, text: &new[head..new.len() - tail] }
}
