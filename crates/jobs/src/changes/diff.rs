//! The changes that a sandbox holds, as a list or as a patch.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use belljar_wire::{Error, ErrorCode, Result};

use super::Change;
use super::difference::{Comparison, Difference};
use super::digest::digest;
use super::patch::{Contents, Printer, Sides, Style, count_lines, renames};
use super::reading::Reading;
use super::scan::is_out_of_reach;
use super::scratch::Scratch;
use super::select::Named;

/// What differed when [`Changes::diff`](super::Changes::diff) looked. Contents are read, blocking,
/// when a patch or its lines are asked for.
#[derive(Debug)]
pub struct Diff {
    comparisons: Vec<Comparison>,
    all: bool,
    withholds_private: bool,
    reading_file: Option<PathBuf>,
    only: Option<Named>,
    /// It holds a layer of a comparison.
    scratch: Option<Scratch>,
}

/// One of the two versions of a changed file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// Before the change.
    Old,
    /// After it.
    New,
}

pub(super) struct Row<'a> {
    pub change: Change,
    /// A summary has none.
    pub difference: Option<&'a Difference>,
    /// The deletion that it is renamed from.
    pub source: Option<&'a Difference>,
}

impl Diff {
    pub(super) fn new(comparisons: Vec<Comparison>) -> Self {
        Self {
            comparisons,
            all: false,
            withholds_private: false,
            reading_file: None,
            only: None,
            scratch: None,
        }
    }

    pub(super) fn remembered_in(self, file: PathBuf) -> Self {
        Self { reading_file: Some(file), ..self }
    }

    pub(super) fn keeping(mut self, scratch: Scratch) -> Self {
        self.scratch = Some(scratch);
        self
    }

    /// Whether to show `.git` and ignored paths in full, rather than as summaries.
    pub fn all(self, all: bool) -> Self {
        Self { all, ..self }
    }

    /// Keeps only these paths, with what is in them; with none, everything. A relative one starts
    /// from the workspace. A summary that is named is shown in full.
    pub fn only(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<Self> {
        let paths: Vec<_> = paths.into_iter().map(Into::into).collect();
        let all: Vec<_> = self.comparisons.iter().collect();
        let named = Named::new(&paths, &all)?;
        named.check_known(&all)?;
        if named.is_whole(all[0]) {
            return Ok(self);
        }
        self.comparisons.iter_mut().for_each(|it| named.narrow(it));
        Ok(Self { only: Some(named), ..self })
    }

    /// The changes, in order of their paths. A renamed file has one under each name.
    pub fn changes(&self) -> Vec<Change> {
        self.comparisons.iter().flat_map(|it| self.rows(it)).map(|row| row.change).collect()
    }

    /// As [`changes`](Self::changes), with the insertions and deletions of each text file.
    pub fn count_lines(&self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.visit(None, |_, Row { mut change, .. }, sides| {
            let counts = sides.and_then(|sides| count_lines(&sides));
            let counts =
                counts.map(|counts| if change.renamed_to.is_some() { (0, 0) } else { counts });
            (change.insertions, change.deletions) = counts.unzip();
            changes.push(change);
            Ok(())
        })?;
        Ok(changes)
    }

    /// Writes one side of the file that is [the only](Self::only) change.
    pub fn write_file(&self, side: Side, mut out: impl Write) -> Result<()> {
        let mut is_found = false;
        if self.changes().len() == 1 {
            self.visit(None, |_, _, sides| {
                let Some(contents) = sides.as_ref().and_then(|it| it[side as usize].as_ref())
                else {
                    return Ok(());
                };
                is_found = true;
                io::copy(&mut contents.reader()?, &mut out).map(drop)
            })?;
        }
        let missing = || Error::new(ErrorCode::NotFound, "no changed file has that side");
        is_found.then_some(()).ok_or_else(missing)
    }

    /// Writes a patch that `git apply` accepts. What a patch cannot say follows it as comments.
    pub fn write_patch(&self, out: impl Write) -> Result<()> {
        self.write_as(Style::Exact, out)
    }

    pub fn write_as(&self, style: Style, out: impl Write) -> Result<()> {
        self.write_noting(style, out, None)
    }

    /// Writes a patch for a person, and remembers for [`Changes::unread`](super::Changes::unread)
    /// the very contents that it was made from.
    pub fn show(&self, style: Style, out: impl Write) -> Result<()> {
        let Some(file) = &self.reading_file else { return self.write_as(style, out) };
        let mut reading = Reading::of(&self.comparisons[0]);
        if let Some(named) = &self.only {
            reading.keep_others(file, named);
        }
        // The program may end when its reader leaves.
        reading.save(file);
        for comparison in &self.comparisons {
            for difference in comparison.told().filter(|it| it.summary.is_some()) {
                let added = reading.add(comparison, difference, &[None, None]);
                added.map_err(|cause| Error::io("show", &difference.path, cause))?;
            }
        }
        let written = self.write_noting(style, out, Some(&mut reading));
        reading.save(file);
        written
    }

    /// Names these changes for [`ApplyOptions::expect`](super::ApplyOptions::expect): the paths,
    /// modes and contents on both sides, summarised or not.
    pub fn digest(&self) -> Result<String> {
        digest(&self.comparisons, true, |_, _, _| {})
    }

    fn write_noting(
        &self,
        style: Style,
        out: impl Write,
        reading: Option<&mut Reading>,
    ) -> Result<()> {
        let mut printer = Printer::new(BufWriter::with_capacity(64 << 10, out), style);
        self.visit(reading, |_, row, sides| {
            printer.change(&row.change, row.difference.zip(sides))
        })?;
        printer.finish().map_err(|cause| Error::os("write the patch", cause))
    }

    /// For the sandbox's own agent, who must not read through a diff what it cannot read inside.
    pub(crate) fn withholding(mut self, is_hidden: impl Fn(&Path) -> bool) -> Self {
        for Comparison { prefix, differences, .. } in &mut self.comparisons {
            for it in differences.iter_mut().filter(|it| it.summary.is_none()) {
                it.is_private |= it.is_conflict() || is_hidden(&prefix.join(&it.path));
            }
        }
        Self { all: false, withholds_private: true, ..self }
    }

    pub(super) fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    fn rows<'a>(&self, comparison: &'a Comparison) -> Vec<Row<'a>> {
        let group = |it: &Difference| it.summary.filter(|_| !self.all);
        let (changes, differences): (Vec<_>, Vec<_>) =
            comparison.describe(comparison.differences.iter(), group).into_iter().unzip();
        let row = |(change, &difference)| Row { change, difference, source: None };
        let mut rows: Vec<_> = changes.into_iter().zip(&differences).map(row).collect();
        let pairs =
            Sides::open(comparison).map(|mut sides| renames::find(&mut sides, &differences));
        for (from, to) in pairs.unwrap_or_default() {
            rows[from].change.renamed_to = Some(rows[to].change.path.clone());
            rows[to].change.renamed_from = Some(rows[from].change.path.clone());
            rows[to].source = differences[from];
        }
        rows
    }

    /// Gives `act` each change and, unless it is a summary or cannot be read, its two sides. The
    /// old side of a renamed file is its source.
    pub(super) fn visit(
        &self,
        mut reading: Option<&mut Reading>,
        mut act: impl FnMut(&Comparison, Row<'_>, Option<[Option<Contents>; 2]>) -> io::Result<()>,
    ) -> Result<()> {
        for comparison in &self.comparisons {
            let failed = |path: &Path, cause| Error::io("show", comparison.host.join(path), cause);
            let sides = Sides::open(comparison);
            check_still_held(comparison)?;
            let mut sides = sides.map_err(|cause| failed("".as_ref(), cause))?;
            let mut read = |difference: &Difference| {
                let read = sides.read(difference)?;
                reading.as_mut().map_or(Ok(()), |it| it.add(comparison, difference, &read))?;
                io::Result::Ok(read)
            };
            for row in self.rows(comparison) {
                let path = row.change.path.clone();
                let shown = row.difference.filter(|it| !(self.withholds_private && it.is_private));
                let both = shown.map(|difference| {
                    let [old, new] = read(difference)?;
                    let source = row.source.map(&mut read).transpose()?;
                    Ok([source.map_or(old, |[old, _]| old), new])
                });
                let both = match both.transpose() {
                    Err(cause) if is_out_of_reach(&cause) => None,
                    both => both.map_err(|cause| failed(&path, cause))?,
                };
                act(comparison, row, both).map_err(|cause| failed(&path, cause))?;
            }
            check_still_held(comparison)?;
        }
        Ok(())
    }
}

/// Otherwise a patch with parts missing could pass for a whole one.
pub(super) fn check_still_held(comparison: &Comparison) -> Result<()> {
    if comparison.held[0].exists() && comparison.base.first().is_none_or(|top| top.exists()) {
        return Ok(());
    }
    let message = "the changes were applied, discarded or replaced while they were being shown";
    Err(Error::new(ErrorCode::Conflict, message).with_hint("ask for them again"))
}
