//! `write_file`, `edit_file` and `apply_patch`

use std::collections::HashMap;
use std::time::Duration;

use belljar_sandbox::Purpose;
use belljar_wire::text::{Change, Changed, Effect, TextCall, Version};
use belljar_wire::{Call, Error, ErrorCode, OsText, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::tools::builtin::{Job, Kit};
use crate::tools::shown::{counted, visible};
use crate::tools::{Hints, Tool, ToolOutput};

const DEFAULT_EDIT_LIMIT: u64 = 64 << 20;
/// A program in the sandbox can hold the lock that changes wait for.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) fn tools(kit: &Kit) -> Vec<Tool> {
    let write = "Write a whole file as UTF-8, and make its folders. To change part of a file, use edit_file.";
    let edit = "Replace text in a file. old_string must match exactly, indentation included, and \
        only once unless replace_all is set. The file keeps its encoding, line ends and mode.";
    let patch = "Add, change, move and delete files with one patch, which is applied whole or not \
        at all. Give a unified diff, or this form:\n*** Begin Patch\n*** Update File: PATH\n\
        @@ a line above, if needed to tell places apart\n a line that stays\n-old line\n+new line\n\
        *** Add File: PATH\n+line\n*** Delete File: PATH\n*** End Patch";
    vec![
        kit.file_tool("write_file", Hints::DESTRUCTIVE.with_idempotent(true), write, write_file)
            .returning::<Written>(),
        kit.file_tool("edit_file", Hints::DESTRUCTIVE, edit, edit_file).returning::<Edited>(),
        kit.file_tool("apply_patch", Hints::DESTRUCTIVE, patch, apply_patch).returning::<Patched>(),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteArguments {
    path: String,
    content: String,
    /// Whether to replace a file that exists; true by default
    overwrite: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Written {
    path: String,
    change: Effect,
}

async fn write_file(job: Job, arguments: WriteArguments) -> Result<ToolOutput> {
    let WriteArguments { path, content, overwrite } = arguments;
    let size = counted(content.len() as u64, "byte", "bytes");
    let change =
        Change::Write { path: (&path).into(), content, overwrite: overwrite != Some(false) };
    let Changed { path, effect, .. } = only(make(&job, change).await?)?;
    let verb = if effect == Effect::Added { "Created" } else { "Replaced" };
    let text = format!("{verb} {} ({size}).", visible(&path));
    Ok(ToolOutput::new(text, json!(Written { path, change: effect })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EditArguments {
    path: String,
    /// The text to replace, without line numbers
    old_string: String,
    new_string: String,
    /// Replace every match
    replace_all: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Edited {
    path: String,
    replacements: u64,
}

async fn edit_file(job: Job, arguments: EditArguments) -> Result<ToolOutput> {
    let EditArguments { path, old_string: old, new_string: new, replace_all } = arguments;
    let change =
        Change::Edit { path: (&path).into(), old, new, replace_all: replace_all == Some(true) };
    let Changed { path, replacements, line, .. } = only(make(&job, change).await?)?;
    let text = match replacements {
        1 => format!("Edited {} at line {line}.", visible(&path)),
        _ => {
            format!("Edited {} in {replacements} places, the first at line {line}.", visible(&path))
        }
    };
    Ok(ToolOutput::new(text, json!(Edited { path, replacements })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PatchArguments {
    patch: String,
}

#[derive(Serialize, JsonSchema)]
struct Patched {
    files: Vec<Written>,
}

async fn apply_patch(job: Job, arguments: PatchArguments) -> Result<ToolOutput> {
    let changed = make(&job, Change::Patch(arguments.patch)).await?;
    let mut text =
        format!("Applied the patch to {}.", counted(changed.len() as u64, "file", "files"));
    for file in &changed {
        text.push_str(&format!("\n{:?} {}", file.effect, visible(&file.path)));
    }
    let files =
        changed.into_iter().map(|it| Written { path: it.path, change: it.effect }).collect();
    Ok(ToolOutput::new(text, json!(Patched { files })))
}

async fn make(job: &Job, change: Change) -> Result<Vec<Changed>> {
    let wants_versions = job.policy().read_before_write;
    // Held throughout, or the next change could take this one for somebody else's.
    let mut seen = if wants_versions { Some(job.seen.lock().await) } else { None };
    let largest_file = job.policy().edit_limit.map_or(DEFAULT_EDIT_LIMIT, |size| size.0);
    let call = Call::Text(TextCall::Change { change, largest_file, wants_versions });
    let planned =
        tokio::time::timeout(PATIENCE, job.sandbox.call::<Vec<Version>>(&call, Purpose::Work));
    let planned = planned.await.map_err(|_| {
        Error::new(ErrorCode::Timeout, "nothing was changed: the workspace's folder stayed locked")
            .with_hint("end the process that holds a flock on it")
    })?;
    let (versions, mut connection) = planned.map_err(|error| job.explain(error))?;
    if let Some(seen) = &seen {
        versions.iter().try_for_each(|version| require_seen(seen, version))?;
    }
    connection.send(&()).await?;
    let mut changed: Vec<Changed> = connection.receive().await.map_err(|it| job.explain(it))?;
    if let Some(seen) = &mut seen {
        let versions = changed.iter_mut().filter_map(|file| file.version.take());
        seen.extend(versions.map(|version| (version.path, version.fingerprint)));
    }
    Ok(changed)
}

fn require_seen(seen: &HashMap<OsText, u64>, version: &Version) -> Result<()> {
    let (problem, hint) = match seen.get(&version.path) {
        Some(fingerprint) if *fingerprint == version.fingerprint => return Ok(()),
        Some(_) => ("has changed since it was read", "read it again with read_file"),
        None => ("has not been read", "read it with read_file first"),
    };
    let message = format!("nothing was changed: {} {problem}", version.path.display());
    Err(Error::new(ErrorCode::Conflict, message).with_hint(hint))
}

fn only(mut changed: Vec<Changed>) -> Result<Changed> {
    changed.pop().ok_or_else(|| Error::protocol("a change to no file"))
}
