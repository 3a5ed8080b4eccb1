//! `list_files` and `grep`

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use belljar_wire::text::{Found, FoundLine, ListQuery, Listing, SearchQuery, TextCall, Walk};
use belljar_wire::{Error, FileKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entries::Kind;
use crate::tools::builtin::{Job, Kit};
use crate::tools::shown::{Lines, counted, visible};
use crate::tools::{Hints, Tool, ToolOutput};

/// The paths and lines that a program gets from one call.
const LARGEST_RESULT: usize = 4 << 20;
/// Of a longer line, a model is shown the part around the match.
const LONGEST_SHOWN_LINE: usize = 500;
const LONGEST_LINE: usize = 64 << 10;
const MOST_CONTEXT_LINES: usize = 1000;
const MOST_NAMED_GAPS: usize = 3;

pub(super) fn tools(kit: &Kit) -> Vec<Tool> {
    let list = "List the files and folders under a path, at any depth. Folders end with a slash. \
        What .gitignore names is left out.";
    let search = "Search files for a regular expression, and get each matching line as \
        path:line:text. Binary files and what .gitignore names are left out.";
    vec![
        kit.file_tool("list_files", Hints::READ_ONLY, list, list_files).returning::<Listed>(),
        kit.file_tool("grep", Hints::READ_ONLY, search, grep).returning::<Matches>(),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListArguments {
    /// The folder; the workspace by default
    path: Option<String>,
    /// A glob for names, such as *.{ts,tsx}, or for paths, such as src/**/*.rs
    pattern: Option<String>,
    /// 1 lists only what is directly in the folder
    max_depth: Option<NonZeroUsize>,
    /// Also list names that start with a dot
    show_hidden: Option<bool>,
    /// Also list what .gitignore names
    include_ignored: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    entries: Vec<Entry>,
    /// The count of all entries; those left out are the deepest
    total: u64,
    /// What could not be looked at, and so is not in the count
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    path: String,
    kind: Kind,
}

async fn list_files(job: Job, arguments: ListArguments) -> Result<ToolOutput> {
    let names_hidden = arguments.pattern.as_deref().is_some_and(|pattern| {
        Path::new(pattern).iter().any(|name| name.len() > 1 && name.as_encoded_bytes()[0] == b'.')
    });
    let walk = Walk {
        includes_hidden: arguments.show_hidden.unwrap_or(names_hidden),
        most_depth: arguments.max_depth.map(NonZeroUsize::get),
        ..walk(&job, arguments.path, arguments.pattern, arguments.include_ignored)
    };
    let query = ListQuery { walk, most_bytes: most_bytes(&job) };
    let Listing { mut entries, total, unreadable } = job.ask(TextCall::List(query)).await?;

    let line = |(path, kind): &(String, FileKind)| {
        visible(path) + if *kind == FileKind::Directory { "/" } else { "" }
    };
    let mut room = Lines::new(job.room());
    let fitting = entries.iter().take_while(|entry| room.push(&line(entry))).count();
    let mut shown: Vec<_> = entries[..fitting].iter().collect();
    shown.sort_by_key(|(path, _)| Path::new(path));
    let mut text: String = shown.into_iter().map(|entry| line(entry) + "\n").collect();
    match total.saturating_sub(fitting as u64) {
        0 if total == 0 => {
            text.push_str("No files. Hidden and ignored ones are listed only on request.\n")
        }
        0 => {}
        rest => text.push_str(&format!(
            "[… {rest} more of {total}, the deepest; narrow it with path or pattern …]\n"
        )),
    }
    if job.is_paged() {
        entries.truncate(fitting);
    }
    let incomplete = incomplete(unreadable, &[]);
    let entries = entries.into_iter().map(|(path, kind)| Entry { path, kind: kind.into() });
    let mut entries = within_value(&job, entries, incomplete.as_deref());
    entries.sort_by(|one, other| Path::new(&one.path).cmp(Path::new(&other.path)));
    let text = finished(text, incomplete.as_deref());
    Ok(ToolOutput::new(text, json!(Listed { entries, total, incomplete })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GrepArguments {
    /// A regular expression in ripgrep's syntax, matched within each line
    pattern: String,
    /// A file or a folder; the workspace by default
    path: Option<String>,
    /// Search only these files, such as *.py or src/**/*.rs; a leading ! excludes
    glob: Option<String>,
    /// Lines to show before and after each match
    context_lines: Option<usize>,
    /// True by default
    case_sensitive: Option<bool>,
    /// The most matches in each file
    max_count: Option<NonZeroU64>,
    /// Also search what .gitignore names
    include_ignored: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Matches {
    /// By path and line
    matches: Vec<FoundLine>,
    /// The count of all matching lines, also of those left out
    total: u64,
    /// What was not searched, and so is not in the count
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<String>,
}

async fn grep(job: Job, arguments: GrepArguments) -> Result<ToolOutput> {
    let context_lines = arguments.context_lines.unwrap_or(0);
    if context_lines > MOST_CONTEXT_LINES {
        let error = Error::invalid(format!("context_lines can be {MOST_CONTEXT_LINES} at most"));
        return Err(error.with_hint("read_file shows more"));
    }
    let query = SearchQuery {
        walk: walk(&job, arguments.path, arguments.glob, arguments.include_ignored),
        pattern: arguments.pattern,
        is_case_sensitive: arguments.case_sensitive != Some(false),
        context_lines,
        most_in_file: arguments.max_count.map(NonZeroU64::get),
        longest_line: if job.is_paged() {
            LONGEST_SHOWN_LINE.min(job.room() / 4)
        } else {
            LONGEST_LINE
        },
        most_bytes: most_bytes(&job),
    };
    let Found { mut lines, matches, files, unreadable, unsearched } =
        job.ask(TextCall::Search(query)).await?;

    let (mut shown, mut before) = (Lines::new(job.room()), None::<&FoundLine>);
    let fitting = lines.iter().take_while(|found| {
        let is_apart =
            |before: &FoundLine| before.path != found.path || found.line.abs_diff(before.line) > 1;
        let gap = if before.replace(found).is_some_and(is_apart) && context_lines > 0 {
            "--\n"
        } else {
            ""
        };
        let mark = if found.is_context { '-' } else { ':' };
        shown.push(&format!(
            "{gap}{}{mark}{}{mark}{}",
            visible(&found.path),
            found.line,
            visible(&found.text)
        ))
    });
    let fitting = fitting.count();
    let shown_matches = lines[..fitting].iter().filter(|found| !found.is_context).count() as u64;
    match matches.saturating_sub(shown_matches) {
        0 if matches == 0 => shown.text.push_str("No matches.\n"),
        0 => {}
        rest => shown.text.push_str(&format!(
            "[… {rest} more of {matches} matches in {}; narrow it with path, glob or max_count …]\n",
            counted(files, "file", "files")
        )),
    }
    if job.is_paged() {
        lines.truncate(fitting);
    }
    let incomplete = incomplete(unreadable, &unsearched);
    let lines = within_value(&job, lines, incomplete.as_deref());
    let text = finished(shown.text, incomplete.as_deref());
    Ok(ToolOutput::new(text, json!(Matches { matches: lines, total: matches, incomplete })))
}

/// Models send an empty string for an argument that they mean to leave out.
fn walk(
    job: &Job,
    path: Option<String>,
    glob: Option<String>,
    includes_ignored: Option<bool>,
) -> Walk {
    Walk {
        path: path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".").into(),
        glob: glob.filter(|glob| !glob.is_empty()),
        includes_hidden: true,
        includes_ignored: includes_ignored == Some(true),
        most_depth: None,
        may_use_threads: job.sandbox.record().spec.pids.is_none(),
    }
}

fn most_bytes(job: &Job) -> usize {
    if job.is_paged() { LARGEST_RESULT.min(4 * job.room()) } else { LARGEST_RESULT }
}

/// The first items, as many as the caller can take beside `note`.
fn within_value<T: Serialize>(
    job: &Job,
    items: impl IntoIterator<Item = T>,
    note: Option<&str>,
) -> Vec<T> {
    let mut room = job.value_room().saturating_sub(json!(note).to_string().len());
    let fits = |item: &T| {
        let length = serde_json::to_vec(item).map_or(0, |json| json.len()) + 1;
        room.checked_sub(length).map(|left| room = left).is_some()
    };
    items.into_iter().take_while(fits).collect()
}

fn incomplete(unreadable: u64, unsearched: &[String]) -> Option<String> {
    let (named, rest) = unsearched.split_at(unsearched.len().min(MOST_NAMED_GAPS));
    let mut gaps: Vec<_> =
        named.iter().map(|it| format!("not searched: {}", visible(it))).collect();
    gaps.extend((!rest.is_empty()).then(|| format!("and {} more like that", rest.len())));
    let paths = counted(unreadable, "path", "paths");
    gaps.extend((unreadable > 0).then(|| format!("{paths} could not be read")));
    (!gaps.is_empty()).then(|| gaps.join("; "))
}

fn finished(mut text: String, incomplete: Option<&str>) -> String {
    match incomplete {
        Some(note) => text.extend(["[", note, "]"]),
        None => drop(text.pop()),
    }
    text
}
