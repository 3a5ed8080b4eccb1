//! What a cell gives.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// What a [`RunningCell`](super::RunningCell) did next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CellEvent {
    /// It printed something.
    Stdout {
        /// Any part of a line, or several.
        text: String,
    },
    /// It printed something on stderr.
    Stderr {
        /// Any part of a line, or several.
        text: String,
    },
    /// It displayed something, or its last expression has this value.
    Result(Box<RichResult>),
    /// It raised an error, or its kernel died.
    Exception(CellError),
    /// It has ended. This comes last.
    Ended(CellEnd),
}

/// One value, in each format that its kernel has for it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RichResult {
    /// Whether it is the value of the cell's last expression, and not something that it displayed.
    pub is_main_result: bool,
    /// Plain text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// HTML, as untrusted as the cell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    /// Markdown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markdown: Option<String>,
    /// LaTeX.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latex: Option<String>,
    /// SVG, as untrusted as the cell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub svg: Option<String>,
    /// A PNG file, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub png: Option<String>,
    /// A JPEG file, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jpeg: Option<String>,
    /// A PDF file, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pdf: Option<String>,
    /// A script that would draw it in a notebook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub javascript: Option<String>,
    /// A JSON value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub json: Option<Box<RawValue>>,
    /// A pandas table of up to 100,000 values: an object with a list for each column.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub data: Option<Box<RawValue>>,
    /// An object of all other formats, by media type.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub extra: Option<Box<RawValue>>,
}

/// What a cell raised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CellError {
    /// Such as `ValueError`, or `KernelDied`.
    pub name: String,
    /// Its message.
    pub value: String,
    /// Where it was raised, as plain text.
    pub traceback: String,
}

/// Why a cell ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CellStatus {
    /// It ran to its end.
    Ok,
    /// It raised an error.
    Error,
    /// It was told to stop.
    Interrupted,
    /// Its time was up.
    TimedOut,
    /// Its kernel ended under it.
    Died,
}

/// How a cell ended.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CellEnd {
    /// Why it ended.
    pub status: CellStatus,
    /// Its number among its kernel's cells, if it began.
    pub execution_count: Option<u64>,
    /// Whether it was its kernel's first, and so saw no earlier state.
    pub fresh: bool,
    /// Whether its kernel has ended, so that the next cell gets a new one.
    pub state_lost: bool,
    /// How long it took, with its wait for earlier cells.
    pub duration_ms: u64,
    /// Hosts that the sandbox was refused meanwhile.
    pub denied_hosts: Vec<String>,
}

impl RichResult {
    /// The bytes of all of its formats.
    pub(super) fn size(&self) -> usize {
        let Self { text, html, markdown, latex, svg, png, jpeg, pdf, javascript, .. } = self;
        let texts = [text, html, markdown, latex, svg, png, jpeg, pdf, javascript];
        let values = [&self.json, &self.data, &self.extra].into_iter().flatten().map(|it| it.get());
        texts.into_iter().flatten().map(String::as_str).chain(values).map(str::len).sum()
    }
}
