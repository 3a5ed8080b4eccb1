//! Remembers the diff that a person last read, to tell them what has changed since.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_storage::json;
use belljar_wire::Result;
use serde::{Deserialize, Serialize};

use super::difference::{Comparison, Difference};
use super::digest::{digest, fingerprint, takes_summaries};
use super::patch::Contents;
use super::select::{Named, marked, to_apply};
use super::{ApplyOptions, Change, Changes, Reason};

const VERSION: u32 = 1;
const FILE: &str = "read.json";

/// How what an apply would take differs from the diff that was last read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unread {
    /// Those that are new, or not as they were.
    pub changes: Vec<Change>,
    /// The paths whose changes were read, and are gone.
    pub withdrawn: Vec<PathBuf>,
    /// For [`ApplyOptions::expect`] with the same options, so that nothing more slips in.
    pub digest: String,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reading {
    version: u32,
    /// The workspace's writable folder, which each apply, discard and restore replaces.
    held: String,
    /// Fingerprints, by host path.
    work: BTreeMap<String, String>,
    /// The same, without the contents unless they were shown.
    summarised: BTreeMap<String, String>,
}

impl Reading {
    pub fn of(workspace: &Comparison) -> Self {
        let held = workspace.held[0].to_string_lossy().into_owned();
        Self { version: VERSION, held, ..Self::default() }
    }

    /// A diff of some paths leaves standing what was read of the others.
    pub fn keep_others(&mut self, file: &Path, named: &Named) {
        let Some(mut earlier) = Self::load(file) else { return };
        for list in [&mut earlier.work, &mut earlier.summarised] {
            list.retain(|path, _| !named.covers(path.as_ref()));
        }
        *self = Self { version: VERSION, ..earlier };
    }

    /// One that cannot be read vouches for nothing.
    fn load(file: &Path) -> Option<Self> {
        json::load(file, VERSION, "").unwrap_or_else(|_| Some(Self::default()))
    }

    pub fn add(
        &mut self,
        comparison: &Comparison,
        difference: &Difference,
        sides: &[Option<Contents>; 2],
    ) -> io::Result<()> {
        let print = fingerprint(&comparison.prefix, difference, sides)?;
        let list = if difference.summary.is_some() { &mut self.summarised } else { &mut self.work };
        list.insert(key(comparison, difference), print);
        Ok(())
    }

    /// A diff must work on a full disk too.
    pub fn save(&self, file: &Path) {
        let _ = json::save_unflushed(file, self);
    }

    fn has(&self, comparison: &Comparison, difference: &Difference, print: &str) -> bool {
        let outline = || fingerprint(&comparison.prefix, difference, &[None, None]);
        let key = key(comparison, difference);
        self.work.get(&key).or(self.summarised.get(&key)).is_some_and(|read| {
            read == print || difference.summary.is_some() && outline().is_ok_and(|it| it == *read)
        })
    }

    fn compare(&self, comparisons: &[Comparison], options: &ApplyOptions) -> Result<Unread> {
        let all: Vec<_> = comparisons.iter().collect();
        let named = Named::new(&options.paths, &all)?;
        let mut unread = HashSet::new();
        let digest =
            digest(comparisons, takes_summaries(options, &all, &named), |of, it, print| {
                if !self.has(of, it, &print) {
                    unread.insert((&of.host, &it.path));
                }
            })?;
        let mut changes = Vec::new();
        for comparison in comparisons {
            let mut taken = to_apply(comparison, &named, options.all);
            // Git's own files stand for the commits that would be merged.
            if options.all && named.is_whole(&comparisons[0]) {
                let is_gits =
                    |it: &Difference| it.summary.is_some_and(|it| it.reason == Reason::Git);
                for (taken, it) in taken.iter_mut().zip(&comparison.differences) {
                    *taken |= is_gits(it) && it.guard.is_none();
                }
            }
            let taken = marked(comparison, &taken, true);
            let taken = taken.filter(|it| unread.contains(&(&comparison.host, &it.path)));
            changes.extend(comparison.describe(taken, |it| it.summary).into_iter().map(|it| it.0));
        }
        Ok(Unread { changes, withdrawn: self.withdrawn(comparisons, &named), digest })
    }

    fn withdrawn(&self, comparisons: &[Comparison], named: &Named) -> Vec<PathBuf> {
        let workspace = &comparisons[0];
        if self.held != Self::of(workspace).held {
            return Vec::new();
        }
        let held: HashSet<_> = workspace.differences.iter().map(|it| key(workspace, it)).collect();
        let gone = self.work.keys().filter(|path| !held.contains(*path)).map(Path::new);
        let gone = gone.filter(|path| named.covers(path));
        gone.filter_map(|path| path.strip_prefix(&workspace.host).ok().map(PathBuf::from)).collect()
    }
}

impl Changes {
    /// What an apply would take that the last [`Diff::show`](super::Diff::show) did not show.
    /// Nothing, if no diff was ever shown.
    pub async fn unread(&self, options: &ApplyOptions) -> Result<Option<Unread>> {
        let (file, options) = (self.reading_file()?, options.clone());
        let Some(reading) = blocking(move || Ok(Reading::load(&file))).await? else {
            return Ok(None);
        };
        let _lock = self.sandbox.lock().await?;
        let comparisons: Vec<_> = self.compare().await?.into_iter().map(|(_, it)| it).collect();
        blocking(move || reading.compare(&comparisons, &options).map(Some)).await
    }

    pub(super) fn reading_file(&self) -> Result<PathBuf> {
        Ok(self.sandbox.folder().ok_or_else(|| self.sandbox.stopped())?.path().join(FILE))
    }
}

fn key(comparison: &Comparison, difference: &Difference) -> String {
    comparison.host.join(&difference.path).to_string_lossy().into_owned()
}
