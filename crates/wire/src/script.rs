//! Code Mode programs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ErrorCode;

/// Each answers `()`, and then whether the source compiled: a `Result<_, ProgramError>`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScriptCall {
    /// `Ok(())`; then data frames carry the program's lines of JSON, in both directions.
    Run(Script),
    /// `Ok(String)`: JavaScript that runs the program in Node, with those lines on descriptors 3
    /// and 4.
    BundleForNode(Script),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Script {
    /// TypeScript: the body of an async function.
    pub source: String,
    /// The global functions that call the host.
    pub functions: Vec<String>,
    pub limits: ScriptLimits,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ScriptLimits {
    pub memory_bytes: usize,
    pub value_bytes: usize,
    pub log_bytes: usize,
    pub open_calls: usize,
}

/// Why a Code Mode program failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ProgramError {
    /// The error's class, such as `TypeError` or `TimeoutError`.
    pub name: String,
    /// What went wrong.
    pub message: String,
    /// Where in the source, from 1.
    pub line: Option<u32>,
    /// The kind of a tool's failure, or of a limit that was reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
}

/// For Belljar's own crates; not part of the library's API.
#[doc(hidden)]
impl ProgramError {
    pub fn new(name: &str, message: impl Into<String>) -> Self {
        Self { name: name.to_owned(), message: message.into(), line: None, code: None }
    }

    pub fn with_code(self, code: ErrorCode) -> Self {
        Self { code: Some(code), ..self }
    }

    pub fn at(self, line: Option<u32>) -> Self {
        Self { line, ..self }
    }
}

impl fmt::Display for ProgramError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.name, self.message)?;
        self.line.map_or(Ok(()), |line| write!(formatter, " (line {line})"))
    }
}

impl std::error::Error for ProgramError {}
