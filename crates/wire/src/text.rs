//! Reading, searching and editing text for the agent tools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FileKind, OsText};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextCall {
    /// A `Reading`.
    Read(ReadQuery),
    /// A `Found`.
    Search(SearchQuery),
    /// A `Listing`.
    List(ListQuery),
    /// Once no other change is under way, the `Version` of each file that would be replaced; the
    /// caller sends `()` to go on; then a `Changed` for each file.
    Change { change: Change, largest_file: u64, wants_versions: bool },
}

/// What a file held at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// With no links in it.
    pub path: OsText,
    pub fingerprint: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadQuery {
    pub path: OsText,
    pub skipped_lines: u64,
    /// Of the first line that is read.
    pub skipped_characters: u64,
    pub most_lines: u64,
    /// Of the text as JSON.
    pub most_bytes: usize,
    pub wants_version: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reading {
    pub size: u64,
    pub version: Option<Version>,
    pub content: Content,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(Page),
    Binary { media_type: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Page {
    /// It ends within a line only at the end of the file, or at `most_bytes`.
    pub text: String,
    pub has_more: bool,
    /// Not counted in a very large file, unless its end was reached.
    pub total_lines: Option<u64>,
}

/// The files to look at.
#[derive(Debug, Serialize, Deserialize)]
pub struct Walk {
    pub path: OsText,
    pub glob: Option<String>,
    pub includes_hidden: bool,
    pub includes_ignored: bool,
    pub most_depth: Option<usize>,
    /// Threads count towards a limit on pids.
    pub may_use_threads: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SearchQuery {
    pub walk: Walk,
    pub pattern: String,
    pub is_case_sensitive: bool,
    pub context_lines: usize,
    pub most_in_file: Option<u64>,
    pub longest_line: usize,
    pub most_bytes: usize,
}

/// The first lines by path that fit, and counts of all.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Found {
    pub lines: Vec<FoundLine>,
    pub matches: u64,
    pub files: u64,
    pub unreadable: u64,
    /// Each names a part of a file that was not searched, and why.
    #[serde(default)]
    pub unsearched: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FoundLine {
    pub path: String,
    pub line: u64,
    pub text: String,
    /// It is only near a match.
    pub is_context: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListQuery {
    pub walk: Walk,
    pub most_bytes: usize,
}

/// The entries that fit, shallowest first, and the count of all.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub entries: Vec<(String, FileKind)>,
    pub total: u64,
    pub unreadable: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Write { path: OsText, content: String, overwrite: bool },
    Edit { path: OsText, old: String, new: String, replace_all: bool },
    Patch(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Changed {
    /// Relative to the workspace, if it is in there.
    pub path: String,
    pub effect: Effect,
    pub version: Option<Version>,
    /// Of an edit.
    pub replacements: u64,
    /// The line of an edit's first replacement.
    pub line: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Added,
    Modified,
    Deleted,
}
