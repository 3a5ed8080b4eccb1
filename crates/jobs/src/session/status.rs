use belljar_sandbox::SandboxState;
use belljar_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::checkout::{self, Checkout, script};
use super::record::SessionRecord;
use super::setup::{SetupRun, SetupState};
use super::{Session, SessionLock, refs};

/// How a session stands. What only its checkout can tell is missing while its sandbox is stopped.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SessionStatus {
    /// Its name.
    pub name: String,
    /// Its repository's address.
    pub repository: String,
    /// Its branch.
    pub branch: String,
    /// Whether its sandbox is running.
    pub state: SandboxState,
    /// Whether it has been retired since it was last started.
    pub retired: bool,
    /// How its set-up stands.
    pub setup: SetupState,
    /// The branch that is checked out, which a program may have changed.
    pub checked_out: Option<String>,
    /// The tip of its branch.
    pub commit: Option<String>,
    /// Its commits that are not on the remote's copy of the branch or, until there is one, on what
    /// the branch started from.
    pub ahead: Option<u64>,
    /// The commits there that it lacks, as of the last start, fetch or sync.
    pub behind: Option<u64>,
    /// The files that differ from the last commit, and the new ones that Git does not ignore.
    pub dirty: Option<Vec<String>>,
}

impl Session {
    /// Describes it, without starting its sandbox or asking the remote.
    pub async fn status(&self) -> Result<SessionStatus> {
        let (sandbox, record) = (&self.sandbox, SessionRecord::of(&self.sandbox)?);
        let is_busy = || SessionLock::is_held(&sandbox.host().store, sandbox.name());
        let mut status = SessionStatus {
            name: sandbox.name().to_owned(),
            repository: record.repository.clone(),
            branch: record.branch.clone(),
            state: sandbox.summary()?.state,
            retired: record.is_retired,
            setup: match record.last_setup {
                _ if record.setup.command.is_none() => SetupState::None,
                Some(SetupRun::Done { .. }) => SetupState::Done,
                Some(SetupRun::Failed) => SetupState::Failed,
                Some(SetupRun::Begun) if is_busy() => SetupState::Running,
                Some(SetupRun::Begun) | None => SetupState::Pending,
            },
            checked_out: None,
            commit: None,
            ahead: None,
            behind: None,
            dirty: None,
        };
        if status.state == SandboxState::Running && record.is_checked_out {
            let read = status.read(&Checkout::of(&sandbox.without_starting()), &record).await;
            read.map_err(|error| error.context("cannot read the checkout"))?;
        }
        Ok(status)
    }
}

impl SessionStatus {
    async fn read(&mut self, checkout: &Checkout, record: &SessionRecord) -> Result<()> {
        let head = checkout.head(&record.branch).await?;
        (self.checked_out, self.commit) = (head.checked_out, head.commit);

        let tracking = refs::tracking(&record.branch);
        let mut arguments = vec![record.branch.as_str(), &tracking];
        arguments.extend(record.pull_request.map(|_| refs::PULL_REQUEST));
        arguments.push(refs::BASE);
        let printed = checkout.text(script!("status"), &arguments).await?;
        let (counts, changes) = printed.split_once('\n').unwrap_or_default();
        let (behind, ahead) = counts.split_once(' ').ok_or_else(|| Error::protocol("no counts"))?;
        (self.behind, self.ahead) = (behind.parse().ok(), ahead.parse().ok());
        // Each entry is two letters, a space and the path.
        let paths = checkout::entries(changes.as_bytes()).filter_map(|it| it.to_str()?.get(3..));
        self.dirty = Some(paths.map(str::to_owned).collect());

        if let (SetupState::Done, Some(SetupRun::Done { fingerprint })) =
            (self.setup, &record.last_setup)
            && *fingerprint != record.setup.fingerprint(checkout).await?
        {
            self.setup = SetupState::Stale;
        }
        Ok(())
    }
}
