//! Decides which paths are sealed, and remembers what the others were like.
//!
//! What was there before the workload is sealed. What comes later may be the workload's own work
//! in progress, such as a clone, so it stays writable and the user is told of each change.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::disk::{Moment, changed_at, has_gone};
use super::survey::Part;

/// Each is a mount. What is found beyond them is watched instead.
const MOST_SEALED: usize = 5000;
/// Bounds the look into one folder.
const MOST_STAMPS: usize = 1000;

/// Of the entry that a survey began from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Age {
    /// It was there before the workload, and has not been surveyed.
    Old,
    /// The same, in a folder that must stay removable.
    OldPackage,
    New,
}

/// The inode, size and last change of a file, or of each file in a folder.
pub(super) type Stamps = BTreeMap<PathBuf, (u64, i64, Moment)>;

enum State {
    Sealed { is_missing: bool },
    Open(Stamps),
}

#[derive(Default)]
pub(super) struct Ledger {
    states: HashMap<PathBuf, State>,
    sealed_count: usize,
    /// Where seals cannot be relied on: what each sealed path was last like.
    unenforced: Option<HashMap<PathBuf, Stamps>>,
    /// What the user has yet to be told of.
    pub changed: BTreeSet<PathBuf>,
}

impl Ledger {
    /// One that also notices changes to what it has sealed.
    pub fn wary() -> Self {
        Self { unenforced: Some(HashMap::new()), ..Self::default() }
    }

    /// Returns whether the part is to be sealed. `is_hosts` says that the host is known to have
    /// made it.
    pub fn admit(
        &mut self,
        part: &Part,
        age: Age,
        is_hosts: bool,
        started: Option<Moment>,
    ) -> bool {
        let path = &part.path;
        match self.states.get_mut(path) {
            Some(State::Sealed { is_missing }) => {
                let was_missing = std::mem::replace(is_missing, !exists(path));
                // While the name was free, the workload could take it.
                if was_missing && !*is_missing && !is_hosts {
                    self.changed.insert(path.clone());
                }
                return true;
            }
            Some(State::Open(_)) if !is_hosts => return false,
            _ => {}
        }
        let is_open = |source| matches!(self.states.get(source), Some(State::Open(_)));
        let is_vouched =
            is_hosts || !part.named_by.is_empty() && !part.named_by.iter().any(is_open);
        let is_old = age != Age::New
            && started.is_none_or(|started| stamps(path).values().all(|stamp| stamp.2 < started));
        let is_wanted = (is_vouched || is_old) && age != Age::OldPackage;
        let state = if is_wanted && self.sealed_count < MOST_SEALED && exists(path) {
            self.sealed_count += 1;
            if let Some(unenforced) = &mut self.unenforced {
                let mut old = stamps(path);
                old.retain(|_, stamp| started.is_none_or(|started| stamp.2 < started));
                unenforced.insert(path.clone(), old);
            }
            State::Sealed { is_missing: false }
        } else {
            State::Open(if is_old { stamps(path) } else { Stamps::new() })
        };
        let is_sealed = matches!(state, State::Sealed { .. });
        self.states.insert(path.clone(), state);
        is_sealed
    }

    /// A seal stays, even when a workload has made a survey lose its way to it.
    pub fn sealed(&self) -> impl Iterator<Item = &PathBuf> {
        let sealed = self.states.iter().filter(|(_, state)| matches!(state, State::Sealed { .. }));
        sealed.map(|(path, _)| path)
    }

    /// Notes what has changed among the paths that are not sealed, and forgets all but `wanted`.
    pub fn compare(&mut self, wanted: &BTreeSet<PathBuf>) {
        self.states
            .retain(|path, state| matches!(state, State::Sealed { .. }) || wanted.contains(path));
        let open = self.states.iter_mut().filter_map(|(path, state)| match state {
            State::Open(before) => Some((path, before)),
            State::Sealed { .. } => None,
        });
        for (path, before) in open.chain(self.unenforced.iter_mut().flatten()) {
            let now = stamps(path);
            let differing = now.iter().filter(|(file, stamp)| before.get(*file) != Some(stamp));
            self.changed.extend(differing.map(|(file, _)| file.clone()));
            *before = now;
        }
    }
}

pub(super) fn exists(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|cause| has_gone(&cause))
}

/// What cannot be looked at has a stamp too, since it could be anything.
pub(super) fn stamps(top: &Path) -> Stamps {
    let (mut stamps, mut pending, mut left) = (Stamps::new(), vec![top.to_owned()], MOST_STAMPS);
    while let Some(path) = pending.pop() {
        let stat = match rustix::fs::lstat(&path) {
            Err(cause) if has_gone(&cause.into()) => continue,
            stat => stat.ok(),
        };
        let is_folder = stat.is_some_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir());
        if let Some(entries) = is_folder.then(|| path.read_dir().ok()).flatten() {
            // Git fills each new `hooks` with these, and never runs them.
            let is_sample = |file: &PathBuf| file.extension().is_some_and(|it| it == "sample");
            let files = entries.flatten().map(|entry| entry.path()).filter(|it| !is_sample(it));
            let files: Vec<_> = files.take(left).collect();
            left -= files.len();
            pending.extend(files);
            if left > 0 {
                continue;
            }
        }
        let stamp = stat.map(|stat| (stat.st_ino, stat.st_size, changed_at(&stat)));
        stamps.insert(path, stamp.unwrap_or_default());
    }
    stamps
}
