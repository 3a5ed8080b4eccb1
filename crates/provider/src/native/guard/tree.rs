//! Searches a workspace for what is to be hidden or sealed, and keeps up with its changes.
//!
//! A folder in which a hide pattern could match is *urgent*: it is read before the start, and again
//! as soon as it changes. The others are read while the workload runs, and again only on demand.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use belljar_base::host_path::trace;
use belljar_jail::Doorbell;
use belljar_wire::{Error, ErrorCode, Result};
use ignore::gitignore::Gitignore;

use super::disk::{Moment, Name, changed_at, has_gone, list};
use super::ledger::Age;
use super::outside::Outside;
use super::settings;
use super::view::Pins;
use super::watches::Watches;
use crate::native::hide;

/// Each is a mount.
const MOST_HIDDEN: usize = 10_000;

pub(super) struct Tree {
    top: PathBuf,
    hidden: Gitignore,
    /// For the tree of the checkout around a workspace.
    outside: Option<Outside>,
    /// Folders less deep than this are urgent.
    urgent_depth: usize,
    /// Whether the workload can write in it. If not, only urgent folders matter.
    is_exposed: bool,
    /// When the workload could first run. Nothing until then.
    pub started: Option<Moment>,
    folders: HashMap<PathBuf, Folder>,
    pub watches: Watches,
    urgent: BTreeSet<PathBuf>,
    unread: VecDeque<PathBuf>,
    stale: BTreeSet<PathBuf>,
    /// Folders of packages that were there at the start, until there is a reason to read them.
    put_off: Vec<PathBuf>,
    hidden_count: usize,
    /// What a survey begins from, by folder.
    pub entries: BTreeMap<PathBuf, Vec<(OsString, Age)>>,
    /// Whether old entries have been found since this was cleared.
    pub has_found: bool,
    /// Hidden paths that were found since this was emptied.
    pub to_hide: Vec<(PathBuf, Pins)>,
    /// Where hidden links lead.
    pub hidden_targets: BTreeSet<PathBuf>,
    /// New or changed folders that cannot be read, found since this was emptied.
    pub unreadable: Vec<PathBuf>,
}

#[derive(Default)]
struct Folder {
    inode: u64,
    zone: Zone,
    is_urgent: bool,
    /// It came here after the start, and so did all that is in it.
    is_new: bool,
    /// It may have, if it has changed since.
    is_doubtful: bool,
    is_read: bool,
    is_unreadable: bool,
    children: BTreeSet<OsString>,
    hidden_count: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Zone {
    #[default]
    Project,
    /// Only repositories count here.
    Packages,
    /// Nothing counts here but hide patterns.
    Git,
}

impl Tree {
    pub fn new(top: &Path, hide: &[String], is_exposed: bool, most_watches: usize) -> Result<Self> {
        let mut tree = Self {
            top: top.to_owned(),
            hidden: if hide.is_empty() { Gitignore::empty() } else { hide::matcher(top, hide)? },
            outside: None,
            urgent_depth: hide::deepest_match(top, hide),
            is_exposed,
            started: None,
            folders: HashMap::new(),
            watches: Watches::new(most_watches),
            urgent: BTreeSet::new(),
            unread: VecDeque::new(),
            stale: BTreeSet::new(),
            put_off: Vec::new(),
            hidden_count: 0,
            entries: BTreeMap::new(),
            has_found: false,
            to_hide: Vec::new(),
            hidden_targets: BTreeSet::new(),
            unreadable: Vec::new(),
        };
        tree.folders.insert(
            top.to_owned(),
            Folder { is_urgent: tree.urgent_depth > 0, ..Folder::default() },
        );
        tree.urgent.insert(top.to_owned());
        Ok(tree)
    }

    /// One that only hides, at every depth.
    pub fn around(
        top: &Path,
        outside: Outside,
        hide: &[String],
        most_watches: usize,
    ) -> Result<Self> {
        let mut tree = Self::new(top, hide, false, most_watches)?;
        tree.folders.values_mut().for_each(|folder| folder.is_urgent = true);
        Ok(Self { outside: Some(outside), urgent_depth: usize::MAX, ..tree })
    }

    pub fn hear(&mut self, rung: Option<&[RawFd]>) {
        self.watches.changed(rung).into_iter().for_each(|path| self.suspect(path));
    }

    pub fn suspect_unwatched(&mut self) {
        self.watches.unwatched.clone().into_iter().for_each(|path| self.suspect(path));
    }

    pub fn has_unwatched_urgent(&self) -> bool {
        self.urgent_depth > 0 && self.watches.unwatched.iter().any(|path| self.is_urgent(path))
    }

    pub fn has_work(&self) -> bool {
        !self.unread.is_empty() || !self.urgent.is_empty()
    }

    /// Nobody has looked into these, so all that is found in them is news.
    pub fn include_packages(&mut self, names: &[&str]) {
        for path in self.put_off.extract_if(.., |path| names.iter().any(|it| path.ends_with(it))) {
            self.folders.entry(path.clone()).and_modify(|folder| folder.is_new = true);
            self.unread.push_back(path);
        }
    }

    /// Reads every urgent folder that needs it, and up to `most` that were never read.
    pub fn advance(&mut self, bell: &Doorbell, most: usize) -> Result<()> {
        let mut others = 0..most;
        while let Some(path) =
            self.urgent.pop_first().or_else(|| others.next().and_then(|_| self.unread.pop_front()))
        {
            self.read(bell, &path);
            if self.hidden_count > MOST_HIDDEN {
                let (cause, hint) = match self.outside {
                    Some(_) => (
                        "the rest of the checkout has, untracked,",
                        "start from the top of the checkout",
                    ),
                    None => ("--hide matches", "hide their folders"),
                };
                let message = format!("{cause} more than {MOST_HIDDEN} paths");
                return Err(Error::new(ErrorCode::LimitExceeded, message).with_hint(hint));
            }
        }
        Ok(())
    }

    pub fn catch_up(&mut self, bell: &Doorbell) -> Result<()> {
        self.suspect_unwatched();
        self.unread.extend(std::mem::take(&mut self.stale));
        self.advance(bell, usize::MAX)
    }

    /// Whether a pattern matches a file, or a folder above it.
    pub fn is_hidden(&self, file: &Path) -> bool {
        file.starts_with(&self.top)
            && self.hidden.matched_path_or_any_parents(file, false).is_ignore()
    }

    fn is_urgent(&self, path: &Path) -> bool {
        self.folders.get(path).is_some_and(|folder| folder.is_urgent)
    }

    fn suspect(&mut self, path: PathBuf) {
        if self.is_urgent(&path) { &mut self.urgent } else { &mut self.stale }.insert(path);
    }

    fn read(&mut self, bell: &Doorbell, path: &Path) {
        let Some(mut folder) = self.folders.remove(path) else { return };
        let listed = self.watches.read(bell, path, |open, stat| (list(open), changed_at(stat)));
        match listed.and_then(|(names, changed)| Ok((names?, changed))) {
            Ok((names, changed)) => {
                let has_changed = self.is_late(changed);
                folder.is_new |= folder.is_doubtful && has_changed;
                self.take_in(path, &mut folder, &names, has_changed);
                (folder.is_read, folder.is_doubtful, folder.is_unreadable) = (true, false, false);
            }
            // The folder above will say what is here.
            Err(cause) if has_gone(&cause) => self.stale.extend([path.to_owned()]),
            // The workload could make it readable again, so what cannot be searched is hidden.
            Err(_) if folder.is_urgent && self.started.is_none() => {
                self.to_hide.push((path.to_owned(), Pins::None));
            }
            Err(_) => {
                let is_suspect = folder.is_new || self.has_changed(path);
                if is_suspect && self.is_exposed && !folder.is_unreadable {
                    self.unreadable.push(path.to_owned());
                    folder.is_unreadable = true;
                }
                self.stale.insert(path.to_owned());
            }
        }
        self.folders.insert(path.to_owned(), folder);
    }

    fn take_in(&mut self, path: &Path, folder: &mut Folder, names: &[Name], has_changed: bool) {
        let has = |wanted: &str| names.iter().any(|it| it.name == wanted);
        // Git takes any such folder for a repository, whatever it is called.
        let is_bare = has("HEAD") && (has("commondir") || has("objects") && has("refs"));
        let depth = || path.iter().count() - self.top.iter().count();
        let has_urgent_children = folder.is_urgent && depth() + 1 < self.urgent_depth;
        let known = self.entries.remove(path).unwrap_or_default();
        let mut gone = std::mem::take(&mut folder.children);
        let mut entries = Vec::new();
        self.hidden_count -= std::mem::take(&mut folder.hidden_count);

        for Name { name, inode, is_folder } in names {
            let is_repository = name == ".git" || is_bare && name == "HEAD";
            let is_entry = match folder.zone {
                Zone::Project => is_repository || !settings::under(name).is_empty(),
                Zone::Packages => is_repository,
                Zone::Git => false,
            };
            if !(is_entry || *is_folder || folder.is_urgent) {
                continue;
            }
            let (whole, is_new) = (path.join(name), folder.is_new || folder.is_read);
            if self.outside.as_ref().is_some_and(|outside| outside.is_named(&whole)) {
                continue;
            }
            if is_entry {
                let age = match known.iter().find(|(known, _)| known == name) {
                    Some((_, age)) => *age,
                    None if is_new || has_changed && self.has_changed(&whole) => Age::New,
                    None if folder.zone == Zone::Packages => Age::OldPackage,
                    None => Age::Old,
                };
                self.has_found |= age != Age::New;
                entries.push((name.clone(), age));
            }
            let is_hidden = folder.is_urgent && self.hide(&whole, *is_folder);
            folder.hidden_count += usize::from(is_hidden);
            if !is_folder {
                continue;
            }
            if self.folders.get(&whole).is_some_and(|known| known.inode == *inode) {
                folder.children.extend(gone.take(name));
                continue;
            }
            let zone = match folder.zone {
                _ if name == ".git" => Zone::Git,
                _ if is_bare && (name == "objects" || name == "refs") => Zone::Git,
                Zone::Project if settings::holds_packages(name) => Zone::Packages,
                zone => zone,
            };
            let is_urgent = has_urgent_children && !is_hidden;
            if is_urgent || self.is_exposed && zone != Zone::Git && (is_new || !is_hidden) {
                gone.remove(name);
                self.remove(&whole);
                folder.children.insert(name.clone());
                let child = Folder { inode: *inode, zone, is_urgent, ..Folder::default() };
                self.insert(whole, Folder { is_new, is_doubtful: has_changed, ..child });
            }
        }
        gone.iter().for_each(|name| self.remove(&path.join(name)));
        self.hidden_count += folder.hidden_count;
        if !entries.is_empty() {
            self.entries.insert(path.to_owned(), entries);
        }
    }

    /// Returns whether a pattern matches.
    fn hide(&mut self, path: &Path, is_folder: bool) -> bool {
        if self.outside.as_mut().is_some_and(|outside| outside.conceals(path, is_folder)) {
            self.to_hide.push((path.to_owned(), Pins::None));
            return true;
        }
        let ignore::Match::Ignore(glob) = self.hidden.matched(path, is_folder) else {
            return false;
        };
        // A pattern for any depth still matches after a folder has been renamed.
        let is_anchored = glob.actual().strip_prefix("**/").is_none_or(|name| name.contains('/'));
        self.to_hide.push((path.to_owned(), if is_anchored { Pins::Parents } else { Pins::None }));
        let target = path.is_symlink().then(|| trace(path)).flatten().map(|trace| trace.real);
        let is_inside = |real: &PathBuf| real.starts_with(&self.top) && *real != self.top;
        if let Some(target) = target.filter(is_inside) {
            self.has_found |= self.hidden_targets.insert(target);
        }
        true
    }

    fn insert(&mut self, path: PathBuf, folder: Folder) {
        if folder.is_urgent {
            self.urgent.insert(path.clone());
        } else if folder.zone == Zone::Packages && !folder.is_new {
            self.put_off.push(path.clone());
        } else {
            self.unread.push_back(path.clone());
        }
        self.folders.insert(path, folder);
    }

    fn remove(&mut self, top: &Path) {
        let mut pending = vec![top.to_owned()];
        while let Some(path) = pending.pop() {
            let Some(folder) = self.folders.remove(&path) else { continue };
            self.watches.forget(&path);
            self.entries.remove(&path);
            self.hidden_count -= folder.hidden_count;
            pending.extend(folder.children.iter().map(|name| path.join(name)));
        }
    }

    fn is_late(&self, moment: Moment) -> bool {
        self.started.is_some_and(|started| moment >= started)
    }

    fn has_changed(&self, path: &Path) -> bool {
        rustix::fs::lstat(path).is_ok_and(|stat| self.is_late(changed_at(&stat)))
    }
}
