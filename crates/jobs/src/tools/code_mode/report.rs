//! What a caller learns of a program.

use belljar_wire::Error;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::ProgramError;

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// Whether it returned.
    pub success: bool,
    /// What it returned; null if it returned nothing, or failed.
    pub result: Value,
    /// What it logged. If they were cut, the last one says by how much.
    pub logs: Vec<String>,
    /// Why it failed.
    pub error: Option<ProgramError>,
}

/// What a running program did.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProgramEvent<'a> {
    /// It logged something that its [`Report`] will have too.
    #[non_exhaustive]
    Log {
        /// Without a newline at its end.
        text: &'a str,
    },
    /// It called a tool. A call that is cancelled has no further event.
    #[non_exhaustive]
    Call {
        /// The call's number, from 1.
        id: u64,
        /// The tool's own name, without `external_`.
        tool: &'a str,
        /// As the program gave them, not yet checked.
        arguments: &'a Value,
    },
    /// A call succeeded.
    #[non_exhaustive]
    Result {
        /// The call's number.
        id: u64,
        /// The tool's own name.
        tool: &'a str,
        /// What the program gets.
        value: &'a Value,
    },
    /// A call was refused or failed.
    #[non_exhaustive]
    Failure {
        /// The call's number.
        id: u64,
        /// The tool's own name.
        tool: &'a str,
        /// What the program can catch.
        error: &'a Error,
    },
}

impl Report {
    pub(super) fn new(ending: Result<Value, ProgramError>, logs: Vec<String>) -> Self {
        match ending {
            Ok(result) => Self { success: true, result, logs, error: None },
            Err(error) => Self { success: false, result: Value::Null, logs, error: Some(error) },
        }
    }

    /// The result for a reader: a string as it is, anything else as JSON.
    pub fn result_text(&self) -> String {
        self.result.as_str().map_or_else(|| self.result.to_string(), str::to_owned)
    }
}
