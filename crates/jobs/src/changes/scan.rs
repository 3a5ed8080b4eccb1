//! Finds the differences that an overlay holds. It looks only where the sandbox has written.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use belljar_storage::{Baseline, Dir, Intent, Kind, Node, Record, Role, Stack, attributes};
use belljar_wire::Stamp;
use belljar_wire::{Error, Result};
use rustix::io::Errno;

use super::difference::{Comparison, Difference, Version};
use super::write::is_staging_name;

/// How much of the answer is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Everything,
    /// What may be in conflict. It is an error to have to look at more entries than this.
    Conflicts {
        most_entries: usize,
    },
}

/// What the host's folders on the way to a path have been through since the baseline.
#[derive(Clone, Copy)]
struct History {
    /// The nearest has gained or lost a name.
    has_new_listing: bool,
    /// One of them may be another folder than it was.
    is_replaced: bool,
}

struct Scanner<'a> {
    host: &'a Path,
    owner: u32,
    baseline: &'a Baseline,
    /// Where `--read` and `--write` are mounted. Belljar makes those that are missing.
    mount_points: Vec<PathBuf>,
    extent: Extent,
    entries: usize,
    path: PathBuf,
    found: Vec<Difference>,
    leftovers: Vec<PathBuf>,
}

/// Compares each host folder of a sandbox with what the sandbox sees there.
pub(super) fn scan(
    record: &Record,
    state: &Path,
    data: &Path,
    extent: Extent,
) -> Result<Vec<(Role, Comparison)>> {
    let spec = &record.spec;
    let places: Vec<_> = spec.read.iter().chain(&spec.write).map(|it| spec.place_of(it)).collect();
    let mut comparisons = Vec::new();
    for (role, volume, host) in record.volumes.held() {
        let held = volume.trees(state, data)?;
        let top = Dir::open(host, Intent::Read).map_err(|cause| Error::io("open", host, cause))?;
        let inside = places.iter().filter_map(|place| place.strip_prefix(host).ok());
        let baseline = &record.volumes.baseline;
        let mut scanner = Scanner {
            host,
            owner: top.node.stat.st_uid,
            baseline,
            mount_points: inside.map(PathBuf::from).collect(),
            extent,
            entries: 0,
            path: PathBuf::new(),
            found: Vec::new(),
            leftovers: Vec::new(),
        };
        let history =
            History { has_new_listing: baseline.has_new_listing(&top.node), is_replaced: false };
        Stack::open(&held, Intent::Read)
            .and_then(|stack| scanner.folder(Some(&stack), Some(&top), history))
            .map_err(|cause| Error::io("compare", host.join(&scanner.path), cause))?;
        let prefix = if role == Role::Overlay { PathBuf::new() } else { host.to_owned() };
        let (host, Scanner { found: differences, leftovers, .. }) = (host.to_owned(), scanner);
        comparisons.push((role, Comparison { host, prefix, held, differences, leftovers }));
    }
    Ok(comparisons)
}

impl Scanner<'_> {
    fn folder(
        &mut self,
        held: Option<&Stack>,
        host: Option<&Dir>,
        history: History,
    ) -> io::Result<()> {
        let mut names = held.map_or(Ok(BTreeSet::new()), Stack::names)?;
        let is_covered = held.is_none_or(|held| held.is_opaque);
        if let Some(host) = host.filter(|_| is_covered || self.baseline.is_applying) {
            let (staged, own): (Vec<_>, _) =
                host.names()?.into_iter().partition(|name| is_staging_name(name));
            self.leftovers.extend(staged.iter().map(|name| self.path.join(name)));
            names.extend(own.into_iter().filter(|_| is_covered));
        }
        self.entries += names.len();
        if matches!(self.extent, Extent::Conflicts { most_entries } if self.entries > most_entries)
        {
            return Err(Errno::TOOBIG.into());
        }
        for name in &names {
            self.path.push(name);
            match self.entry(held, host, name, history) {
                // The sandbox is running, and has just moved it.
                Err(cause) if has_vanished(&cause) => {}
                compared => compared?,
            }
            self.path.pop();
        }
        Ok(())
    }

    fn entry(
        &mut self,
        held: Option<&Stack>,
        host: Option<&Dir>,
        name: &OsStr,
        history: History,
    ) -> io::Result<()> {
        let old = host.map(|host| Ok::<_, io::Error>(host.find(name)?.map(|node| (host, node))));
        let old = old.transpose()?.flatten().filter(|(_, node)| node.kind != Kind::Whiteout);
        let new = held.map(|held| held.find(name)).transpose()?.flatten();
        if let (Some(old), Some(new)) = (&old, &new)
            && old.1.kind == Kind::Other
            && new.1.kind == Kind::Other
        {
            return Ok(());
        }
        // A socket means nothing without the process that listens on it.
        let new = new.filter(|(_, node)| !matches!(node.kind, Kind::Whiteout | Kind::Other));
        let (before, old_node) = (self.found.len(), old.map(|(_, node)| node));
        if differ(old, new, name)? {
            let is_conflict = match &old_node {
                Some(old) if old.is_folder() => self.baseline.has_changed_itself(old),
                Some(old) => self.baseline.has_changed(old),
                None => {
                    history.has_new_listing
                        && held.is_some_and(|held| self.is_edited_copy(held, name))
                }
            };
            self.found.push(Difference {
                path: self.path.clone(),
                old: old_node.as_ref().map(version),
                new: new.map(|(_, node)| version(&node)),
                seen: old_node.map(|old| (old.stat.st_ino, Stamp::of(&old.stat))),
                is_conflict: is_conflict
                    || old.is_some() && history.is_replaced
                    || self.baseline.remembers(self.host, &self.path),
                is_private: old_node.is_some_and(|old| {
                    old.stat.st_uid != self.owner && old.stat.st_mode & 0o004 == 0
                }),
                ..Difference::default()
            });
        }

        let host = old.filter(|(_, node)| node.is_folder());
        let held = held.filter(|_| new.is_some_and(|(_, node)| node.is_folder()));
        let history = host.map_or(history, |(_, node)| History {
            has_new_listing: self.baseline.has_new_listing(&node),
            is_replaced: history.is_replaced || self.baseline.has_changed_itself(&node),
        });
        if host.is_some()
            || held.is_some() && (self.extent == Extent::Everything || history.has_new_listing)
        {
            let held = held.map(|held| held.child(name)).transpose()?;
            let host = host.map(|(host, _)| host.child(name)).transpose()?;
            self.folder(held.as_ref(), host.as_ref(), history)?;
        }

        let is_bare = self.found.len() == before + 1
            && old.is_none()
            && new.is_some_and(|(_, node)| node.is_folder() || node.size() == 0);
        if is_bare && self.mount_points.iter().any(|point| point.starts_with(&self.path)) {
            self.found.pop();
        }
        Ok(())
    }

    /// Whether a file began as a host file, and was then written to.
    fn is_edited_copy(&self, held: &Stack, name: &OsStr) -> bool {
        let is_edited = held.get(name).is_ok_and(|(_, node)| {
            node.kind == Kind::File && node.stat.st_nlink == 1 && self.baseline.was_written(&node)
        });
        let lowest = || held.versions(name).flatten().last();
        is_edited
            && lowest().is_some_and(|(dir, _)| dir.file(name).is_ok_and(attributes::is_copied_up))
    }
}

/// Opening the mark that a deletion leaves in a layer gives `NXIO`.
pub(super) fn has_vanished(cause: &io::Error) -> bool {
    let gone = [Errno::NOENT, Errno::NOTDIR, Errno::LOOP, Errno::NXIO];
    Errno::from_io_error(cause).is_some_and(|errno| gone.contains(&errno))
}

pub(super) fn is_out_of_reach(cause: &io::Error) -> bool {
    has_vanished(cause) || cause.kind() == io::ErrorKind::PermissionDenied
}

fn version(node: &Node) -> Version {
    let mode = node.stat.st_mode & if node.is_folder() { 0o1777 } else { 0o777 };
    Version { kind: node.kind, mode, size: if node.is_folder() { 0 } else { node.size() } }
}

fn differ(old: Option<(&Dir, Node)>, new: Option<(&Dir, Node)>, name: &OsStr) -> io::Result<bool> {
    let (Some((host, old)), Some((held, new))) = (old, new) else {
        return Ok(old.is_some() || new.is_some());
    };
    if version(&old) != version(&new) {
        return Ok(true);
    }
    match old.kind {
        Kind::Link => Ok(host.link_target(name)? != held.link_target(name)?),
        Kind::File if old.size() > 0 => match host.file(name) {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(true),
            original => held.with_file(name, |copy| contents_differ(original?, copy)),
        },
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
