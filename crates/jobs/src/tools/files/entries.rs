//! `file_stat`, `mkdir` and `delete`

use std::time::{Duration, UNIX_EPOCH};

use belljar_sandbox::Files;
use belljar_wire::{FileKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::tools::builtin::{Job, Kit};
use crate::tools::shown::visible;
use crate::tools::{Hints, Tool, ToolOutput};

/// The end of the year 9999, after which there is no way to write a time.
const LATEST_MS: i64 = 253_402_300_799_000;

pub(super) fn tools(kit: &Kit) -> Vec<Tool> {
    let stat = "Get a path's kind, size, mode and time of last change.";
    let make = "Make a folder and its parents.";
    let remove = "Delete a file, a link or a folder.";
    vec![
        kit.file_tool("file_stat", Hints::READ_ONLY, stat, file_stat).returning::<Facts>(),
        kit.file_tool("mkdir", Hints::ADDITIVE.with_idempotent(true), make, mkdir)
            .returning::<Place>(),
        kit.file_tool("delete", Hints::DESTRUCTIVE.with_idempotent(true), remove, delete)
            .returning::<Place>(),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Place {
    path: String,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    File,
    Directory,
    Symlink,
    Other,
}

impl From<FileKind> for Kind {
    fn from(kind: FileKind) -> Self {
        match kind {
            FileKind::File => Self::File,
            FileKind::Directory => Self::Directory,
            FileKind::Symlink => Self::Symlink,
            _ => Self::Other,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Facts {
    path: String,
    /// Of what a link leads to, if that exists
    kind: Kind,
    is_link: bool,
    size: u64,
    /// In octal, such as "644"
    mode: String,
    modified_at_ms: i64,
}

async fn file_stat(job: Job, Place { path }: Place) -> Result<ToolOutput> {
    let files = Files::of(&job.sandbox)?;
    let own = files.stat_link(&path).await.map_err(|error| job.explain(error))?;
    let is_link = own.kind == FileKind::Symlink;
    let found = if is_link { files.stat(&path).await.unwrap_or(own) } else { own };
    let (kind, mode) = (Kind::from(found.kind), format!("{:o}", found.mode));
    let nature = match kind {
        Kind::Symlink => "a link that leads nowhere".to_owned(),
        _ => format!("{kind:?}{}", if is_link { " (through a link)" } else { "" }).to_lowercase(),
    };
    let time = UNIX_EPOCH + Duration::from_millis(found.modified_at_ms.clamp(0, LATEST_MS) as u64);
    let time = humantime::format_rfc3339_seconds(time);
    let text =
        format!("{}: {nature}, {} bytes, mode {mode}, modified {time}", visible(&path), found.size);
    let facts =
        Facts { path, kind, is_link, size: found.size, mode, modified_at_ms: found.modified_at_ms };
    Ok(ToolOutput::new(text, json!(facts)))
}

async fn mkdir(job: Job, place: Place) -> Result<ToolOutput> {
    Files::of(&job.sandbox)?.mkdir(&place.path).await.map_err(|error| job.explain(error))?;
    Ok(ToolOutput::new(format!("Made {}.", visible(&place.path)), json!(place)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeleteArguments {
    path: String,
    /// Delete a folder with all that is in it
    recursive: Option<bool>,
}

async fn delete(
    job: Job,
    DeleteArguments { path, recursive }: DeleteArguments,
) -> Result<ToolOutput> {
    let files = Files::of(&job.sandbox)?;
    let removed = match recursive {
        Some(true) => files.remove_all(&path).await,
        _ => files.remove(&path).await,
    };
    removed.map_err(|error| match error.message().ends_with("Directory not empty") {
        true => error.with_hint("set recursive to delete all that is in it"),
        false => job.explain(error),
    })?;
    Ok(ToolOutput::new(format!("Deleted {}.", visible(&path)), json!(Place { path })))
}
