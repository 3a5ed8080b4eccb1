//! The commands that review, undo and fork a sandbox's work.

mod checkpoint;
mod diff;
mod pager;
mod picker;
mod question;
mod settle;
mod undo;

use belljar::{Result, Sandbox};

use super::Context;
use crate::report;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Show a sandbox's changes to your project, as a patch
    Diff(diff::Diff),
    /// Bring an --overlay sandbox's commits to the branch belljar/NAME
    Fetch(settle::Fetch),
    /// Merge an --overlay sandbox's changes into your project
    Apply(settle::Apply),
    /// Stop an --overlay sandbox and drop its changes
    Discard(settle::Discard),
    /// Merge your newer files and commits into an --overlay sandbox, and restart it
    Sync(settle::Sync),
    /// Take back an apply, or all that changed in your project since a sandbox started
    Undo(undo::Undo),
    /// Save a sandbox's files, to go back to them or to fork from them
    #[command(subcommand)]
    Checkpoint(checkpoint::Checkpoint),
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        match self {
            Self::Diff(command) => command.run(context).await,
            Self::Fetch(command) => command.run(context).await,
            Self::Apply(command) => command.run(context).await,
            Self::Discard(command) => command.run(context).await,
            Self::Sync(command) => command.run(context).await,
            Self::Undo(command) => command.run(context).await,
            Self::Checkpoint(command) => command.run(context).await,
        }
    }
}

/// Takes the snapshot that a named sandbox would. Without one, the work can still go on.
pub async fn offer_undo(sandbox: &Sandbox) {
    if let Err(error) = sandbox.snapshot_for_undo().await {
        report::note(format!("`belljar undo` cannot go back to this start: {}", error.message()));
    }
}

/// Removes a temporary sandbox or, if it holds changes, says how to review them.
pub async fn remove_unless_changed(sandbox: &Sandbox) -> Result<()> {
    let name = sandbox.name();
    if sandbox.remove_unless_changed().await? {
        report::note(format!(
            "the changes are held in {name}: review them with `belljar diff {name}`, then \
                 `belljar apply {name}` or `belljar rm --force {name}`"
        ));
    } else if sandbox.has_undo_snapshot() {
        report::note(format!(
            "`belljar diff {name}` shows what has changed, and `belljar undo {name}` puts it back"
        ));
    }
    Ok(())
}
