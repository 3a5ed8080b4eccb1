//! Tells whether a host file may be swapped for the sandbox's.

use std::ffi::{OsStr, OsString};
use std::io;

use belljar_jail::has_writers;
use belljar_storage::Dir;
use belljar_wire::{Stamp, Swap};

use super::difference::Difference;

/// Why a difference is still to be held.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Refusal {
    Changed,
    /// What that program writes later would go to a file that has no name.
    OpenForWriting,
    /// It was saved twice within one swap, and one of the saves has this name.
    SavedBeside(OsString),
}

/// Watches over one host file while it is swapped.
pub(super) struct Guard<'a> {
    pub host: &'a Dir,
    pub swap: Swap<'a>,
    pub difference: &'a Difference,
    pub is_forced: bool,
}

impl Guard<'_> {
    pub fn is_as_seen(&self, name: &OsStr) -> bool {
        // In this order, so that a writer is either still there or has left its mark.
        !self.is_open(name) && self.is_unchanged(name)
    }

    fn is_open(&self, name: &OsStr) -> bool {
        !self.is_forced && self.swap.open(name).is_some_and(|file| has_writers(&file))
    }

    fn is_unchanged(&self, name: &OsStr) -> bool {
        let found = self.host.find(name).ok().flatten().filter(|node| !node.is_folder());
        found.zip(self.difference.seen).is_some_and(|(node, (inode, stamp))| {
            // If the host folder is itself an overlay, a move can give a file another number.
            let is_same_file = name == self.swap.aside || node.stat.st_ino == inode;
            is_same_file && Stamp::of(&node.stat) == stamp
        })
    }

    /// Clears up after a swap. `ours` is the stamp of what was to be put in.
    pub fn conclude(
        &self,
        swapped: io::Result<bool>,
        ours: Option<Stamp>,
    ) -> io::Result<Option<Refusal>> {
        let is_done = matches!(swapped, Ok(true));
        let is_ours = |name: &OsStr| !self.is_open(name) && Stamp::at(self.host, name) == ours;
        let beside = self.swap.finish(|name| is_done || is_ours(name));
        Ok(match (swapped?, beside?) {
            (true, _) => None,
            (_, Some(name)) => Some(Refusal::SavedBeside(name)),
            _ if self.is_unchanged(self.swap.name) => Some(Refusal::OpenForWriting),
            _ => Some(Refusal::Changed),
        })
    }
}
