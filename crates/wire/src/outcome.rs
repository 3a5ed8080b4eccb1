use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::signal_number;

/// Where a process is in its life, or why it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// About to start, or waiting to be restarted.
    #[default]
    Starting,
    /// Running.
    Running,
    /// Ended by itself, with an exit code.
    Exited,
    /// Ended by a signal.
    Signaled,
    /// Ended because its time was up.
    TimedOut,
    /// Ended because it was told to, or because its sandbox was stopped.
    Cancelled,
    /// Ended by a limit.
    ResourceExhausted,
    /// Its sandbox died under it.
    Lost,
    /// Only of a worker: its deploy failed before its program started.
    Failed,
    /// Only of a worker: its sandbox is stopped, so it was not asked.
    ProviderUnavailable,
}

/// A limit that can end a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// The sandbox's memory.
    Memory,
    /// The process's CPU time.
    CpuTime,
    /// The size of a file that the process wrote.
    FileSize,
    /// What the sandbox stores.
    Disk,
}

/// A process's state and, once it has ended, how it did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// Where it is in its life, or why it ended.
    pub state: State,
    /// Its exit code, if it exited.
    pub exit_code: Option<i32>,
    /// The signal that ended it, such as `SIGSEGV`.
    pub signal: Option<String>,
    /// The limit that ended it.
    pub limit: Option<Limit>,
    /// How long it ran, or has run.
    pub duration_ms: u64,
    /// CPU time used by it and the children that it waited for.
    pub cpu_ms: u64,
    /// The largest resident size among those processes.
    pub peak_memory_bytes: u64,
    /// Hosts that the sandbox was refused while it ran.
    pub denied_hosts: Vec<String>,
    /// Ports of the sandbox's own loopback that refused a connection while it ran, if it failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused_ports: Vec<u16>,
    /// Where the sandbox is why a command failed: each cause, with its fix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
}

impl Outcome {
    /// Whether it exited by itself with code 0.
    pub fn success(&self) -> bool {
        self.state == State::Exited && self.exit_code == Some(0)
    }

    /// Whether it has ended, in any way.
    pub fn has_ended(&self) -> bool {
        !matches!(self.state, State::Starting | State::Running | State::ProviderUnavailable)
    }

    /// The status that a shell would report: the exit code, 128 + the signal, 124 for a timeout,
    /// and 125 where there is none.
    pub fn shell_status(&self) -> u8 {
        let signal = self.signal.as_deref().and_then(signal_number);
        match (self.state, self.exit_code, signal) {
            (State::TimedOut, ..) => 124,
            (State::ResourceExhausted, Some(0), _) => 125,
            (_, Some(code), _) => code as u8,
            (_, _, Some(signal)) => (128 + signal) as u8,
            _ => 125,
        }
    }
}

/// A process that a sandbox runs or has run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ProcessInfo {
    /// Its id, unique in its sandbox.
    pub id: String,
    /// Its program and arguments.
    pub command: Vec<String>,
    /// Its state or its end.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// When it first started, in milliseconds since 1970.
    pub started_at_ms: u64,
    /// How often the sandbox has started it again.
    pub restarts: u32,
    /// The id of the finished command that left it behind.
    pub left_by: Option<String>,
    /// The number by which the sandbox's programs know it, or knew it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// What its starter noted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
