//! The commands that review, undo and fork a sandbox's work.

mod checkpoint;
mod diff;
mod pager;
mod question;
mod settle;

use belljar::{Result, Sandbox};

use super::Context;
use crate::report;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Show the changes that an --overlay sandbox holds back, as a patch
    Diff(diff::Diff),
    /// Bring an --overlay sandbox's commits to the branch belljar/NAME
    Fetch(settle::Fetch),
    /// Stop an --overlay sandbox and write its changes to the host
    Apply(settle::Apply),
    /// Stop an --overlay sandbox and drop its changes
    Discard(settle::Discard),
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
            Self::Checkpoint(command) => command.run(context).await,
        }
    }
}

/// Removes a temporary sandbox or, if it holds changes, says how to review them.
pub async fn remove_unless_changed(sandbox: &Sandbox) -> Result<()> {
    if sandbox.remove_unless_changed().await? {
        let name = sandbox.name();
        report::note(format!(
            "the changes are held in {name}: review them with `belljar diff {name}`, then \
                 `belljar apply {name}` or `belljar rm --force {name}`"
        ));
    }
    Ok(())
}
