//! Finds the place of each hunk in a file.

use std::cell::OnceCell;
use std::collections::HashMap;

use belljar_wire::{Error, ErrorCode, Result};

use super::Hunk;
use crate::text::mismatch;

/// From the strictest to the loosest.
const COMPARISONS: [fn(&str, &str) -> bool; 2] =
    [|ours, theirs| ours == theirs, |ours, theirs| ours.trim_end() == theirs.trim_end()];

pub struct Locator<'a> {
    text: &'a str,
    lines: &'a [&'a str],
    /// Where each line is, whatever its indentation. A hunk that is where it says needs none.
    index: OnceCell<HashMap<&'a str, Vec<usize>>>,
    /// The end of the hunk before.
    cursor: usize,
    /// How far the hunk before was from where it said.
    drift: isize,
}

impl<'a> Locator<'a> {
    pub fn new(text: &'a str, lines: &'a [&'a str]) -> Self {
        Self { text, lines, index: OnceCell::new(), cursor: 0, drift: 0 }
    }

    /// The index of the first of `old`, the lines that `hunk` expects.
    pub fn place(&mut self, hunk: &Hunk<'_>, old: &[&str]) -> Result<usize> {
        let anchored = self.follow_anchors(&hunk.anchors)?;
        let expected = hunk.stated_start.map(|start| start.saturating_add_signed(self.drift));
        let start = if old.is_empty() {
            let after_anchor = anchored.filter(|_| !hunk.is_at_end).map(|line| line + 1);
            expected.or(after_anchor).unwrap_or(usize::MAX).min(self.lines.len())
        } else {
            let search = |same| self.search(hunk, old, expected, anchored, same).transpose();
            COMPARISONS.into_iter().find_map(search).unwrap_or_else(|| {
                let error = Error::new(ErrorCode::Conflict, "its lines were not found");
                Err(error.with_hint(mismatch::closest(self.text, old)))
            })?
        };
        self.cursor = start + old.len();
        self.drift = hunk.stated_start.map_or(0, |stated| start.wrapping_sub(stated) as isize);
        Ok(start)
    }

    fn search(
        &self,
        hunk: &Hunk<'_>,
        old: &[&str],
        expected: Option<usize>,
        anchored: Option<usize>,
        same: fn(&str, &str) -> bool,
    ) -> Result<Option<usize>> {
        let fits = |start: &usize| {
            let there = self.lines.get(*start..).and_then(|rest| rest.get(..old.len()));
            there
                .is_some_and(|there| there.iter().zip(old).all(|(ours, theirs)| same(ours, theirs)))
        };
        if hunk.is_at_end {
            return Ok(self.lines.len().checked_sub(old.len()).filter(fits));
        }
        if let Some(expected) = expected.filter(fits) {
            return Ok(Some(expected));
        }
        // The hunk can only be where its rarest line is.
        let occurrences = old.iter().map(|line| self.occurrences(line)).enumerate();
        let (offset, rarest) = occurrences.min_by_key(|(_, it)| it.len()).unwrap_or_default();
        let from = expected.or(anchored).unwrap_or(self.cursor);
        let (before, after) =
            rarest.split_at(rarest.partition_point(|it| *it < from.saturating_add(offset)));
        let start = |line: &usize| line.checked_sub(offset).filter(fits);
        let found: Vec<_> = if anchored.is_some() {
            after.iter().find_map(start).into_iter().collect()
        } else if expected.is_some() {
            let near = [before.iter().rev().find_map(start), after.iter().find_map(start)];
            let least = near.iter().flatten().map(|it| it.abs_diff(from)).min();
            near.into_iter().flatten().filter(|it| Some(it.abs_diff(from)) == least).collect()
        } else {
            let all = |lines: &[usize]| lines.iter().filter_map(start).take(20).collect::<Vec<_>>();
            Some(all(after)).filter(|found| !found.is_empty()).unwrap_or_else(|| all(before))
        };
        if found.len() > 1 {
            let places = mismatch::places(found.iter().map(|start| start + 1));
            return Err(Error::new(
                ErrorCode::Conflict,
                format!("it is ambiguous: it matches at {places}"),
            )
            .with_hint("include more of the lines around it"));
        }
        Ok(found.first().copied())
    }

    /// The line of the last anchor.
    fn follow_anchors(&self, anchors: &[&str]) -> Result<Option<usize>> {
        let mut found = None;
        for anchor in anchors {
            let from = found.map_or(self.cursor, |line| line + 1);
            let whole = self.occurrences(anchor);
            let holds = |line: &usize| self.lines[*line].contains(anchor);
            let later = whole.get(whole.partition_point(|line| *line < from));
            // Two hunks in one function have the same anchor.
            let line = later.or(whole.last()).copied();
            let line = line.or_else(|| (from..self.lines.len()).chain((0..from).rev()).find(holds));
            found = Some(line.ok_or_else(|| {
                let message =
                    format!("the line after its @@, {}, was not found", mismatch::quote(anchor));
                Error::new(ErrorCode::Conflict, message)
            })?);
        }
        Ok(found)
    }

    fn occurrences(&self, line: &str) -> &[usize] {
        let index = self.index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (position, line) in self.lines.iter().enumerate() {
                index.entry(line.trim()).or_default().push(position);
            }
            index
        });
        index.get(line.trim()).map_or(&[], Vec::as_slice)
    }
}
