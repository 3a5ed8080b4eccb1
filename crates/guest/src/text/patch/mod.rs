//! Patches, as unified diffs or in the `*** Begin Patch` form.

mod envelope;
mod hunks;
mod locate;
mod names;
#[cfg(test)]
mod tests;
mod unified;

use belljar_wire::{Error, ErrorCode, OsText, Result};
use rustix::io::Errno;

use super::document::Document;
use super::transaction::{Contents, Transaction};
use crate::files::{Access, Scope};

/// What a patch does to one file.
#[derive(Default)]
struct FilePatch<'a> {
    /// The names that the file may have, the likeliest first. None, for a new file.
    sources: Vec<OsText>,
    destination: Destination,
    mode: Option<u32>,
    hunks: Vec<Hunk<'a>>,
}

#[derive(Default)]
enum Destination {
    #[default]
    InPlace,
    /// A new file, or a copy of the source.
    New(OsText),
    Moved(OsText),
    Deleted,
}

#[derive(Default)]
struct Hunk<'a> {
    /// The index of the line that it says it starts at.
    stated_start: Option<usize>,
    /// Lines that come before it, such as the head of its function.
    anchors: Vec<&'a str>,
    is_at_end: bool,
    lines: Vec<(Side, &'a str)>,
    /// Whether the file is to end with a newline, if the hunk says.
    final_newline: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Both,
    Old,
    New,
}

impl Side {
    /// Editors and models drop the space of an empty line that stays.
    fn split(line: &str) -> Option<(Self, &str)> {
        match line.as_bytes() {
            [] | b"\r" => Some((Self::Both, line)),
            [b' ', ..] => Some((Self::Both, &line[1..])),
            [b'-', ..] => Some((Self::Old, &line[1..])),
            [b'+', ..] => Some((Self::New, &line[1..])),
            _ => None,
        }
    }
}

pub fn plan(text: &str, scope: &Scope<'_>, transaction: &mut Transaction) -> Result<()> {
    let unchanged = |error: Error| error.context("nothing was changed");
    for patch in parse(text).map_err(unchanged)? {
        plan_file(&patch, scope, transaction).map_err(unchanged)?;
    }
    Ok(())
}

fn parse(text: &str) -> Result<Vec<FilePatch<'_>>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // Unless the patch itself was saved with CRLF, a carriage return belongs to a file's line.
    let is_crlf = text.split('\n').next().is_some_and(|line| line.ends_with('\r'));
    let end = if text.contains('\n') { '\n' } else { '\r' };
    let lines: Vec<_> = if is_crlf && end == '\n' {
        text.lines().collect()
    } else {
        text.split_terminator(end).collect()
    };
    let is_opening = |line: &&&str| envelope::opens(line) || unified::opens(line);
    let patches = match lines.iter().find(is_opening) {
        Some(line) if envelope::opens(line) => envelope::parse(&lines)?,
        _ => unified::parse(&lines)?,
    };
    if patches.is_empty() {
        return Err(Error::invalid("the patch names no file").with_hint(
            "start it with `--- a/PATH` and `+++ b/PATH`, or with `*** Begin Patch` and `*** Update File: PATH`",
        ));
    }
    Ok(patches)
}

fn malformed(index: usize, line: &str, problem: &str) -> Error {
    let line = super::mismatch::quote(line);
    Error::invalid(format!("line {} of the patch, {line}, {problem}", index + 1))
}

fn plan_file(
    patch: &FilePatch<'_>,
    scope: &Scope<'_>,
    transaction: &mut Transaction,
) -> Result<()> {
    let exists =
        |name: &&OsText| scope.entry(name, Access::Read).is_ok_and(|it| transaction.exists(&it));
    let source = patch.sources.iter().find(exists).or(patch.sources.first());
    let mut contents = Contents { bytes: Vec::new(), mode: None };
    if let Some(name) = source {
        let failed = |error: Error| error.context(format_args!("cannot patch {}", name.display()));
        let (entry, real) = (scope.entry(name, Access::Write)?, scope.resolve(name, Access::Write));
        if matches!(patch.destination, Destination::Deleted)
            && (patch.hunks.is_empty() || entry.is_symlink())
        {
            if !transaction.exists(&entry) || entry.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                let cause = if entry.is_dir() { Errno::ISDIR } else { Errno::NOENT };
                return Err(Error::io("remove", &entry, cause));
            }
            transaction.remove(entry);
            return Ok(());
        }
        let real = real?;
        contents = transaction.read(&real)?;
        if !patch.hunks.is_empty() {
            let patched = hunks::apply(&contents.bytes, &patch.hunks).map_err(failed)?;
            if patched == contents.bytes
                && matches!(patch.destination, Destination::InPlace)
                && patch.mode.is_none()
            {
                let error = Error::invalid("its hunks leave it as it is");
                return Err(failed(
                    error.with_hint(
                        "a patch keeps the file's line ends; write_file can change them",
                    ),
                ));
            }
            contents.bytes = patched;
        }
        match patch.destination {
            Destination::InPlace => {
                transaction
                    .write(real, Contents { mode: patch.mode.or(contents.mode), ..contents });
                return Ok(());
            }
            Destination::Deleted if !Document::new(&contents.bytes)?.text().is_empty() => {
                return Err(failed(Error::new(
                    ErrorCode::Conflict,
                    "it has lines that the patch does not delete",
                )));
            }
            Destination::Deleted | Destination::Moved(_) => transaction.remove(entry),
            Destination::New(_) => {}
        }
    } else {
        contents.bytes = hunks::new_file(&patch.hunks).into_bytes();
    }
    if let Destination::New(name) | Destination::Moved(name) = &patch.destination {
        let real = scope.resolve(name, Access::Write)?;
        if transaction.exists(&real) {
            let message = format!("cannot add {}: it exists already", name.display());
            return Err(Error::new(ErrorCode::AlreadyExists, message)
                .with_hint("update it, or delete it first"));
        }
        transaction.add(real, Contents { mode: patch.mode.or(contents.mode), ..contents });
    }
    Ok(())
}
