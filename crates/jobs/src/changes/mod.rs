//! Changes to a host folder that a sandbox holds back, for a person to review and then apply.

mod classify;
mod clutter;
mod commits;
mod conflict;
mod custody;
mod delivery;
mod diff;
mod difference;
mod digest;
mod discard;
mod guard;
mod hunks;
mod lay;
mod markers;
mod patch;
mod programs;
mod reading;
mod recorded;
mod scan;
mod scratch;
mod select;
mod settle;
mod since;
mod snapshots;
mod sync;
mod three_way;
mod turn;
mod undo;
mod write;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_base::blocking;
use belljar_sandbox::Sandbox;
use belljar_storage::{Record, Role};
use belljar_wire::{Capability, Result};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

pub use self::commits::{Commit, GitRef};
pub(crate) use self::custody::holds_changes;
pub use self::diff::{Diff, Side};
use self::difference::Comparison;
pub use self::hunks::Hunk;
pub use self::patch::Style;
pub use self::reading::Unread;
pub use self::settle::{Applied, ApplyOptions};
pub(crate) use self::snapshots::before_start;
pub use self::snapshots::{has_undo_snapshot, snapshot_for_undo};
pub use self::sync::{SyncOptions, Synced};
pub use self::undo::{Undo, UndoOptions, UndoPoint, Undone};

/// The right to review, apply and discard what a sandbox has changed.
#[derive(Clone, Debug)]
pub struct Changes {
    sandbox: Sandbox,
}

/// A path that differs between the sandbox and its base, or a summary of several.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// From the top of the workspace. In a linked worktree's Git folder it is absolute.
    #[serde(serialize_with = "as_text")]
    pub path: PathBuf,
    /// What the sandbox did to it.
    #[serde(rename = "change")]
    pub kind: ChangeKind,
    /// It is a folder. One that comes or goes with its files is not listed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub folder: bool,
    /// It has changed on the host too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub conflict: bool,
    /// It can make the host run a program: it is executable, or is one of the settings, hooks and
    /// build files that say what to run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_programs: bool,
    /// In a diff, the deleted file that this added one is at least half the same as.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text_if_any")]
    pub renamed_from: Option<PathBuf>,
    /// In a diff, the added file that this deleted one has become.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text_if_any")]
    pub renamed_to: Option<PathBuf>,
    /// For a summary, how many changes it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summarised: Option<u64>,
    /// Why it is a summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Lines added, where lines were counted and it is text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub insertions: Option<u64>,
    /// Lines removed, where lines were counted and it is text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletions: Option<u64>,
}

/// What a sandbox did to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// Only the sandbox has it.
    Added,
    /// Its contents, its mode or its type differ.
    Modified,
    /// Only its base has it.
    Deleted,
}

/// Why changes are treated apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// They are in a Git folder.
    Git,
    /// The host's ignore files match them.
    Ignored,
    /// They are Git hooks or configuration.
    GitConfiguration,
    /// They are settings that start programs on the host, or configure a sandbox.
    Settings,
}

impl Changes {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        match has_undo_snapshot(sandbox) {
            true => Ok(Self { sandbox: sandbox.clone() }),
            false => Self::held_by(sandbox),
        }
    }

    /// Only of a sandbox that holds its changes back.
    pub(crate) fn held_by(sandbox: &Sandbox) -> Result<Self> {
        sandbox.require(Capability::Overlay, "holding changes back")?;
        if sandbox.record().spec.is_overlay() {
            return Ok(Self { sandbox: sandbox.clone() });
        }
        let message = format!("the sandbox {} holds no changes back", sandbox.name());
        Err(sandbox.lacks(Capability::Overlay, message).with_hint("create it with --overlay"))
    }

    /// The right to take back an apply, or all that was done in a direct workspace.
    pub fn undo(&self) -> Undo {
        Undo::of(self.sandbox.host(), self.sandbox.name())
    }

    /// Compares the sandbox with its base, or a direct workspace with what it was at the sandbox's
    /// start. It neither starts nor stops the sandbox.
    pub async fn diff(&self) -> Result<Diff> {
        if !self.sandbox.reload()?.spec.is_overlay() {
            return self.undo().diff().await;
        }
        let _lock = self.sandbox.lock().await?;
        let comparisons = self.compare().await?.into_iter().map(|(_, comparison)| comparison);
        Ok(Diff::new(comparisons.collect()).remembered_in(self.reading_file()?))
    }

    /// The workspace comes first. The caller holds the sandbox's lock.
    async fn compare(&self) -> Result<Vec<(Role, Comparison)>> {
        let (record, (state, data)) = (self.held_record()?, self.folders()?);
        self.sandbox.pull(belljar_provider::remote::Scope::Held).await?;
        blocking(move || {
            let mut compared = scan::scan(&record, &state, &data)?;
            classify::classify(&mut compared).map(|()| compared)
        })
        .await
    }

    /// Its record as it is now, if it holds changes back.
    fn held_record(&self) -> Result<Arc<Record>> {
        let record = self.sandbox.reload()?;
        Self::held_by(&self.sandbox).map(|_| record)
    }

    /// The state folder, and the sandbox's data in it.
    fn folders(&self) -> Result<(PathBuf, PathBuf)> {
        let folder = self.sandbox.folder().ok_or_else(|| self.sandbox.stopped())?;
        Ok((self.sandbox.host().store.root().to_owned(), folder.data()))
    }
}

impl Change {
    fn new(path: PathBuf, kind: ChangeKind) -> Self {
        Self {
            path,
            kind,
            folder: false,
            conflict: false,
            starts_programs: false,
            renamed_from: None,
            renamed_to: None,
            summarised: None,
            reason: None,
            insertions: None,
            deletions: None,
        }
    }
}

/// One line that is safe for a terminal, such as `added node_modules/ (ignored, 310 changes)`.
impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.folder { "/" } else { "" };
        match &self.renamed_from {
            Some(source) => write!(formatter, "renamed  {} -> ", patch::quote("", source))?,
            None => write!(formatter, "{:8} ", self.kind.to_string())?,
        }
        write!(formatter, "{}{slash}", patch::quote("", &self.path))?;
        let reason = self.reason.map(|reason| match reason {
            Reason::Git => "Git's own",
            Reason::Ignored => "ignored",
            Reason::GitConfiguration => "Git hooks or configuration",
            Reason::Settings => "can start programs on the host",
        });
        let count = self.summarised.filter(|_| self.folder);
        let count =
            count.map(|count| format!("{count} change{}", if count == 1 { "" } else { "s" }));
        let conflict = self.conflict.then_some("changed on the host too");
        let is_told = matches!(self.reason, Some(Reason::GitConfiguration | Reason::Settings));
        let mark = (self.starts_programs && !is_told).then_some("can start programs on the host");
        let remarks: Vec<_> =
            [reason, count.as_deref(), mark, conflict].into_iter().flatten().collect();
        if remarks.is_empty() { Ok(()) } else { write!(formatter, " ({})", remarks.join(", ")) }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

fn as_text_if_any<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(serializer)
}
