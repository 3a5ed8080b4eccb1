//! Finds where two stacks of layers differ, and how a third stands there. It looks only into the
//! layers that the two do not have in common.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) use belljar_storage::snapshot::has_vanished;
use belljar_storage::snapshot::is_staging_name;
use belljar_storage::{Baseline, Dir, Intent, Kind, Node, Record, Role, Snapshot, Stack};
use belljar_wire::{Error, Result, Stamp};

use super::difference::{Comparison, Difference, Standing, Version};

type Entry<'a> = Option<(&'a Dir, Node)>;

/// What is known of a sandbox beside its files.
#[derive(Default)]
pub(super) struct Circumstances<'a> {
    /// For the paths at which the old side is the host's own file.
    baseline: Option<&'a Baseline>,
    snapshot: Option<&'a Snapshot>,
    /// Where `--read` and `--write` are mounted. Belljar makes those that are missing.
    mount_points: Vec<PathBuf>,
}

/// One folder on each side that has it.
#[derive(Clone, Copy)]
struct Folders<'a> {
    old: Option<&'a Stack>,
    new: Option<&'a Stack>,
    ours: Option<&'a Stack>,
    /// The host has put something else in the place of a folder on the way here.
    is_obstructed: bool,
}

struct Scanner<'a> {
    comparison: &'a mut Comparison,
    circumstances: &'a Circumstances<'a>,
    owner: u32,
    path: PathBuf,
}

/// Compares what a sandbox sees of each host folder with its base.
pub(super) fn scan(record: &Record, state: &Path, data: &Path) -> Result<Vec<(Role, Comparison)>> {
    scan_against(record, state, data, |_, host| vec![host.to_owned()])
}

/// As [`scan`], with the layers that stand for each host folder as it is at present.
pub(super) fn scan_against(
    record: &Record,
    state: &Path,
    data: &Path,
    ours: impl Fn(Role, &Path) -> Vec<PathBuf>,
) -> Result<Vec<(Role, Comparison)>> {
    let spec = &record.spec;
    let places: Vec<_> = spec.read.iter().chain(&spec.write).map(|it| spec.place_of(it)).collect();
    let mut comparisons = Vec::new();
    for (role, volume, host) in record.volumes.held() {
        let (held, floor) = (volume.trees(state, data)?, volume.floor(state, data)?);
        let applied = volume.base.in_force(state).into_iter().map(|layer| layer.files(state));
        let base = applied.chain(floor.clone()).collect();
        let inside = places.iter().filter_map(|place| place.strip_prefix(host).ok());
        let circumstances = Circumstances {
            baseline: Some(&record.volumes.baseline),
            snapshot: volume.base.snapshot.as_ref(),
            mount_points: inside.map(PathBuf::from).collect(),
        };
        let sides =
            Comparison { held, floor, base, ours: ours(role, host), ..Comparison::of(role, host) };
        comparisons.push((role, compare(sides, &circumstances)?));
    }
    Ok(comparisons)
}

/// Fills in the differences between the sides that `comparison` names.
pub(super) fn compare(
    mut comparison: Comparison,
    circumstances: &Circumstances<'_>,
) -> Result<Comparison> {
    let open = |layers: &[PathBuf]| {
        let opened = layers.last().map(|last| {
            Stack::open(layers, Intent::Read).map_err(|cause| Error::io("open", last, cause))
        });
        opened.transpose()
    };
    let (ours, old, new) =
        (open(&comparison.ours)?, open(&comparison.base)?, open(&comparison.view())?);
    let owner = comparison.host.metadata().map_or(0, |it| it.uid());
    let folders =
        Folders { old: old.as_ref(), new: new.as_ref(), ours: ours.as_ref(), is_obstructed: false };
    let mut scanner =
        Scanner { comparison: &mut comparison, circumstances, owner, path: PathBuf::new() };
    let (scanned, path) = (scanner.folder(folders), scanner.path);
    scanned.map_err(|cause| Error::io("compare", comparison.host.join(path), cause))?;
    Ok(comparison)
}

impl Scanner<'_> {
    fn folder(&mut self, folders: Folders<'_>) -> io::Result<()> {
        let mut names = own_names(folders.old, folders.new)?;
        names.append(&mut own_names(folders.new, folders.old)?);
        if let Some(ours) = folders.ours.filter(|_| !names.is_empty()) {
            let staged = ours.top().names()?.into_iter().filter(|name| is_staging_name(name));
            self.comparison.leftovers.extend(staged.map(|name| self.path.join(name)));
        }
        for name in names.iter().filter(|name| !is_staging_name(name)) {
            self.path.push(name);
            match self.entry(folders, name) {
                // The sandbox is running, and has just moved it.
                Err(cause) if has_vanished(&cause) => {}
                compared => compared?,
            }
            self.path.pop();
        }
        Ok(())
    }

    fn entry(&mut self, folders: Folders<'_>, name: &OsStr) -> io::Result<()> {
        let before = self.comparison.differences.len();
        if let Some(([old, new, ours], is_obstructed)) = self.note(folders, name)? {
            let (old, new, ours) = (old.as_ref(), new.as_ref(), ours.as_ref());
            self.folder(Folders { old, new, ours, is_obstructed })?;
        }
        let is_bare = |it: &Difference| it.old.is_none() && it.new.is_some_and(|new| new.size == 0);
        if matches!(&self.comparison.differences[before..], [only] if only.path == self.path && is_bare(only))
            && self.circumstances.mount_points.iter().any(|point| point.starts_with(&self.path))
        {
            self.comparison.differences.pop();
        }
        Ok(())
    }

    /// Adds the entry's difference, if any, and returns the makings of its [`Folders`]. It stands
    /// apart so that its large frame is not on the stack for every level.
    fn note(
        &mut self,
        folders: Folders<'_>,
        name: &OsStr,
    ) -> io::Result<Option<([Option<Stack>; 3], bool)>> {
        let (old, new) = (find(folders.old, name)?, find(folders.new, name)?);
        let ours = find(folders.ours, name)?;
        // A socket means nothing without the process that listens on it.
        let [old, new] = [old, new].map(|it| it.filter(|(_, node)| node.kind != Kind::Other));
        let is_hosts_own = new.is_some_and(|(_, node)| self.is_on_host(&node));
        if !is_hosts_own && differ(old, new, name)? {
            let standing = self.standing(folders, [old, new, ours], name)?;
            self.comparison.differences.push(Difference {
                path: self.path.clone(),
                old: old.map(|(_, node)| Version::of(&node)),
                new: new.map(|(_, node)| Version::of(&node)),
                ours: ours.map(|(_, node)| Version::of(&node)),
                seen: ours.map(|(_, node)| (node.stat.st_ino, Stamp::of(&node.stat))),
                standing,
                is_private: old.is_some_and(|(_, old)| {
                    old.stat.st_uid != self.owner && old.stat.st_mode & 0o004 == 0
                }),
                ..Difference::default()
            });
        }

        if !is_folder(old) && !is_folder(new) {
            return Ok(None);
        }
        let enter = |stack: Option<&Stack>, entry| {
            stack.filter(|_| is_folder(entry)).map(|stack| stack.child(name)).transpose()
        };
        let is_obstructed = folders.is_obstructed
            || is_folder(new) && leaf(ours).is_some() && differ(ours, old, name)?;
        let inner =
            [enter(folders.old, old)?, enter(folders.new, new)?, enter(folders.ours, ours)?];
        Ok(Some((inner, is_obstructed)))
    }

    /// As to Git, a folder is no more than what it holds.
    fn standing(
        &self,
        folders: Folders<'_>,
        [old, new, ours]: [Entry<'_>; 3],
        name: &OsStr,
    ) -> io::Result<Standing> {
        let is_file = |entry: Entry<'_>| entry.is_some_and(|(_, node)| node.kind == Kind::File);
        Ok(match (leaf(old), leaf(new), leaf(ours)) {
            _ if self.comparison.ours.is_empty() => Standing::Untouched,
            _ if !differ(ours, new, name)? => Standing::Agreed,
            _ if self.has_changed_unseen(leaf(old)) => Standing::Unknown,
            _ if folders.is_obstructed && new.is_some() => Standing::Clash,
            (_, new_leaf, None) if is_folder(ours) => match new_leaf {
                Some(_) if leaf(old).is_some() || has_more(folders, name)? => Standing::Clash,
                Some(_) => Standing::Untouched,
                None if !is_folder(old) => Standing::Kept,
                None if new.is_none() && has_more(folders, name)? => Standing::Kept,
                None => Standing::Untouched,
            },
            (None, None, _) if is_folder(old) => Standing::Kept,
            (_, None, None) => Standing::Untouched,
            (old, _, ours) if !differ(ours, old, name)? => Standing::Untouched,
            (old, new, ours)
                if is_file(new) && is_file(ours) && (old.is_none() || is_file(old)) =>
            {
                Standing::Edited
            }
            _ => Standing::Clash,
        })
    }

    /// Whether the host has changed a file of which no snapshot has the earlier version.
    fn has_changed_unseen(&self, old: Entry<'_>) -> bool {
        self.circumstances.baseline.is_some_and(|baseline| {
            baseline.remembers(&self.comparison.host, &self.path)
                || old.is_some_and(|(_, old)| baseline.has_changed(&old) && self.is_on_host(&old))
        })
    }

    /// Whether the sandbox shares this very entry with the host.
    fn is_on_host(&self, node: &Node) -> bool {
        let Circumstances { baseline, snapshot, .. } = self.circumstances;
        baseline.is_some()
            && snapshot.is_none_or(|snapshot| snapshot.shares(&self.path))
            && (self.comparison.host.join(&self.path).symlink_metadata())
                .is_ok_and(|it| (it.dev(), it.ino()) == identity(node))
    }
}

pub(super) fn is_out_of_reach(cause: &io::Error) -> bool {
    has_vanished(cause) || cause.kind() == io::ErrorKind::PermissionDenied
}

/// The names in those layers of a folder that `other` lacks.
fn own_names(folder: Option<&Stack>, other: Option<&Stack>) -> io::Result<BTreeSet<OsString>> {
    let others = || other.into_iter().flat_map(Stack::dirs);
    let mut names = BTreeSet::new();
    for dir in folder.into_iter().flat_map(Stack::dirs) {
        if !others().any(|other| identity(&other.node) == identity(&dir.node)) {
            names.extend(dir.names()?);
        }
    }
    Ok(names)
}

/// Whether the host's folder of this name holds something that the old side's does not.
fn has_more(folders: Folders<'_>, name: &OsStr) -> io::Result<bool> {
    let enter = |stack: Option<&Stack>| stack.and_then(|stack| stack.child(name).ok());
    let (ours, old) = (enter(folders.ours), enter(folders.old));
    for inner in own_names(ours.as_ref(), None)?.iter().filter(|it| !is_staging_name(it)) {
        if find(ours.as_ref(), inner)?.is_some() && find(old.as_ref(), inner)?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn find<'a>(folder: Option<&'a Stack>, name: &OsStr) -> io::Result<Entry<'a>> {
    let found = folder.map(|folder| folder.find(name)).transpose()?.flatten();
    Ok(found.filter(|(_, node)| node.kind != Kind::Whiteout))
}

fn is_folder(entry: Entry<'_>) -> bool {
    entry.is_some_and(|(_, node)| node.is_folder())
}

fn leaf(entry: Entry<'_>) -> Entry<'_> {
    entry.filter(|(_, node)| !node.is_folder())
}

fn identity(node: &Node) -> (u64, u64) {
    (node.stat.st_dev, node.stat.st_ino)
}

fn differ(one: Entry<'_>, other: Entry<'_>, name: &OsStr) -> io::Result<bool> {
    let (Some((first, one)), Some((second, other))) = (one, other) else {
        return Ok(one.is_some() || other.is_some());
    };
    match one.kind {
        _ if identity(&one) == identity(&other) => Ok(false),
        _ if Version::of(&one) != Version::of(&other) => Ok(true),
        Kind::Link => Ok(first.link_target(name)? != second.link_target(name)?),
        Kind::File if one.size() > 0 => {
            let compare = |one| second.with_file(name, |other| contents_differ(one, other));
            match first.with_file(name, compare) {
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(true),
                compared => compared,
            }
        }
        _ => Ok(false),
    }
}

pub(super) fn contents_differ<R: Read>(one: R, other: R) -> io::Result<bool> {
    let [mut one, mut other] = [one, other].map(|file| BufReader::with_capacity(64 << 10, file));
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(!left.is_empty() || !right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
