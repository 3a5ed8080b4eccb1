use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::changes::ChangesCall;
use crate::life::LifeCall;
use crate::network::NetworkCall;
use crate::release::{CheckCall, ReleaseCall};
use crate::script::ScriptCall;
use crate::text::TextCall;
use crate::{CommandSpec, FileCall, Outcome, Stream, TerminalSize};

/// Raised whenever a running guest of the version before could misread a call.
pub const VERSION: u32 = 1;

/// The first frame of every stream.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request<C> {
    pub version: u32,
    pub call: C,
}

/// What the guest can be asked. Each says what it answers; an error frame may replace any reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// The process's id; then data and stderr frames; then its [`Turn`]s. With `Input::Pipe` the
    /// caller sends stdin as data frames and an end. Hanging up ends the process's tree.
    Run(CommandSpec),
    /// A `ProcessInfo`, once the program has started or failed to.
    Spawn(CommandSpec),
    /// [`Attached`], and then as `Run`, but hanging up leaves the process running. Without an id,
    /// it is the newest process that has a terminal.
    Attach { id: Option<String>, size: TerminalSize },
    /// `()`, then each [`Report`](crate::activity::Report). Each `()` from the caller asks for an
    /// `UpToDate`.
    Watch,
    /// `()`, then each `ProcessInfo`, oldest first, and an end.
    List,
    /// A `ProcessInfo`. Without an id, that of the newest background process, or else command.
    Status { id: Option<String> },
    /// `()`, then the `Outcome` once the process has ended.
    Wait { id: String },
    /// `()`, then `LogEvent`s and data frames.
    Logs(LogQuery),
    /// `()`; the caller sends data frames and an end; then `()`.
    Stdin { id: String, close: bool },
    /// `()`, once the signal has been sent to the process's whole tree.
    Signal { id: String, signal: i32 },
    /// `()`; then `signal`, the grace period and SIGKILL; then the `Outcome`.
    Cancel { id: String, signal: i32, grace: Option<Duration> },
    /// `()`
    Resize { id: String, size: TerminalSize },
    /// A `Usage`.
    Usage,
    /// Its time to live, and pausing.
    Life(LifeCall),
    /// `()`, once every process has ended. The guest then exits.
    Shutdown,
    /// Whether no work was under way, in which case the guest stops.
    StopIfIdle,
    /// Served by a helper, with the workload's confinement.
    File(FileCall),
    /// Held changes and checkpoints.
    Changes(ChangesCall),
    /// Allowed hosts and published ports.
    Network(NetworkCall),
    /// Releases of apps and workers.
    Release(ReleaseCall),
    /// Checks of limits and of an app's health.
    Check(CheckCall),
    /// Code Mode programs.
    Script(ScriptCall),
    /// Reading, searching and editing text for the agent tools.
    Text(TextCall),
}

/// A message among a command's output.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Turn {
    /// The last.
    Ended(Outcome),
    /// It waits for SIGCONT. Only a command with `job_control` says so.
    Suspended,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Attached {
    pub id: String,
    /// So much of the output that follows was printed before.
    pub replayed_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogQuery {
    pub id: String,
    pub stream: Stream,
    pub offset: u64,
    /// Start no earlier than this many lines before the end.
    pub tail_lines: Option<u64>,
    pub follow: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogEvent {
    /// The data frames that follow start at `offset`, after `dropped` bytes that the log lacks.
    At { offset: u64, dropped: u64 },
    /// The last frame. The outcome was true before the last data was read.
    End(Outcome),
}

/// What a sandbox's processes use now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// Memory in use: the cgroup's count under a memory limit, else the sum of resident sizes.
    pub memory_bytes: u64,
    /// CPU time that the living processes and their finished children have used.
    pub cpu_ms: u64,
    /// Processes and threads.
    pub pids: u64,
    /// What counts towards its disk limit, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disk_bytes: Option<u64>,
}
