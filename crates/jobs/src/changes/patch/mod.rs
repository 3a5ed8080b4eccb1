//! Prints changes as Git does.

mod binary;
mod contents;
pub(super) mod parts;
pub(super) mod renames;

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use belljar_base::text::printable;
use belljar_storage::Kind;
use similar::DiffTag;

pub(super) use self::contents::{Contents, Sides, count_lines};
use self::contents::{Edit, Stretch};
use super::Change;
use super::difference::{Difference, Version};

/// `git apply` takes no patch of this size.
const LARGEST_FILE: u64 = 1 << 30;
/// The modes that `git apply` gives files, under one umask or another.
const USUAL_MODES: [u32; 4] = [0o644, 0o664, 0o755, 0o775];

const HEADER: &str = "1";
const REMOVED: &str = "31";
const ADDED: &str = "32";
const NOTE: &str = "33";
const RANGE: &str = "36";
const PLAIN: &str = "";

/// Who a patch is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `git apply`: every byte, and binary files too.
    Exact,
    /// A reader: control characters are spelled out, and binary files only named.
    Readable,
    /// As `Readable`, in colour.
    Coloured,
}

pub(super) struct Printer<W> {
    out: W,
    style: Style,
    /// What a patch cannot say.
    notes: Vec<String>,
}

impl<W: Write> Printer<W> {
    pub fn new(out: W, style: Style) -> Self {
        Self { out, style, notes: Vec::new() }
    }

    pub fn change(
        &mut self,
        change: &Change,
        read: Option<(&Difference, [Option<Contents>; 2])>,
    ) -> io::Result<()> {
        let is_small = |side: &Contents| side.version.size < LARGEST_FILE;
        let read = read.filter(|(_, sides)| sides.iter().flatten().all(is_small));
        let Some((difference, [old, new])) = read else {
            let why = if change.summarised.is_some() { "" } else { ": not shown" };
            self.notes.push(format!("{change}{why}"));
            return Ok(());
        };
        match remark(difference) {
            Some(remark) => self.notes.push(format!("{change}: {remark}")),
            None if change.conflict || change.folder => self.notes.push(change.to_string()),
            None if change.starts_programs && self.style == Style::Exact => {
                self.notes.push(change.to_string());
            }
            None => {}
        }
        if change.starts_programs && self.style != Style::Exact {
            self.line(NOTE, "# ", change.to_string().as_bytes())?;
        }
        let paths = [change.renamed_from.as_ref().unwrap_or(&change.path), &change.path];
        let paths = paths.map(|path| path.strip_prefix("/").unwrap_or(path));
        match (old.as_ref(), new.as_ref()) {
            (None, None) => Ok(()),
            _ if change.renamed_to.is_some() => Ok(()),
            (Some(old), Some(new)) if old.version.kind != new.version.kind => {
                self.file(paths, Some(old), None)?;
                self.file(paths, None, Some(new))
            }
            (old, new) => self.file(paths, old, new),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        for note in std::mem::take(&mut self.notes) {
            self.line(NOTE, "# ", note.as_bytes())?;
        }
        self.out.flush()
    }

    fn file(
        &mut self,
        [source, path]: [&Path; 2],
        old: Option<&Contents>,
        new: Option<&Contents>,
    ) -> io::Result<()> {
        let [from, to] = [quote("a/", source), quote("b/", path)];
        let is_same = old.zip(new).map_or(Ok(false), |(old, new)| old.is_same_as(new))?;
        let (modes, kept_mode) = match [old, new].map(|side| side.map(|it| git_mode(it.version))) {
            [Some(old), Some(new)] if old == new && is_same && source == path => return Ok(()),
            [Some(old), Some(new)] if old == new => (String::new(), format!(" {old}")),
            [Some(old), Some(new)] => (format!("\nold mode {old}\nnew mode {new}"), String::new()),
            [Some(old), None] => (format!("\ndeleted file mode {old}"), String::new()),
            [None, new] => (format!("\nnew file mode {}", new.unwrap_or_default()), String::new()),
        };
        self.header(&format!("diff --git {from} {to}{modes}"))?;
        if source != path {
            let [source, path] = [source, path].map(|path| quote("", path));
            self.header(&format!("rename from {source}\nrename to {path}"))?;
        }
        if is_same {
            return Ok(());
        }
        let edit = Edit::between(old, new);
        if self.style == Style::Exact {
            let length = if edit.is_some() { 7 } else { 40 };
            let (old, new) = (binary::object_name(old)?, binary::object_name(new)?);
            self.header(&format!("index {}..{}{kept_mode}", &old[..length], &new[..length]))?;
        }
        let [from, to] =
            [(old, from), (new, to)].map(|(side, name)| side.map_or("/dev/null".into(), |_| name));
        match edit {
            Some(edit) if edit.steps.is_empty() || edit.old.is_empty() && edit.new.is_empty() => {
                Ok(())
            }
            Some(edit) => {
                // A tab tells where a name with a space ends.
                let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
                self.header(&format!("--- {from}{}\n+++ {to}{}", end(&from), end(&to)))?;
                edit.stretches().iter().try_for_each(|hunk| self.hunk(&edit, hunk))
            }
            None if self.style == Style::Exact => binary::write_literal(&mut self.out, new),
            None => self.line(PLAIN, "", format!("Binary files {from} and {to} differ").as_bytes()),
        }
    }

    fn hunk(&mut self, edit: &Edit<'_>, hunk: &Stretch) -> io::Result<()> {
        let (old, new) = (span(hunk.old.clone()), span(hunk.new.clone()));
        self.line(RANGE, "", format!("@@ -{old} +{new} @@").as_bytes())?;
        for step in &hunk.steps {
            let old = edit.old.get(step.old_range()).unwrap_or_default();
            if step.tag() == DiffTag::Equal {
                self.text(PLAIN, " ", old)?;
            } else {
                self.text(REMOVED, "-", old)?;
                self.text(ADDED, "+", edit.new.get(step.new_range()).unwrap_or_default())?;
            }
        }
        Ok(())
    }

    fn header(&mut self, lines: &str) -> io::Result<()> {
        lines.split('\n').try_for_each(|line| self.line(HEADER, "", line.as_bytes()))
    }

    fn text(&mut self, colour: &str, sign: &str, lines: &[&[u8]]) -> io::Result<()> {
        lines.iter().try_for_each(|line| match line.strip_suffix(b"\n") {
            Some(line) => self.line(colour, sign, line),
            None => {
                self.line(colour, sign, line)?;
                self.line(PLAIN, "", b"\\ No newline at end of file")
            }
        })
    }

    fn line(&mut self, colour: &str, sign: &str, text: &[u8]) -> io::Result<()> {
        if self.style == Style::Exact {
            return [sign.as_bytes(), text, b"\n"].iter().try_for_each(|it| self.out.write_all(it));
        }
        let text =
            String::from_utf8_lossy(text).split('\t').map(printable).collect::<Vec<_>>().join("\t");
        match self.style == Style::Coloured && colour != PLAIN {
            true => writeln!(self.out, "\x1b[{colour}m{sign}{text}\x1b[m"),
            false => writeln!(self.out, "{sign}{text}"),
        }
    }
}

/// What is new about a path that Git's two modes do not tell.
fn remark(difference: &Difference) -> Option<String> {
    let is_unusual = |version: Version| !USUAL_MODES.contains(&version.mode);
    let old = difference.old.filter(|old| difference.new.is_none_or(|new| new.kind == old.kind));
    match (old, difference.new) {
        (_, Some(new)) if new.kind == Kind::Pipe => {
            Some("a named pipe, which is never applied".into())
        }
        (Some(old), None) if !old.has_contents() && !old.is_folder() => {
            Some("a special file".into())
        }
        (Some(old), Some(new)) if old.mode != new.mode => {
            let is_told =
                new.kind == Kind::File && old.mode ^ new.mode == 0o111 && !is_unusual(new);
            (!is_told).then(|| format!("mode {:03o} -> {:03o}", old.mode, new.mode))
        }
        (None, Some(new)) if new.kind != Kind::Link && is_unusual(new) => {
            Some(format!("mode {:03o}", new.mode))
        }
        _ => None,
    }
}

fn git_mode(version: Version) -> &'static str {
    match version.kind {
        Kind::Link => "120000",
        _ if version.mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

fn span(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => (lines.start + 1).to_string(),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// A path as it is or, if that could mislead, as a C string.
pub(super) fn quote(prefix: &str, path: &Path) -> String {
    let is_plain = |text: &&str| {
        !text.contains(['"', '\\']) && text.trim() == *text && printable(text) == *text
    };
    if let Some(text) = path.to_str().filter(is_plain) {
        return format!("{prefix}{text}");
    }
    let escaped = path.as_os_str().as_encoded_bytes().iter().map(|byte| match byte {
        b'"' | b'\\' | b'\t' | b'\n' | b'\r' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{prefix}{}\"", escaped.collect::<String>())
}
