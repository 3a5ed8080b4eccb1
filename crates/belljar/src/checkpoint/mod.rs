//! Checkpoints: a sandbox's workspace and home as they once were, to go back to or to fork from.
//!
//! ```no_run
//! use belljar::{Belljar, Command, SandboxSpec};
//!
//! # async fn example(belljar: Belljar) -> belljar::Result<()> {
//! let base = belljar.create("base", SandboxSpec::new().workspace("project").overlay(true)).await?;
//! base.exec()?.run(Command::shell("make")).await?;
//! base.checkpoints()?.create("built").await?;
//! let attempt = belljar.create_from("attempt-1", "built", SandboxSpec::new()).await?;
//! # Ok(())
//! # }
//! ```

mod fork;
mod own;
mod saved;
mod take;

use std::collections::HashSet;
use std::path::PathBuf;

use belljar_wire::{Capability, Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use self::saved::Saved;
pub(crate) use self::saved::{Shelf, layer_ids};
use crate::{Belljar, Sandbox, volume};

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

impl Sandbox {
    /// The right to take and restore checkpoints. Its workspace must be an overlay or private.
    pub fn checkpoints(&self) -> Result<Checkpoints> {
        self.checkpoints_on(Shelf::User)
    }

    pub(crate) fn checkpoints_on(&self, shelf: Shelf) -> Result<Checkpoints> {
        self.require(Capability::Checkpoints, "a checkpoint")?;
        let spec = &self.record().spec;
        let (problem, hint) = if spec.workspace.is_some() && !spec.is_overlay() {
            ("works directly in its host folder", "create it with --overlay or --no-workspace")
        } else if self.folder().is_none() {
            ("keeps its files in memory", "give it a name")
        } else {
            return Ok(Checkpoints { sandbox: self.clone(), shelf });
        };
        let message = format!("the sandbox {} has no checkpoints: it {problem}", self.name());
        Err(self.lacks(Capability::Checkpoints, message).with_hint(hint))
    }

    /// For a capability that its provider has, but that its options rule out.
    pub(crate) fn lacks(&self, capability: Capability, message: String) -> Error {
        Error::new(ErrorCode::FeatureNotSupported, message)
            .with_provider(self.provider().to_string())
            .with_capability(capability)
    }
}

impl Belljar {
    /// Every checkpoint, the oldest first. One whose record cannot be read is an error in its place.
    pub fn list_checkpoints(&self) -> Result<Vec<Result<CheckpointInfo>>> {
        let loaded = Shelf::User.load_all(&self.store)?.into_iter();
        let mut all: Vec<_> = loaded
            .map(|found| found.map(|(name, saved)| CheckpointInfo::new(name, &saved)))
            .collect();
        all.sort_by_cached_key(|info| {
            info.as_ref().ok().map(|info| (info.created_at_ms, info.name.clone()))
        });
        Ok(all)
    }

    /// The [rights](Sandbox::rights) that its sandbox had.
    #[doc(hidden)]
    pub fn checkpoint_rights(&self, name: &str) -> Result<Option<crate::serving::Options>> {
        Ok(Shelf::User.load(&self.store, name)?.rights)
    }

    /// Removes a checkpoint. The sandboxes and checkpoints that were built on it keep their files.
    pub async fn remove_checkpoint(&self, name: &str) -> Result<()> {
        self.remove_checkpoint_on(Shelf::User, name).await
    }

    pub(crate) async fn remove_checkpoint_on(&self, shelf: Shelf, name: &str) -> Result<()> {
        shelf.remove(&self.store, name)?;
        volume::collect(&self.store).await
    }

    /// Removes the internal checkpoints that are damaged, or that no sandbox is built on, and
    /// returns their names.
    pub(crate) async fn prune_internal_checkpoints(&self) -> Result<Vec<String>> {
        let mut used = HashSet::new();
        for name in self.store.names()? {
            if let Ok(record) = self.store.folder(&name)?.load() {
                used.extend(record.volumes.layers().map(|layer| layer.id.clone()));
            }
        }
        let mut removed = Vec::new();
        for name in Shelf::Internal.names(&self.store)? {
            let is_useless = Shelf::Internal.load(&self.store, &name).map_or_else(
                |error| crate::store::json::is_damaged(&error),
                |saved| !saved.layers().any(|layer| used.contains(&layer.id)),
            );
            if is_useless {
                match self.remove_checkpoint_on(Shelf::Internal, &name).await {
                    Err(error) if error.code() == ErrorCode::NotFound => {}
                    result => removed.push(result.map(|()| name)?),
                }
            }
        }
        Ok(removed)
    }
}
