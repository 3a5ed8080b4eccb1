//! Checkpoints: a sandbox's workspace and home as they once were, to go back to or to fork from.

mod fork;
mod inheritance;
mod own;
mod take;

use std::collections::HashSet;
use std::path::PathBuf;

use belljar_sandbox::{Host, Sandbox};
use belljar_spec::Options;
use belljar_storage::{Saved, Shelf};
use belljar_wire::{Capability, Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::fork::check_fits;
pub use self::fork::fork;

/// A description of a checkpoint.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckpointInfo {
    /// Its name.
    pub name: String,
    /// The sandbox that it was taken of, which may be gone.
    pub sandbox: String,
    /// The host folder that it holds changes to. A private workspace has none.
    pub workspace: Option<PathBuf>,
    /// When it was taken, in milliseconds since 1970.
    pub created_at_ms: u64,
    /// About how large its files are, with those that it shares with other checkpoints.
    pub bytes: u64,
}

/// What [`Checkpoints::restore`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Restored {
    /// The name of a new checkpoint, which holds the files that were replaced.
    pub kept_as: String,
}

/// The right to take checkpoints of a sandbox, and to restore them.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    sandbox: Sandbox,
    shelf: Shelf,
}

impl CheckpointInfo {
    fn new(name: String, saved: &Saved) -> Self {
        Self {
            name,
            sandbox: saved.sandbox.clone(),
            workspace: saved.workspace().map(PathBuf::from),
            created_at_ms: saved.created_at_ms,
            bytes: saved.layers().map(|layer| layer.bytes).sum(),
        }
    }
}

impl Checkpoints {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        Self::on(Shelf::User, sandbox)
    }

    pub(crate) fn on(shelf: Shelf, sandbox: &Sandbox) -> Result<Self> {
        sandbox.require(Capability::Checkpoints, "a checkpoint")?;
        let spec = &sandbox.record().spec;
        let (problem, hint) = if spec.workspace.is_some() && !spec.is_overlay() {
            ("works directly in its host folder", "create it with --overlay or --no-workspace")
        } else if sandbox.folder().is_none() {
            ("keeps its files in memory", "give it a name")
        } else {
            return Ok(Self { sandbox: sandbox.clone(), shelf });
        };
        let message = format!("the sandbox {} has no checkpoints: it {problem}", sandbox.name());
        Err(sandbox.lacks(Capability::Checkpoints, message).with_hint(hint))
    }
}

pub fn list(host: &Host) -> Result<Vec<Result<CheckpointInfo>>> {
    let loaded = Shelf::User.load_all(&host.store)?.into_iter();
    let mut all: Vec<_> =
        loaded.map(|found| found.map(|(name, saved)| CheckpointInfo::new(name, &saved))).collect();
    all.sort_by_cached_key(|info| {
        info.as_ref().ok().map(|info| (info.created_at_ms, info.name.clone()))
    });
    Ok(all)
}

pub async fn remove(host: &Host, shelf: Shelf, name: &str) -> Result<()> {
    shelf.remove(&host.store, name)?;
    belljar_storage::collect(&host.store).await
}

/// Removes all that it can, and returns the failures. The layers are searched only once.
pub async fn remove_many(host: &Host, names: &[impl AsRef<str>]) -> Vec<Error> {
    let failure = |name: &str| Shelf::User.remove(&host.store, name).err();
    let mut failures: Vec<_> = names.iter().map(AsRef::as_ref).filter_map(failure).collect();
    failures.extend(belljar_storage::collect(&host.store).await.err());
    failures
}

/// Removes the internal checkpoints that are damaged, or that no sandbox is built on, and
/// returns their names. Their layers are left to be collected.
pub(crate) fn prune_internal(host: &Host) -> Result<Vec<String>> {
    let mut used = HashSet::new();
    for name in host.store.names()? {
        if let Ok(record) = host.store.folder(&name)?.load() {
            used.extend(record.volumes.layers().map(|layer| layer.id.clone()));
        }
    }
    let mut removed = Vec::new();
    for name in Shelf::Internal.names(&host.store)? {
        let is_useless = Shelf::Internal.load(&host.store, &name).map_or_else(
            |error| belljar_storage::json::is_damaged(&error),
            |saved| !saved.layers().any(|layer| used.contains(&layer.id)),
        );
        if is_useless {
            match Shelf::Internal.remove(&host.store, &name) {
                Err(error) if error.code() == ErrorCode::NotFound => {}
                result => removed.push(result.map(|()| name)?),
            }
        }
    }
    Ok(removed)
}

pub fn rights(host: &Host, name: &str) -> Result<Option<Options>> {
    Ok(Shelf::User.load(&host.store, name)?.rights)
}
