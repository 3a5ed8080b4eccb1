//! `read_file`

use std::num::NonZeroU64;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar_sandbox::Files;
use belljar_wire::Result;
use belljar_wire::text::{Content, Page, ReadQuery, Reading, TextCall};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::image::hidden_by;
use crate::tools::builtin::{Job, Kit};
use crate::tools::shown::{self, Lines, visible};
use crate::tools::{Hints, Tool, ToolOutput};

/// What a program gets from one call.
const LARGEST_PAGE: usize = 16 << 20;
/// It is 5 MiB in base64, the most that models' APIs take.
const LARGEST_IMAGE: usize = 15 << 18;
/// For a line's number.
const MARGIN: usize = 22;

pub(super) fn tools(kit: &Kit) -> Vec<Tool> {
    let description = "Read a file. Text comes with line numbers, which are not part of the file; \
        a long file comes a page at a time. Images are shown, and other binary files described.";
    vec![kit.file_tool("read_file", Hints::READ_ONLY, description, read_file).returning::<Read>()]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    /// The first line to read, from 1
    offset: Option<u64>,
    /// The most lines to read
    limit: Option<NonZeroU64>,
    /// The first character to read of the first line, from 1; for very long lines
    column: Option<u64>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Read {
    /// The text, without line numbers; empty for a binary file
    content: String,
    /// The offset that reads on, if there is more
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<u64>,
    /// The column that reads on, if the content ends within a line
    #[serde(skip_serializing_if = "Option::is_none")]
    next_column: Option<u64>,
    /// The type of a binary file
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
}

/// A line and a character in it, both from 1.
#[derive(Clone, Copy)]
struct Position {
    line: u64,
    column: u64,
}

async fn read_file(job: Job, arguments: Arguments) -> Result<ToolOutput> {
    let from_one = |number: Option<u64>| number.unwrap_or(1).max(1);
    let start = Position { line: from_one(arguments.offset), column: from_one(arguments.column) };
    let largest = if job.is_paged() { 4 * job.room() } else { job.value_room() };
    let query = ReadQuery {
        path: (&arguments.path).into(),
        skipped_lines: start.line - 1,
        skipped_characters: start.column - 1,
        most_lines: arguments.limit.map_or(u64::MAX, NonZeroU64::get),
        most_bytes: LARGEST_PAGE.min(largest),
        wants_version: job.policy().read_before_write,
    };
    let Reading { size, version, content } = job.ask(TextCall::Read(query)).await?;
    if let Some(version) = version {
        job.seen.lock().await.insert(version.path, version.fingerprint);
    }
    match content {
        Content::Text(_) if size == 0 && is_hidden(&job, &arguments.path).await? => {
            let text = "The user has hidden this file from the sandbox, so it reads as empty.";
            Ok(ToolOutput::new(text.to_owned(), json!(Read::default())))
        }
        Content::Text(page) => Ok(text(&job, page, start, size)),
        Content::Binary { media_type } => binary(&job, &arguments.path, media_type, size).await,
    }
}

async fn is_hidden(job: &Job, path: &str) -> Result<bool> {
    let record = job.sandbox.record();
    let Some(workspace) = &record.spec.workspace else { return Ok(false) };
    let real = Files::of(&job.sandbox)?.real_path(path).await?;
    Ok(hidden_by(&record.spec, workspace)?(&real, false))
}

fn text(job: &Job, mut page: Page, start: Position, size: u64) -> ToolOutput {
    // Only a first line is ever split.
    if let Some(end) = page.text.rfind('\n').filter(|_| page.has_more) {
        page.text.truncate(end + 1);
    }
    let (mut text, shown_length) = numbered(&page.text, start.line, job.room());
    let is_cut = page.has_more || shown_length < page.text.len();
    if is_cut {
        text.push_str(&sequel(start.after(&page.text[..shown_length]), page.total_lines, size));
    } else if text.is_empty() {
        text = match page.total_lines.unwrap_or_default() {
            0 => "The file is empty.".to_owned(),
            lines => format!(
                "There is nothing there: the file has {}.",
                shown::counted(lines, "line", "lines")
            ),
        };
    }
    if job.is_paged() {
        page.text.truncate(shown_length);
        page.has_more = is_cut;
    }
    let next = page.has_more.then(|| start.after(&page.text));
    let read = Read {
        next_offset: next.map(|next| next.line),
        next_column: next.map(|next| next.column).filter(|column| *column > 1),
        content: page.text,
        media_type: None,
    };
    ToolOutput::new(text, json!(read))
}

/// The lines that fit, and the length of what they show. Only a first line is ever split.
fn numbered(text: &str, first_line: u64, room: usize) -> (String, usize) {
    let (mut lines, mut length) = (Lines::new(room), 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let number = first_line.saturating_add(index as u64);
        let render = |line: &str| {
            format!("{number:>6}\t{}", visible(line.lines().next().unwrap_or_default()))
        };
        if lines.push(&render(shown::head(line, room))) {
            length += line.len();
            continue;
        }
        let mut part = shown::head(line, room - MARGIN);
        while index == 0 && !lines.push(&render(part)) {
            part = shown::head(part, part.chars().count() / 2);
        }
        length += if index == 0 { part.len() } else { 0 };
        break;
    }
    (lines.text, length)
}

fn sequel(next: Position, total_lines: Option<u64>, size: u64) -> String {
    let Position { line, column } = next;
    let rest = match total_lines {
        Some(total) => {
            let left = total.saturating_sub(line - u64::from(column == 1));
            format!("{} of {total}", shown::counted(left, "more line", "more lines"))
        }
        None => format!("more of this file of {size} bytes"),
    };
    match column {
        1 => format!("[… {rest}; read on with offset {line} …]"),
        _ => format!(
            "[… the rest of line {line}, and {rest}; read on with offset {line} and column {column} …]"
        ),
    }
}

impl Position {
    fn after(self, text: &str) -> Self {
        let last = text.rsplit('\n').next().unwrap_or_default();
        let column = if last.len() == text.len() { self.column } else { 1 };
        Self {
            line: self.line.saturating_add(text.matches('\n').count() as u64),
            column: column.saturating_add(last.chars().count() as u64),
        }
    }
}

async fn binary(job: &Job, path: &str, media_type: String, size: u64) -> Result<ToolOutput> {
    let media_type = visible(shown::head(&media_type, 100));
    let facts = format!("{media_type}, {size} bytes");
    let structured = json!(Read { media_type: Some(media_type.clone()), ..Read::default() });
    if !media_type.starts_with("image/") {
        let text = format!("This is a binary file ({facts}), so it is not shown.");
        return Ok(ToolOutput::new(text, structured));
    }
    let (mut reader, mut bytes) = (Files::of(&job.sandbox)?.open(path, 0).await?, Vec::new());
    while let Some(piece) = reader.next().await? {
        bytes.extend(piece);
        if bytes.len().max(size as usize) > LARGEST_IMAGE {
            let limit = shown::size(LARGEST_IMAGE as u64);
            let text = format!(
                "This image ({facts}) is larger than {limit}, so it is not shown. Read a smaller copy."
            );
            return Ok(ToolOutput::new(text, structured));
        }
    }
    let output = ToolOutput::new(format!("An image ({facts})."), structured);
    Ok(output.with_image(media_type, BASE64_STANDARD.encode(bytes)))
}
