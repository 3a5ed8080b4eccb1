use belljar_sandbox::Command;
use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::checkout::script;
use super::record::SessionRecord;
use super::{Session, failed, refs};

const LONGEST_MESSAGE: usize = 1 << 20;

/// What [`Session::commit`] did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Committed {
    /// Whether there was anything to commit.
    pub committed: bool,
    /// The new commit.
    pub commit: Option<String>,
}

impl Session {
    /// Stages everything that Git does not ignore, and commits it with the session's identity. The
    /// checkout's hooks run, in the sandbox.
    pub async fn commit(&self, message: &str) -> Result<Committed> {
        if message.len() > LONGEST_MESSAGE {
            return Err(Error::new(ErrorCode::LimitExceeded, "the message is longer than 1 MiB"));
        }
        let message = message.trim_start_matches('\u{feff}');
        if message.trim().is_empty() || message.contains('\0') {
            return Err(Error::invalid("the commit's message is empty or has a NUL"));
        }
        let (record, _turn) = self.begin_work().await?;
        let checkout = self.checkout();
        let command = checkout.command(script!("commit"), &[&record.branch]).input(message);
        let printed = checkout.run(self.as_author(command, &record)).await;
        let printed = printed.map_err(failed(ErrorCode::CommitFailed, "commit"))?;
        let commit = String::from_utf8_lossy(&printed).trim().to_owned();
        let commit = refs::is_id(&commit).then_some(commit);
        Ok(Committed { committed: commit.is_some(), commit })
    }

    /// The environment wins over whatever the checkout has been configured with.
    pub(super) fn as_author(&self, command: Command, record: &SessionRecord) -> Command {
        let (name, email) = record.identity(&self.sandbox);
        ["AUTHOR", "COMMITTER"].into_iter().fold(command, |command, role| {
            command.env(format!("GIT_{role}_NAME"), &name).env(format!("GIT_{role}_EMAIL"), &email)
        })
    }
}
