//! What a guest tells its keeper, for the sandbox's record.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::life::Totals;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Began(Began),
    Ended(Ended),
    /// A look-up or a connection that the guest refused by itself.
    Denied {
        host: String,
        port: Option<u16>,
    },
    /// Its processes have been paused, or go on.
    Paused(bool),
    /// Since the last such report.
    Used(Totals),
    /// So many reports came faster than they were taken.
    Skipped(u64),
    /// All that had happened when the keeper asked has been told.
    UpToDate,
    /// The last report. Without a cause, the guest was told to stop.
    Stopped(Option<StopCause>),
}

/// A command that has been started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Began {
    /// Its id, by which its output is read.
    pub process: String,
    /// Its program and arguments.
    pub command: Vec<String>,
    /// Whether it runs without a caller that waits for it.
    pub background: bool,
    /// The limits that it was given, beyond the sandbox's.
    pub limits: CommandLimits,
}

/// The limits of one command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommandLimits {
    /// How long it may run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// CPU time for each process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_seconds: Option<u64>,
    /// Address space for each process, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_space: Option<u64>,
    /// The largest file that it may write, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_size: Option<u64>,
    /// Open files for each process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_files: Option<u64>,
}

/// A command that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ended {
    /// Its id, by which its output is read.
    pub process: String,
    /// How it ended.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// How much it printed.
    pub output_bytes: u64,
}

/// Why a sandbox stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopCause {
    /// Someone asked for it.
    Requested,
    /// Belljar had to read or replace its files, as for an apply or a restore.
    Maintenance,
    /// Nothing ran or connected for its idle timeout.
    IdleTimeout,
    /// Its time to live was up.
    Ttl,
    /// It could not be started.
    Failed,
    /// It was killed, or its machine went down.
    Died,
}

impl fmt::Display for StopCause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
