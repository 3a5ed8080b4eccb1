//! Joins the new side of some differences with what the host has made of the same paths.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use belljar_git::Git;
use belljar_storage::{Cursor, Intent, copy_contents};
use belljar_wire::{Error, ErrorCode, Result};

use super::difference::{Comparison, Difference, Standing, parents};
use super::scan::contents_differ;
use super::scratch::Scratch;

/// `git merge-file` exits with the count of conflicts, up to this.
const MOST_COUNTED: i32 = 127;

/// What to do about a conflict.
#[derive(Clone, Copy)]
pub(super) struct Manner<'a> {
    /// Names the new side in conflict markers.
    pub label: &'a str,
    pub writes_markers: bool,
    pub is_forced: bool,
}

/// Paths as the user sees them.
#[derive(Default)]
pub(super) struct Conflicts {
    pub marked: Vec<PathBuf>,
    /// If there is one, nothing may be written.
    pub open: Vec<String>,
    /// How many of those markers would settle.
    markable: usize,
}

impl Conflicts {
    /// Offers markers only where they can be written.
    pub fn hint(&self, with_markers: &str, otherwise: &str) -> String {
        match self.markable == self.open.len() {
            true => format!("{with_markers}; or {otherwise}"),
            false => format!("not all are conflicts of lines, which markers need: {otherwise}"),
        }
    }
}

/// Leaves in `wanted` only what is to be laid over the host's side.
pub(super) fn resolve(
    wanted: &mut Comparison,
    manner: Manner<'_>,
    scratch: &Scratch,
    conflicts: &mut Conflicts,
) -> Result<()> {
    let open = |layers: &[PathBuf]| Cursor::open(layers, Intent::Read);
    let sides = (|| Ok([open(&wanted.ours)?, open(&wanted.base)?, open(&wanted.held)?]))();
    let mut sides = sides.map_err(|cause: io::Error| Error::io("open", &wanted.host, cause))?;
    for it in wanted.differences.iter_mut().filter(|it| it.standing == Standing::Edited) {
        match merge((&wanted.host, it), &mut sides, manner.label, scratch)? {
            Some((_, false)) if !manner.writes_markers => conflicts.markable += 1,
            Some((file, is_clean)) => {
                let [ours, new] = [it.ours, it.new].map(|side| side.map_or(0, |it| it.mode));
                let old = it.old.filter(|old| !old.is_folder()).map_or(ours, |old| old.mode);
                it.new.iter_mut().for_each(|it| it.mode = old ^ ((old ^ ours) | (old ^ new)));
                (it.merged, it.standing) = (Some(file), Standing::Untouched);
                conflicts.marked.extend((!is_clean).then(|| wanted.prefix.join(&it.path)));
            }
            None => {}
        }
    }
    let differences = &mut wanted.differences;
    for (index, parent) in parents(differences).into_iter().enumerate().rev() {
        let stays =
            differences[index].standing == Standing::Kept && differences[index].ours.is_some();
        if let Some(above) = parent.map(|parent| &mut differences[parent])
            && stays
            && above.removes_folder()
        {
            above.standing = if above.new.is_some() { Standing::Clash } else { Standing::Kept };
        }
    }
    differences.retain(|it| !matches!(it.standing, Standing::Agreed | Standing::Kept));
    let open = differences.iter().filter(|it| it.is_conflict() && !manner.is_forced);
    conflicts.open.extend(open.map(|it| wanted.prefix.join(&it.path).display().to_string()));
    Ok(())
}

/// The merged file, and whether it is free of markers. Nothing, if the sides are not text.
fn merge(
    (host, difference): (&Path, &Difference),
    sides: &mut [Cursor; 3],
    label: &str,
    scratch: &Scratch,
) -> Result<Option<(PathBuf, bool)>> {
    let path = &difference.path;
    let failed = |cause| Error::io("merge", path, cause);
    let files @ [ours, old, new] =
        &[None, difference.ancestor.clone(), None].map(|it| it.unwrap_or_else(|| scratch.unused()));
    let has_old = difference.old.is_some_and(|old| !old.is_folder());
    for (side, file) in
        sides.iter_mut().zip(files).filter(|it| Some(it.1) != difference.ancestor.as_ref())
    {
        let copy = File::create(file).map_err(failed)?;
        let mut fill = || {
            let (stack, name) = side.parent_of(path)?;
            stack.get(name)?.0.with_file(name, |original| copy_contents(&original, &copy))
        };
        // What cannot be read cannot be merged, and stays a conflict.
        match (file != old || has_old).then(&mut fill) {
            Some(Err(cause)) if super::scan::is_out_of_reach(&cause) => return Ok(None),
            filled => drop(filled.transpose().map_err(failed)?),
        }
    }
    let is_same = |one: &Path, other: &Path| {
        (|| contents_differ(File::open(one)?, File::open(other)?))().map(|it| !it).map_err(failed)
    };
    // One side may have changed only the mode, also of a binary file.
    if is_same(ours, new)? || is_same(old, new)? {
        return Ok(Some((ours.clone(), true)));
    } else if is_same(ours, old)? {
        return Ok(Some((new.clone(), true)));
    }
    let git = Git::new("/dev/null".as_ref()).args(["merge-file", "-q", "-L", "host", "-L", "base"]);
    let git = match merge_attribute(&host.join(path)).as_deref() {
        Some("unset" | "binary") => return Ok(None),
        Some("union") => git.args(["--union"]),
        _ => git,
    };
    match git.args(["-L", label]).args(files).run_blocking() {
        Ok(_) => Ok(Some((ours.clone(), true))),
        Err(error) => match error.exit_code() {
            Some(1..=MOST_COUNTED) => Ok(Some((ours.clone(), false))),
            Some(_) => Ok(None),
            None if error.code() == ErrorCode::GitMissing => Ok(None),
            None => Err(error),
        },
    }
}

/// How the repository that a host file is in would have it merged.
fn merge_attribute(file: &Path) -> Option<String> {
    let top = file.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
    let git = Git::new(&top.join(".git")).offline().in_checkout(top);
    let git = git.args(["-c", "core.fsmonitor=", "check-attr", "-z", "merge", "--"]);
    let said = git.args([file.strip_prefix(top).ok()?]).run_blocking().ok()?;
    Some(String::from_utf8_lossy(said.split(|byte| *byte == 0).nth(2)?).into_owned())
}
