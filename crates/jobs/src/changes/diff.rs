//! The changes that a sandbox holds, as a list or as a patch.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use belljar_wire::{Error, ErrorCode, Result};

use super::Change;
use super::difference::{Comparison, Difference};
use super::patch::{Contents, Printer, Sides, Style, count_lines};
use super::scan::has_vanished;

/// What differed when [`Changes::diff`](super::Changes::diff) looked. Contents are read, blocking,
/// when a patch or its lines are asked for.
#[derive(Debug)]
pub struct Diff {
    comparisons: Vec<Comparison>,
    all: bool,
    withholds_private: bool,
}

type Row<'a> = (Change, Option<&'a Difference>);

impl Diff {
    pub(super) fn new(comparisons: Vec<Comparison>) -> Self {
        Self { comparisons, all: false, withholds_private: false }
    }

    /// Whether to show `.git` and ignored paths in full, rather than as summaries.
    pub fn all(self, all: bool) -> Self {
        Self { all, ..self }
    }

    /// The changes, in order of their paths.
    pub fn changes(&self) -> Vec<Change> {
        self.comparisons.iter().flat_map(|it| self.rows(it)).map(|(change, _)| change).collect()
    }

    /// As [`changes`](Self::changes), with the insertions and deletions of each text file.
    pub fn count_lines(&self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.visit(|mut change, read| {
            let counts = read.and_then(|(_, contents)| count_lines(&contents));
            (change.insertions, change.deletions) = counts.unzip();
            changes.push(change);
            Ok(())
        })?;
        Ok(changes)
    }

    /// Writes a patch that `git apply` accepts. What a patch cannot say follows it as comments.
    pub fn write_patch(&self, out: impl Write) -> Result<()> {
        self.write_as(Style::Exact, out)
    }

    pub fn write_as(&self, style: Style, out: impl Write) -> Result<()> {
        let mut printer = Printer::new(BufWriter::with_capacity(64 << 10, out), style);
        self.visit(|change, read| printer.change(&change, read))?;
        printer.finish().map_err(|cause| Error::os("write the patch", cause))
    }

    /// For the sandbox's own agent, who must not read through a diff what it cannot read inside.
    pub(crate) fn withholding(mut self, is_hidden: impl Fn(&Path) -> bool) -> Self {
        for Comparison { prefix, differences, .. } in &mut self.comparisons {
            for it in differences.iter_mut().filter(|it| it.summary.is_none()) {
                it.is_private |= it.is_conflict || is_hidden(&prefix.join(&it.path));
            }
        }
        Self { all: false, withholds_private: true, ..self }
    }

    pub(super) fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    fn rows<'a>(&self, comparison: &'a Comparison) -> Vec<Row<'a>> {
        comparison.describe(comparison.differences.iter(), |it| it.summary.filter(|_| !self.all))
    }

    /// Gives `act` each change and, unless it is a summary or cannot be read, its two sides.
    fn visit(
        &self,
        mut act: impl FnMut(Change, Option<(&Difference, [Option<Contents>; 2])>) -> io::Result<()>,
    ) -> Result<()> {
        for comparison in &self.comparisons {
            let failed = |path: &Path, cause| Error::io("show", comparison.host.join(path), cause);
            let sides = Sides::open(comparison);
            check_still_held(comparison)?;
            let mut sides = sides.map_err(|cause| failed("".as_ref(), cause))?;
            for (change, difference) in self.rows(comparison) {
                let path = change.path.clone();
                let shown = difference.filter(|it| !(self.withholds_private && it.is_private));
                let read = match shown.map(|it| Ok((it, sides.read(it)?))).transpose() {
                    Err(cause) if has_vanished(&cause) => None,
                    Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => None,
                    read => read.map_err(|cause| failed(&path, cause))?,
                };
                act(change, read).map_err(|cause| failed(&path, cause))?;
            }
            check_still_held(comparison)?;
        }
        Ok(())
    }
}

/// Otherwise a patch with parts missing could pass for a whole one.
fn check_still_held(comparison: &Comparison) -> Result<()> {
    if comparison.held[0].exists() {
        return Ok(());
    }
    let message = "the changes were applied, discarded or replaced while they were being shown";
    Err(Error::new(ErrorCode::Conflict, message).with_hint("ask for them again"))
}
