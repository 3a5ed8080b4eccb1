//! Hunks: the smallest parts of a diff that can be applied or discarded alone.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_storage::{Cursor, Dir, Intent, Role, attributes, finish_folder};
use belljar_wire::{Error, ErrorCode, Result};
use rustix::fs::{self, Mode, OFlags};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::diff::{Row, check_still_held};
use super::difference::{Comparison, Difference, Version, parents};
use super::digest::fingerprint;
use super::patch::parts::Parts;
use super::patch::{Contents, Printer, Sides, Style};
use super::scratch::Scratch;
use super::select::Named;
use super::{ApplyOptions, Change, ChangeKind, Diff};

/// Of an id, the digits that name its path, so that no other file need be read to find it.
const PATH_DIGITS: usize = 8;
/// A rename's id is those of its two halves.
const JOINT: char = '-';

type Compared = Vec<(Role, Comparison)>;

/// Some lines of a text file, its mode, or the whole of any other change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hunk {
    /// Names it for as long as both sides of its file stay as they are.
    pub id: String,
    /// The change that it is a part of.
    pub change: Change,
    /// It, for a reader.
    pub patch: String,
}

/// What is to become of the hunks that are chosen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Applied,
    Discarded,
}

impl ApplyOptions {
    /// Takes only the [hunks](Diff::hunks) that have these ids, which counts as naming their files.
    /// If a file is no longer as it was when its hunks were listed, the answer is `CONFLICT`. Paths
    /// then say only what an expected digest covers.
    pub fn hunks(mut self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.hunks = Some(ids.into_iter().map(Into::into).collect());
        self
    }
}

impl Diff {
    /// The hunks of all that is not summarised, in order. It blocks.
    pub fn hunks(&self, style: Style) -> Result<Vec<Hunk>> {
        let mut hunks = Vec::new();
        self.visit(None, |comparison, Row { change, difference, source }, sides| {
            let Some((difference, sides)) = difference.zip(sides) else { return Ok(()) };
            let mut add = |id, patch: Vec<u8>| {
                let patch = String::from_utf8_lossy(&patch).into_owned();
                hunks.push(Hunk { id, change: change.clone(), patch });
            };
            if let Some(parts) = Parts::of(&sides).filter(|_| source.is_none()) {
                for (index, id) in ids(comparison, difference, &sides, Some(&parts))?.enumerate() {
                    let mut patch = Vec::new();
                    parts.print(index, &mut Printer::new(&mut patch, style))?;
                    add(id, patch);
                }
            } else if change.renamed_to.is_none() {
                let (id, sides) = whole_id(comparison, difference, source, sides)?;
                let mut patch = Vec::new();
                let mut printer = Printer::new(&mut patch, style);
                // The hunk's `change` has the mark.
                let plain = Change { starts_programs: false, ..change.clone() };
                printer.change(&plain, Some((difference, sides)))?;
                printer.finish()?;
                add(id, patch);
            }
            Ok(())
        })?;
        Ok(hunks)
    }
}

/// If `options` has hunks, it puts those in the place of the paths that are `named`.
pub(super) async fn narrow(
    (mut compared, named): (Compared, Named),
    options: &ApplyOptions,
    fate: Fate,
    scratch: Scratch,
) -> Result<(Compared, Named, Vec<Change>, Scratch)> {
    let Some(chosen) = options.hunks.clone() else {
        return Ok((compared, named, Vec::new(), scratch));
    };
    blocking(move || {
        let (named, partly) = choose(&mut compared, &chosen, fate, &scratch)?;
        Ok((compared, named, partly, scratch))
    })
    .await
}

/// Gives each file of which only some hunks are chosen a version in a layer under `scratch`: with
/// those alone if they are applied, and without them if they are discarded. Returns the paths to
/// apply or discard, and the changes that are only discarded in part.
fn choose(
    compared: &mut [(Role, Comparison)],
    chosen: &[String],
    fate: Fate,
    scratch: &Scratch,
) -> Result<(Named, Vec<Change>)> {
    let mut missing: HashSet<_> = chosen.iter().flat_map(|id| id.split(JOINT)).collect();
    let places: HashSet<_> = missing.iter().filter_map(|id| id.get(..PATH_DIGITS)).collect();
    let (mut named, mut partly) = (HashSet::new(), Vec::new());
    for (_, comparison) in compared {
        let failed = |cause| Error::io("choose hunks in", &comparison.host, cause);
        let mut sides = Sides::open(comparison).map_err(failed)?;
        let (mut taken, mut blends) = (vec![false; comparison.differences.len()], Vec::new());
        for (index, difference) in comparison.differences.iter().enumerate() {
            if !places.contains(&*place(comparison, difference)) {
                continue;
            }
            let read = sides.read(difference).map_err(failed)?;
            let parts = Parts::of(&read);
            let own = ids(comparison, difference, &read, parts.as_ref()).map_err(failed)?;
            let mut marks: Vec<_> = own.map(|id| missing.remove(&*id)).collect();
            taken[index] = marks.contains(&true);
            if let Some(parts) = parts.filter(|_| taken[index] && marks.contains(&false)) {
                if fate == Fate::Discarded {
                    marks.iter_mut().for_each(|mark| *mark = !*mark);
                    taken[index] = false;
                    partly.push(Change::new(
                        comparison.prefix.join(&difference.path),
                        ChangeKind::Modified,
                    ));
                }
                blends.push((index, parts.join(&marks)));
            }
        }
        check_still_held(comparison)?;
        let taken = with_folders(&comparison.differences, taken);
        let paths = comparison.differences.iter().zip(taken).filter(|(_, taken)| *taken);
        named.extend(paths.map(|(it, _)| comparison.host.join(&it.path)));
        if !blends.is_empty() {
            let staged = stage(comparison, blends, scratch.folder()?);
            staged.map_err(|cause| Error::io("choose hunks in", &comparison.host, cause))?;
        }
    }
    if !missing.is_empty() {
        let message = "nothing was changed, since the hunks are not the ones that were read";
        return Err(Error::new(ErrorCode::Conflict, message).with_hint("read the hunks again"));
    }
    Ok((Named::exactly(named), partly))
}

/// A folder that comes or goes with its files is taken along with the last of them.
fn with_folders(differences: &[Difference], mut taken: Vec<bool>) -> Vec<bool> {
    let mut has_rest = vec![false; taken.len()];
    for (index, parent) in parents(differences).into_iter().enumerate().rev() {
        if differences[index].is_implied_by(differences.get(index + 1)) {
            taken[index] = !has_rest[index];
        }
        if let Some(parent) = parent {
            has_rest[parent] |= !taken[index];
        }
    }
    taken
}

/// Puts these contents and modes in `layer`, and that over the sandbox's own.
fn stage(
    comparison: &mut Comparison,
    blends: Vec<(usize, (Vec<u8>, u32))>,
    layer: PathBuf,
) -> io::Result<()> {
    let mut writer = belljar_wire::tree::Writer::new(Dir::open(&layer, Intent::Write)?);
    let (mut held, mut folders) = (Cursor::open(&comparison.held, Intent::Read)?, BTreeSet::new());
    for (index, (contents, mode)) in blends {
        let Difference { path, new, .. } = &mut comparison.differences[index];
        let (folder, name) = writer.make_parents(path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(folder, name, flags, Mode::RUSR)?);
        file.write_all(&contents)?;
        attributes::copy_owner(&held.parent_of(path)?.0.get(name)?.1, folder, name)?;
        fs::fchmod(&file, Mode::from_raw_mode(mode))?;
        *new = new.map(|new| Version { mode, size: contents.len() as u64, ..new });
        folders.extend(path.ancestors().skip(1).map(Path::to_owned));
    }
    writer.finish()?;
    for path in folders.iter().rev() {
        finish_folder(held.enter(path)?.top(), Dir::open(&layer.join(path), Intent::Write)?)?;
    }
    comparison.held.insert(0, layer);
    Ok(())
}

/// One for each of its parts or, without any, one for all of it.
fn ids(
    comparison: &Comparison,
    difference: &Difference,
    sides: &[Option<Contents>; 2],
    parts: Option<&Parts<'_>>,
) -> io::Result<impl Iterator<Item = String> + use<>> {
    let (place, print) =
        (place(comparison, difference), fingerprint(&comparison.prefix, difference, sides)?);
    let names = parts.map_or_else(|| vec![String::new()], |parts| parts.names().collect());
    Ok(names.into_iter().map(move |name| format!("{place}{}", hash(format!("{print}{name}"), 32))))
}

/// The id of a change that has no parts, and its `sides` again.
fn whole_id(
    comparison: &Comparison,
    difference: &Difference,
    source: Option<&Difference>,
    sides: [Option<Contents>; 2],
) -> io::Result<(String, [Option<Contents>; 2])> {
    let id = |of, sides: &_| ids(comparison, of, sides, None).map(String::from_iter);
    let Some(source) = source else { return Ok((id(difference, &sides)?, sides)) };
    let [old, new] = sides;
    let (before, after) = ([old, None], [None, new]);
    let joined = format!("{}{JOINT}{}", id(source, &before)?, id(difference, &after)?);
    let ([old, _], [_, new]) = (before, after);
    Ok((joined, [old, new]))
}

fn place(comparison: &Comparison, difference: &Difference) -> String {
    hash(comparison.prefix.join(&difference.path).as_os_str().as_encoded_bytes(), PATH_DIGITS)
}

fn hash(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    Sha256::digest(bytes)[..digits / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}
