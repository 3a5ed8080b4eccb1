use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::OsText;

/// A program to run, and how to supervise it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandSpec {
    pub arguments: Vec<OsText>,
    /// Runs the arguments with the sandbox's shell: bash, else sh.
    pub shell: bool,
    /// Added to the sandbox's environment.
    pub environment: Vec<(OsText, OsText)>,
    /// Relative to the workspace.
    pub directory: Option<OsText>,
    /// `USER[:GROUP]`, in place of the sandbox's own.
    pub user: Option<String>,
    pub input: Input,
    pub terminal: Option<TerminalSize>,
    /// Its terminal's Ctrl-Z stops it, and the caller is told.
    pub job_control: bool,
    /// Its stderr is its stdout, so that the two keep their order.
    pub merges_output: bool,
    /// For all of its runs together.
    pub timeout: Option<Duration>,
    pub grace: Option<Duration>,
    pub rlimits: Rlimits,
    /// Lists a foreground command and keeps all its output, as for a background process.
    pub logged: bool,
    /// Also logs [`Stream::Combined`].
    pub combined_log: bool,
    /// The id to use in place of the next free one.
    pub id: Option<String>,
    pub restart: Restart,
    /// A program that cannot be executed is an error, and leaves no process.
    pub must_start: bool,
    /// Folders to put at the front of `PATH`.
    pub search_first: Vec<OsText>,
    /// Does not keep the sandbox from its idle timeout.
    pub lets_sandbox_idle: bool,
    /// If the sandbox stops while it runs, it is started again with the sandbox.
    pub autostart: bool,
    /// The caller's own text, kept in the process's record.
    pub note: Option<String>,
}

impl CommandSpec {
    /// Whether its helper leads its session, as a shell would.
    pub fn is_job(&self) -> bool {
        self.job_control && self.terminal.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    #[default]
    Closed,
    Pipe,
    /// A file inside the sandbox, read from its start at each restart.
    File(OsText),
}

/// When the sandbox starts a program again after it has ended by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Restart {
    /// It runs once.
    #[default]
    Never,
    /// After any end but exit code 0.
    OnFailure,
    /// After any end.
    Always,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rlimits {
    pub cpu_seconds: Option<u64>,
    pub address_space: Option<u64>,
    pub file_size: Option<u64>,
    pub open_files: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// One of a process's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stream {
    /// Standard output, and everything that a program with a terminal prints.
    Stdout,
    /// Standard error.
    Stderr,
    /// Both in the order that they came; only Belljar's own features log it.
    #[doc(hidden)]
    #[schemars(skip)]
    Combined,
}
