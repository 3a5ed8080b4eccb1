//! The tools for commands and background processes.

mod background;
mod cell;
mod execute;
mod log;
mod output;
mod plain;
mod reason;

use std::time::Duration;

use belljar_wire::{Capability, Error, ErrorCode, Outcome, Result};
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use self::plain::Stripper;
use super::builtin::{Job, Kit};
use super::{Hints, Tool, shown};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_TIMEOUT: f64 = 365.0 * 24.0 * 3600.0;
const DEFAULT_OUTPUT_LIMIT: u64 = 1 << 20;

pub(super) fn tools(kit: &Kit) -> Vec<Tool> {
    let is_sealed = kit.spec_has(|spec| spec.is_offline() && spec.supports(Capability::Isolation));
    let runs_anything = Hints::DESTRUCTIVE.with_open_world(!is_sealed);
    let mut tools = vec![execute::tool(kit).with_hints(runs_anything), output::tool(kit)];
    tools.extend(background::tools(kit, runs_anything));
    tools.push(cell::tool(kit).with_hints(runs_anything));
    tools
}

/// How a process is or how it ended, and what it printed.
#[derive(Default, Serialize, JsonSchema)]
struct Report {
    pid: String,
    #[serde(flatten)]
    outcome: Outcome,
    stdout: String,
    stderr: String,
    /// How many bytes are missing from the middle of stdout
    stdout_dropped_bytes: u64,
    stderr_dropped_bytes: u64,
    /// The offset at which get_process_output reads on
    next_offset: u64,
}

impl Job {
    fn output_limit(&self) -> usize {
        self.policy().output_limit.map_or(DEFAULT_OUTPUT_LIMIT, |size| size.0) as usize
    }

    fn report_output(&self, stripper: &mut Stripper, bytes: &[u8]) {
        if self.context.options.listener.is_some() {
            self.context.progress(&stripper.push(bytes));
        }
    }
}

/// A model may write an id that is all digits as a number.
fn pid<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(pid) => Ok(pid),
        Value::Number(pid) => Ok(pid.to_string()),
        _ => Err(D::Error::custom("pid must be a string")),
    }
}

pub(super) fn seconds(timeout: Option<f64>) -> Result<Option<Duration>> {
    match timeout {
        Some(seconds) if seconds <= 0.0 => {
            Err(Error::invalid("timeout must be more than 0 seconds"))
        }
        _ => Ok(timeout.map(|seconds| Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT)))),
    }
}

fn explain_unknown(pid: &str, error: Error) -> Error {
    if error.code() != ErrorCode::NotFound {
        return error;
    }
    let pid = shown::brief(pid, 100);
    let message = format!(
        "There is no process with the pid {pid}. Call list_processes to see those that there are."
    );
    Error::new(ErrorCode::NotFound, message)
}

fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into_owned())
}
