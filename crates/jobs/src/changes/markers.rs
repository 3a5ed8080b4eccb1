//! Keeps a conflict that is still open in a sandbox from reaching the host as if it were work.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use belljar_storage::{Cursor, Intent, Kind};
use belljar_wire::{Error, Result};

use super::conflict::conflict;
use super::difference::{Comparison, Difference, Standing, Version};
use super::scan::is_out_of_reach;

/// As much of a file is searched as a patch would show.
const LONGEST_TEXT: u64 = 16 << 20;
const MARKERS: [&[u8]; 3] = [b"<<<<<<< ", b"=======", b">>>>>>> "];

/// Refuses files that have more conflicts marked in them than before, unless those have only moved.
pub(super) fn check_none(wanted: &Comparison) -> Result<()> {
    let open = |layers: &[PathBuf]| {
        Cursor::open(layers, Intent::Read).map_err(|cause| Error::io("open", &wanted.host, cause))
    };
    let (mut new, mut old, mut ours) =
        (open(&wanted.held)?, open(&wanted.base)?, open(&wanted.ours)?);
    let is_written = |it: &&Difference| !matches!(it.standing, Standing::Agreed | Standing::Kept);
    let written = wanted.differences.iter().filter(|it| it.summary.is_none()).filter(is_written);
    let (mut marked, mut added) = (Vec::new(), 0);
    for it in written.clone() {
        let (now, earlier) = match &it.merged {
            Some(file) => {
                let counted = File::open(file).and_then(count_in);
                (counted.map_err(|cause| Error::io("read", file, cause))?, (&mut ours, it.ours))
            }
            None => (count((&mut new, it.new), &it.path)?, (&mut old, it.old)),
        };
        let more = if now > 0 { now.saturating_sub(count(earlier, &it.path)?) } else { 0 };
        marked.extend((more > 0).then(|| wanted.prefix.join(&it.path).display().to_string()));
        added += more;
    }
    let deleted = written.filter(|it| added > 0 && it.new.is_none());
    if added <= deleted.map(|it| count((&mut old, it.old), &it.path)).sum::<Result<usize>>()? {
        return Ok(());
    }
    conflict("nothing was applied, since the sandbox has conflict markers in", marked.into_iter())
        .map_err(|error| {
            error.with_hint("have it resolve them, or take the files as they are with --markers")
        })
}

fn count((side, version): (&mut Cursor, Option<Version>), path: &Path) -> Result<usize> {
    if version.is_none_or(|it| it.kind != Kind::File) {
        return Ok(0);
    }
    let counted =
        side.parent_of(path).and_then(|(stack, name)| stack.get(name)?.0.with_file(name, count_in));
    match counted {
        Err(cause) if is_out_of_reach(&cause) => Ok(0),
        counted => counted.map_err(|cause| Error::io("read", path, cause)),
    }
}

fn count_in(file: File) -> io::Result<usize> {
    let mut text = Vec::new();
    file.take(LONGEST_TEXT).read_to_end(&mut text)?;
    let lines = text.split(|byte| *byte == b'\n');
    let seen = lines.fold(0, |seen, line| seen + usize::from(line.starts_with(MARKERS[seen % 3])));
    Ok(seen / 3)
}
