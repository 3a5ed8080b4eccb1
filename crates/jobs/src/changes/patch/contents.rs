//! The two sides of a changed file, and the lines that differ between them.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Duration, Instant};

use belljar_storage::{Cursor, Intent, Kind};
use similar::{Algorithm, DiffOp, DiffTag};

use crate::changes::difference::{Comparison, Difference, Version};
use crate::changes::scan::is_out_of_reach;

const CONTEXT_LINES: usize = 3;
/// A larger file is treated as binary, and never held in memory.
const LARGEST_TEXT: u64 = 16 << 20;
/// As in Git, a file is binary if this much of it has a zero byte.
const SNIFFED: usize = 8000;
/// After this, a file's patch is still right but may be longer than it need be.
const LONGEST_SEARCH: Duration = Duration::from_secs(2);

/// A file, or a link's target.
pub(in crate::changes) struct Contents {
    pub version: Version,
    body: Body,
}

enum Body {
    Loaded(Vec<u8>),
    Large(File),
}

/// Reads the host's files and the sandbox's.
pub(in crate::changes) struct Sides {
    host: Cursor,
    held: Cursor,
}

/// Two texts as lines, each with its end, and what turns the old into the new.
pub(super) struct Edit<'a> {
    pub old: Vec<&'a [u8]>,
    pub new: Vec<&'a [u8]>,
    pub steps: Vec<DiffOp>,
}

/// Changed lines that are near each other, with their context.
pub(super) struct Stretch {
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub steps: Vec<DiffOp>,
}

impl Sides {
    pub fn open(comparison: &Comparison) -> io::Result<Self> {
        let host = Cursor::open(&comparison.base, Intent::Read)?;
        Ok(Self { host, held: Cursor::open(&comparison.held, Intent::Read)? })
    }

    /// The old and the new, of those that are a file or a link.
    pub fn read(&mut self, difference: &Difference) -> io::Result<[Option<Contents>; 2]> {
        let read = |cursor: &mut Cursor, version: Option<Version>, is_host| {
            let version = version.filter(Version::has_contents);
            version.map(|it| Contents::read(cursor, &difference.path, it, is_host)).transpose()
        };
        Ok([
            read(&mut self.host, difference.old, true)?,
            read(&mut self.held, difference.new, false)?,
        ])
    }

    /// As [`read`](Self::read), but a side that is gone or closed to the user is left out.
    pub fn read_what_can_be(&mut self, of: &Difference) -> io::Result<[Option<Contents>; 2]> {
        let mut read = |one_side: Difference| match self.read(&one_side) {
            Err(cause) if is_out_of_reach(&cause) => Ok(None),
            read => read.map(|[old, new]| old.or(new)),
        };
        let old = read(Difference { new: None, ..of.clone() })?;
        Ok([old, read(Difference { old: None, ..of.clone() })?])
    }
}

impl Contents {
    fn read(cursor: &mut Cursor, path: &Path, version: Version, is_host: bool) -> io::Result<Self> {
        let (stack, name) = cursor.parent_of(path)?;
        let (dir, _) = stack.get(name)?;
        let load = |file: File| {
            if file.metadata()?.len() > LARGEST_TEXT {
                return Ok(Body::Large(file));
            }
            let mut bytes = Vec::new();
            file.take(LARGEST_TEXT).read_to_end(&mut bytes).map(|_| Body::Loaded(bytes))
        };
        let body = match version.kind {
            Kind::Link => Body::Loaded(dir.link_target(name)?.into_vec()),
            // Unlocking a host file would set its change time.
            _ if is_host => load(dir.file(name)?)?,
            _ => dir.with_file(name, load)?,
        };
        let size = match &body {
            Body::Loaded(bytes) => bytes.len() as u64,
            Body::Large(file) => file.metadata()?.len(),
        };
        Ok(Self { version: Version { size, ..version }, body })
    }

    /// Reads it from its start.
    pub fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.body {
            Body::Loaded(bytes) => Box::new(&bytes[..]),
            Body::Large(file) => {
                (&*file).rewind()?;
                Box::new(file.take(self.version.size))
            }
        })
    }

    pub(super) fn is_same_as(&self, other: &Self) -> io::Result<bool> {
        let is_alike = self.version.size == other.version.size;
        Ok(is_alike && !crate::changes::scan::contents_differ(self.reader()?, other.reader()?)?)
    }

    pub(in crate::changes) fn text(&self) -> Option<&[u8]> {
        match &self.body {
            Body::Loaded(bytes) if !bytes[..bytes.len().min(SNIFFED)].contains(&0) => Some(bytes),
            _ => None,
        }
    }
}

impl<'a> Edit<'a> {
    /// Nothing, if either side is binary.
    pub fn between(old: Option<&'a Contents>, new: Option<&'a Contents>) -> Option<Self> {
        let lines = |side: Option<&'a Contents>| {
            let text = side.map_or(Some(&[][..]), Contents::text)?;
            Some(text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>())
        };
        let (old, new, deadline) = (lines(old)?, lines(new)?, Instant::now() + LONGEST_SEARCH);
        let steps =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
        Some(Self { old, new, steps })
    }

    pub fn stretches(&self) -> Vec<Stretch> {
        // Lines of the new side are counted here: a deletion's own place in it can be off.
        let (mut added, mut removed) = (0, 0);
        let stretch = |steps: Vec<DiffOp>| {
            let old_length: usize = steps.iter().map(|step| step.old_range().len()).sum();
            let new_length: usize = steps.iter().map(|step| step.new_range().len()).sum();
            let first = steps.iter().map(|step| step.old_range()).find(|range| !range.is_empty());
            let old_start = first.map_or(0, |range| range.start);
            let new_start = old_start + added - removed;
            (added, removed) = (added + new_length, removed + old_length);
            let (old, new) = (old_start..old_start + old_length, new_start..new_start + new_length);
            Stretch { old, new, steps }
        };
        similar::group_diff_ops(self.steps.clone(), CONTEXT_LINES)
            .into_iter()
            .map(stretch)
            .collect()
    }
}

/// Insertions and deletions, if there is text on a side and nothing but text.
pub(in crate::changes) fn count_lines([old, new]: &[Option<Contents>; 2]) -> Option<(u64, u64)> {
    old.as_ref().or(new.as_ref())?;
    let steps = Edit::between(old.as_ref(), new.as_ref())?.steps;
    let changed = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
    Some(changed.fold((0, 0), |(added, removed), step| {
        (added + step.new_range().len() as u64, removed + step.old_range().len() as u64)
    }))
}
