//! Keeps a conflict that is still open in a sandbox from reaching the host as if it were work.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use belljar_storage::{Cursor, Intent, Kind};
use belljar_wire::{Error, Result};

use super::conflict::conflict;
use super::difference::{Comparison, Standing, Version};
use super::scan::is_out_of_reach;

/// As much of a file is searched as a patch would show.
const LONGEST_TEXT: u64 = 16 << 20;
const MARKERS: [&[u8]; 3] = [b"<<<<<<< ", b"=======", b">>>>>>> "];

/// Refuses files that have more conflicts marked in them than their base has.
pub(super) fn check_none(wanted: &Comparison) -> Result<()> {
    let open = |layers: &[PathBuf]| {
        Cursor::open(layers, Intent::Read).map_err(|cause| Error::io("open", &wanted.host, cause))
    };
    let (mut new, mut old, mut marked) = (open(&wanted.held)?, open(&wanted.base)?, Vec::new());
    let is_file = |side: Option<Version>| side.is_some_and(|it| it.kind == Kind::File);
    for it in wanted.differences.iter().filter(|it| it.summary.is_none() && is_file(it.new)) {
        if it.merged.is_some() || matches!(it.standing, Standing::Agreed | Standing::Kept) {
            continue;
        }
        let now = count(&mut new, &it.path)?;
        if now > 0 && (!is_file(it.old) || now > count(&mut old, &it.path)?) {
            marked.push(wanted.prefix.join(&it.path).display().to_string());
        }
    }
    conflict("nothing was applied, since the sandbox has conflict markers in", marked.into_iter())
        .map_err(|error| {
            error.with_hint("have it resolve them, or take the files as they are with --markers")
        })
}

fn count(side: &mut Cursor, path: &Path) -> Result<usize> {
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
