//! The set-up and teardown commands.

use std::fmt;
use std::time::Duration;

use belljar_base::units::Time;
use belljar_sandbox::{Command, Event, Exec, Sandbox};
use belljar_wire::{Error, ErrorCode, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use super::digest;
use super::inputs::Inputs;
use super::progress::Observer;
use super::record::SessionRecord;

const SETUP_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Room for the characters that an error keeps.
const KEPT_BYTES: usize = 16 << 10;

/// How a session's set-up stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SetupState {
    /// The session has no set-up command.
    None,
    /// It has not run to its end. The next start runs it.
    Pending,
    /// It is running now.
    Running,
    /// It succeeded.
    Done,
    /// It succeeded, but its inputs have changed since. The next start runs it.
    Stale,
    /// It failed. The next start runs it.
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Setup {
    pub command: Option<String>,
    pub inputs: Vec<String>,
    pub hosts: Vec<String>,
    pub timeout: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SetupRun {
    Begun,
    Failed,
    /// The fingerprint is from after the run, since a set-up may write its own lock file.
    Done {
        fingerprint: String,
    },
}

impl fmt::Display for SetupState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Setup {
    /// A digest of the command and of its input files.
    pub async fn fingerprint(&self, checkout: &Checkout) -> Result<String> {
        let files = Inputs::new(&self.inputs)?.digest_in(checkout).await?;
        Ok(digest(self.command.iter().chain([&files])))
    }
}

/// Runs the set-up command, and the teardown command if that fails.
pub(super) async fn set_up(
    checkout: &Checkout,
    record: &SessionRecord,
    observer: &Observer,
) -> Result<SetupRun> {
    let (sandbox, setup) = (checkout.sandbox(), &record.setup);
    let text = setup.command.as_deref().unwrap_or_default();
    let command = Command::shell(text).timeout(setup.timeout.map_or(SETUP_TIMEOUT, |it| it.0));
    observer.step("running set-up");
    let grant = sandbox.grant_hosts(&setup.hosts).await?;
    let ran = run(sandbox, "set-up", command, observer).await;
    grant.revoke().await?;
    let Err(error) = ran else {
        return Ok(SetupRun::Done { fingerprint: setup.fingerprint(checkout).await? });
    };
    if let Err(warning) = tear_down(sandbox, record, observer).await {
        observer.step(warning);
    }
    Err(match error.code() {
        ErrorCode::EgressBlocked => error.with_hint("allow it with --setup-allow-host"),
        _ if error.output().is_some() => {
            error.with_code(ErrorCode::SetupFailed).with_hint(format!(
                "repair it with `belljar exec {}`, then start the session again",
                sandbox.name()
            ))
        }
        _ => error,
    })
}

pub(super) async fn tear_down(
    sandbox: &Sandbox,
    record: &SessionRecord,
    observer: &Observer,
) -> Result<()> {
    let Some(text) = &record.teardown else { return Ok(()) };
    let timeout = record.teardown_timeout.map_or(TEARDOWN_TIMEOUT, |time| time.0);
    observer.step("running teardown");
    let ran = run(sandbox, "teardown", Command::shell(text).timeout(timeout), observer).await;
    ran.map_err(|error| error.with_code(ErrorCode::TeardownFailed))
}

/// Runs a step that must succeed. `label` is what an error calls it.
pub(crate) async fn run(
    sandbox: &Sandbox,
    label: &str,
    mut command: Command,
    observer: &Observer,
) -> Result<()> {
    command.spec.logged = true;
    let (mut child, mut end) = (Exec::of(sandbox)?.start(command).await?, Vec::new());
    let outcome = loop {
        match child.next().await? {
            Event::Stdout(bytes) | Event::Stderr(bytes) => {
                observer.output(bytes);
                end.extend_from_slice(bytes);
                end.drain(..end.len().saturating_sub(KEPT_BYTES));
            }
            Event::Ended(outcome) if outcome.success() => return Ok(()),
            Event::Ended(outcome) => break outcome,
            _ => {}
        }
    };
    let ending = match (outcome.state, outcome.limit, outcome.exit_code, &outcome.signal) {
        (State::TimedOut, ..) => "timed out".to_owned(),
        (_, Some(limit), ..) => format!("reached the {limit} limit"),
        (State::Exited, _, Some(code), _) => format!("failed with exit code {code}"),
        (State::Signaled, .., Some(signal)) => format!("was ended by {signal}"),
        (state, ..) => format!("ended as {state}"),
    };
    let error = match outcome.denied_hosts.join(", ").as_str() {
        "" => Error::new(ErrorCode::IoError, format!("{label} {ending}")),
        hosts => Error::new(
            ErrorCode::EgressBlocked,
            format!("{label} {ending} after it was denied {hosts}"),
        ),
    };
    Err(error.with_command(label, outcome.exit_code, &String::from_utf8_lossy(&end)))
}
