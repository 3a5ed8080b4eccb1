//! Where both sides' files are as committed, Git's merge of the commits decides what a file is to be.
//! It knows of renames, which a merge of single files does not.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use belljar_storage::Kind;
use belljar_wire::{Error, Result, Stamp};

use super::departures::Departures;
use super::lfs;
use super::merge::Merge;
use super::quarantine::Quarantine;
use super::tree::{Blob, EXECUTABLE, Files, Tree};
use crate::changes::difference::{Comparison, Difference, Standing, Version, parents};
use crate::changes::scratch::Scratch;

/// `wanted` has those differences of `whole` that are taken.
pub(super) fn reconcile(
    (quarantine, merge): (&Quarantine, &Merge),
    wanted: &mut Comparison,
    whole: &Comparison,
    scratch: &Scratch,
) -> Result<()> {
    let read = |commit| Tree::read(quarantine.git(), commit, &merge.top).map(|tree| tree.0);
    let (ours, theirs) = (read(merge.ours.as_ref())?, read(Some(&merge.theirs))?);
    let result = read(Some(&merge.result))?;
    let open = |layers: &[PathBuf]| Files::open(layers, &quarantine.repository);
    let (mut view, mut host) = (open(&whole.view())?, open(&whole.ours)?);
    let (departures, mut base) = (Departures::find(quarantine, merge)?, open(&whole.base)?);
    let stage = |blob, it: &mut Difference| stage(quarantine, blob, it, scratch);
    let is_file = |side: Option<Version>| side.is_some_and(|it| it.kind == Kind::File);

    for it in &mut wanted.differences {
        let [ours, theirs, result] = [&ours, &theirs, &result].map(|tree| tree.get(&it.path));
        let is_blend = result != ours && result != theirs;
        // The difference may hold no work, and only lack what the host has committed.
        let is_behind = result != theirs && departures.have_changed(&it.path, &mut base)?;
        if [it.ours, it.new].iter().flatten().any(Version::is_folder) {
            it.standing = if is_behind { Standing::Clash } else { it.standing };
            continue;
        }
        let is_open = it.is_conflict() || is_behind && it.standing != Standing::Agreed;
        if !(is_open || is_blend) || ours.or(theirs).is_none() {
            continue;
        }
        let is_committed = view.has(&it.path, theirs)?;
        if is_committed && (is_behind && result == ours || host.has(&it.path, result)?) {
            it.standing = Standing::Kept;
        } else if is_committed && host.has(&it.path, ours)? {
            it.standing = if result == theirs { Standing::Untouched } else { stage(result, it)? };
        } else if is_behind {
            let can_merge = !is_blend && is_file(it.new) && is_file(it.ours);
            let ancestor = theirs.filter(|blob| can_merge && blob.is_file());
            it.ancestor =
                ancestor.map(|blob| check_out(quarantine, blob, &it.path, scratch)).transpose()?;
            it.standing = if it.ancestor.is_some() { Standing::Edited } else { Standing::Clash };
        } else if is_blend && ![it.old, it.new, it.ours].into_iter().all(is_file) {
            // One side's edit came by a rename, and the file alone does not show it.
            it.standing = Standing::Clash;
        }
    }
    keep_out_empty_folders(&mut wanted.differences);

    // Git may change a path that the sandbox has not, such as the host's new name for a file.
    let paths: BTreeSet<_> = ours.keys().chain(result.keys()).collect();
    let mut added = Vec::new();
    for path in paths.into_iter().filter(|path| whole.find(path).is_none()) {
        let [ours, theirs, result] = [&ours, &theirs, &result].map(|tree| tree.get(path));
        if ours == result || host.has(path, result)? {
            continue;
        }
        let is_committed = view.has(path, theirs)? && host.has(path, ours)?;
        if is_committed || result != theirs {
            let mut it = unchanged(path, &mut host);
            let staged = stage(result, &mut it)?;
            it.standing = if is_committed { staged } else { Standing::Clash };
            added.extend((staged != Standing::Clash).then_some(it));
        }
    }
    wanted.differences.append(&mut added);
    wanted.differences.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(())
}

/// A new folder is not made for files that all stay away.
fn keep_out_empty_folders(differences: &mut [Difference]) {
    let mut is_unneeded = vec![None; differences.len()];
    for (index, parent) in parents(differences).into_iter().enumerate().rev() {
        let it = &mut differences[index];
        if is_unneeded[index] == Some(true) && it.adds_folder() && it.ours.is_none() {
            it.standing = Standing::Kept;
        }
        if let Some(parent) = parent {
            *is_unneeded[parent].get_or_insert(true) &= it.standing == Standing::Kept;
        }
    }
}

fn unchanged(path: &Path, host: &mut Files<'_>) -> Difference {
    let node = host.node(path);
    let ours = node.as_ref().map(Version::of);
    let seen = node.map(|node| (node.stat.st_ino, Stamp::of(&node.stat)));
    Difference { path: path.to_owned(), old: ours, new: ours, ours, seen, ..Difference::default() }
}

/// Makes the difference lead to `blob`. Only a plain file can be made so.
fn stage(
    quarantine: &Quarantine,
    blob: Option<&Blob>,
    difference: &mut Difference,
    scratch: &Scratch,
) -> Result<Standing> {
    let blob = match blob {
        _ if difference.ours.is_some_and(|it| it.is_folder()) => return Ok(Standing::Clash),
        Some(blob) if blob.is_file() => blob,
        Some(_) => return Ok(Standing::Clash),
        None => {
            difference.new = None;
            return Ok(Standing::Untouched);
        }
    };
    let path = check_out(quarantine, blob, &difference.path, scratch)?;
    let like =
        [difference.new, difference.ours].into_iter().flatten().find(|it| it.kind == Kind::File);
    let mut mode = like.map_or(0o644, |like| like.mode);
    if (blob.mode ^ mode) & 0o100 != 0 {
        mode = mode & !0o111 | if blob.mode == EXECUTABLE { (mode & 0o444) >> 2 } else { 0 };
    }
    (difference.new, difference.merged) =
        (Some(Version { kind: Kind::File, mode, size: 0 }), Some(path));
    Ok(Standing::Untouched)
}

/// A scratch file with what Git would write at `path`.
fn check_out(
    quarantine: &Quarantine,
    blob: &Blob,
    path: &Path,
    scratch: &Scratch,
) -> Result<PathBuf> {
    let copy = scratch.unused();
    let file = File::create(&copy).map_err(|cause| Error::io("write", &copy, cause))?;
    let git = quarantine.git_with_attributes()?.args(["cat-file", "--filters"]);
    let git = git.args([quarantine.repository.path_option(path)]);
    git.args([&blob.id]).output_file(file).run_blocking()?;
    lfs::expand(&quarantine.repository, &copy).map(|()| copy)
}
