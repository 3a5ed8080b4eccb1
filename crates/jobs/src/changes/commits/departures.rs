//! The commits that a sandbox has left, whose files its base may still have. Without them, its
//! move to other commits of the host's would pass for work.

use std::path::Path;

use belljar_wire::Result;

use super::merge::Merge;
use super::quarantine::Quarantine;
use super::tree::{Files, Tree};

pub(super) struct Departures {
    left: Vec<Departure>,
    /// The base's own commit is gone from the host, so it could have changed anything.
    is_start_unknown: bool,
}

struct Departure {
    tip: Tree,
    /// The last commit that the sandbox shares with it, or with the host.
    fork: Tree,
    /// Otherwise that is told for each file, by its contents.
    is_in_base: bool,
}

impl Departures {
    pub fn find(quarantine: &Quarantine, merge: &Merge) -> Result<Self> {
        let read = |commit: Option<&String>| Tree::read(quarantine.git(), commit, &merge.top);
        let fork = |commit: &str| {
            quarantine.git().args(["merge-base", commit, &merge.theirs]).text_blocking().ok()
        };
        let (mut left, mut is_start_unknown) = (Vec::new(), false);
        for commit in merge.start.iter().chain(&merge.other_tips) {
            let is_start = merge.start.as_ref() == Some(commit);
            let (fork, is_in_base) = match quarantine.is_ancestor(commit, &merge.theirs) {
                Ok(false) => (fork(commit), is_start),
                // It may have gone on to commits that the host has already.
                Ok(true) if is_start => (merge.ours.as_deref().and_then(fork), false),
                Ok(true) => continue,
                Err(_) => {
                    is_start_unknown |= is_start;
                    continue;
                }
            };
            if fork.as_ref() != Some(commit) {
                let (tip, fork) = (read(Some(commit))?, read(fork.as_ref())?);
                left.push(Departure { tip, fork, is_in_base });
            }
        }
        Ok(Self { left, is_start_unknown })
    }

    /// Whether `base` has a change to this path from one of them.
    pub fn have_changed(&self, path: &Path, base: &mut Files<'_>) -> Result<bool> {
        for Departure { tip, fork, is_in_base } in &self.left {
            let blob = tip.0.get(path);
            if blob != fork.0.get(path) && (*is_in_base || base.has(path, blob)?) {
                return Ok(true);
            }
        }
        Ok(self.is_start_unknown)
    }
}
