//! What `undo` can put back. It is kept by a sandbox's name, and outlasts the sandbox.

use std::path::PathBuf;
use std::time::Duration;

use belljar_base::name;
use belljar_wire::Result;
use serde::{Deserialize, Serialize};

use crate::volume::layers::MOST_STEPS;
use crate::{Layer, Lock, Role, Snapshot, Store, json, list, make_private, remove_tree};

/// How long a history is kept once its sandbox has gone and nothing has been added to it.
pub const LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Of sandboxes that have gone.
const MOST_HISTORIES: usize = 50;
const VERSION: u32 = 1;

/// Each list has the oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    version: u32,
    /// The starts and applies.
    pub back: Vec<Step>,
    /// The undos.
    pub forward: Vec<Step>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub at_ms: u64,
    /// The workspace's comes first.
    pub parts: Vec<Part>,
    /// The patterns of what the sandbox could not touch.
    pub hide: Vec<String>,
    pub moves: Vec<Move>,
    /// The ids of the layers that stand for its apply in the sandbox's base.
    pub applied: Vec<String>,
}

/// What became of one host folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub role: Role,
    pub host: PathBuf,
    pub before: Snapshot,
    /// If this is known, both hold only the paths that were written. Otherwise `before` is the
    /// whole folder, and all that differs from it is to be put back.
    pub after: Option<Snapshot>,
}

/// A checked-out branch that was moved, with its index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    /// The host folder that holds the repository, and its Git folder from there.
    pub host: PathBuf,
    pub git_folder: PathBuf,
    /// The branch's full name, or `HEAD`.
    pub name: String,
    /// Nothing, for a branch without commits.
    pub from: Option<String>,
    pub to: Option<String>,
}

impl History {
    /// For changing it.
    pub async fn lock(store: &Store, name: &str) -> Result<Lock> {
        let path = path(store, name)?;
        make_private(&folder(store))?;
        Lock::exclusive(&path.with_extension("lock")).await
    }

    /// It is empty if there is none.
    pub fn load(store: &Store, name: &str) -> Result<Self> {
        let repair = "repair it, or delete it, which gives up what could be undone";
        Ok(json::load(&path(store, name)?, VERSION, repair)?.unwrap_or_default())
    }

    /// Drops the oldest steps beyond those that are kept, and says whether there were any.
    pub fn save(&mut self, store: &Store, name: &str) -> Result<bool> {
        let trim =
            |steps: &mut Vec<Step>| steps.drain(..steps.len().saturating_sub(MOST_STEPS)).len();
        let dropped = trim(&mut self.back) + trim(&mut self.forward);
        self.version = VERSION;
        let path = path(store, name)?;
        json::save(&path, self)?;
        store.flush_name(&path).map(|()| dropped > 0)
    }

    /// An apply that had nothing to write has no step, and relies on what the one before it wrote.
    pub fn add_to_last_apply(
        store: &Store,
        name: &str,
        layers: impl Iterator<Item = String>,
    ) -> Result<()> {
        let mut history = Self::load(store, name)?;
        let Some(step) = history.back.last_mut().filter(|it| !it.is_whole()) else { return Ok(()) };
        step.applied.extend(layers);
        history.save(store, name).map(drop)
    }

    pub fn names(store: &Store) -> Result<Vec<String>> {
        let name = |path: PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(".json")?.into());
        Ok(list(&folder(store))?.into_iter().filter_map(name).collect())
    }

    /// Removes the old histories of sandboxes that have gone, and says whether there were any.
    pub fn prune(store: &Store) -> Result<bool> {
        let mut orphans = Vec::new();
        for lock in list(&folder(store))? {
            if let Some(name) = lock.file_name().and_then(|it| it.to_str()?.strip_suffix(".lock"))
                && !store.folder(name)?.path().exists()
            {
                // A lock may have been taken for a history that was never saved.
                let saved = lock.with_extension("json").metadata().and_then(|it| it.modified());
                let age = saved.map_or(Duration::MAX, |it| it.elapsed().unwrap_or_default());
                orphans.push((age, lock.with_extension("json")));
            }
        }
        orphans.sort();
        let mut has_removed = false;
        for (rank, (age, path)) in orphans.iter().enumerate() {
            let lock = path.with_extension("lock");
            if (rank >= MOST_HISTORIES || *age > LIFE)
                && let Some(_alone) = Lock::try_exclusive(&lock)?
            {
                remove_tree(path).and_then(|()| remove_tree(&lock))?;
                has_removed = true;
            }
        }
        Ok(has_removed)
    }

    pub(crate) fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.back.iter().chain(&self.forward).flat_map(|step| {
            let sides = step.parts.iter().flat_map(|it| it.after.iter().chain([&it.before]));
            sides.flat_map(|it| &it.layers)
        })
    }
}

impl Step {
    /// Whether it puts back all that differs, rather than what one apply wrote.
    pub fn is_whole(&self) -> bool {
        self.parts.iter().any(|part| part.after.is_none())
    }

    pub fn workspace(&self) -> PathBuf {
        self.parts.first().map(|part| part.host.clone()).unwrap_or_default()
    }
}

fn folder(store: &Store) -> PathBuf {
    store.root().join("undo")
}

fn path(store: &Store, name: &str) -> Result<PathBuf> {
    name::check("a sandbox's name", name)?;
    Ok(folder(store).join(format!("{name}.json")))
}
