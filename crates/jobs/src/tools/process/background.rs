//! `list_processes`, `kill_process` and `write_stdin`

use std::time::Duration;

use belljar_sandbox::Processes;
use belljar_wire::{Capability, Error, ErrorCode, Outcome, ProcessInfo, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::timeout;

use super::log::Log;
use super::{Report, explain_unknown, output, reason};
use crate::tools::builtin::{Job, Kit};
use crate::tools::shown::{Lines, brief, visible};
use crate::tools::{Hints, Tool, ToolOutput};

const MOST_SHOWN_FINISHED: usize = 20;
const LONGEST_SHOWN_COMMAND: usize = 200;
/// For a program to take its input.
const PATIENCE: Duration = Duration::from_secs(30);
/// Nothing marks the end of a program's answer, so it is taken to be the first silence.
const SILENCE: Duration = Duration::from_millis(300);
const LONGEST_ANSWER: Duration = Duration::from_secs(3);

pub(super) fn tools(kit: &Kit, runs_anything: Hints) -> [Tool; 3] {
    let list = "List the processes that are running, and the commands that ended last.";
    let kill = "End a process and all that it started.";
    let write = "Send text to a background process's stdin, and get what it prints right away. \
        End a line with \\n. With a tty, \\u0003 is Ctrl-C.";
    let needs = Capability::Processes;
    [
        kit.tool("list_processes", needs, list, list_processes)
            .returning::<Listed>()
            .with_hints(Hints::READ_ONLY),
        kit.tool("kill_process", needs, kill, kill_process)
            .returning::<Killed>()
            .with_hints(Hints::DESTRUCTIVE.with_idempotent(true)),
        kit.tool("write_stdin", needs, write, write_stdin)
            .returning::<Report>()
            .with_hints(runs_anything),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Serialize, JsonSchema)]
struct Listed {
    /// Those that run come first, then the newest
    processes: Vec<Row>,
    /// The count of all, also of those left out
    total: usize,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    pid: String,
    command: String,
    #[serde(flatten)]
    outcome: Outcome,
}

async fn list_processes(job: Job, _: Nothing) -> Result<ToolOutput> {
    let row = |process: ProcessInfo| Row {
        pid: process.id,
        command: process.command.join(" "),
        outcome: process.outcome,
    };
    let mut processes: Vec<_> =
        Processes::of(&job.sandbox)?.list().await?.into_iter().rev().map(row).collect();
    processes.sort_by_key(|row| row.outcome.has_ended());
    let running = processes.partition_point(|row| !row.outcome.has_ended());

    let (mut lines, record) = (Lines::new(job.room()), job.sandbox.record());
    let fitting = processes.iter().take(running + MOST_SHOWN_FINISHED).take_while(|row| {
        let state = reason::describe(&row.outcome, &record.spec, None);
        lines.push(&visible(&format!(
            "{}  [{state}]  {}",
            row.pid,
            brief(&row.command, LONGEST_SHOWN_COMMAND)
        )))
    });
    let fitting = fitting.count();
    let total = processes.len();
    let text = match total - fitting {
        0 if fitting == 0 => "There are no processes.".to_owned(),
        0 => lines.text.trim_end().to_owned(),
        rest => format!("{}[… {rest} older ones …]", lines.text),
    };
    if job.is_paged() {
        processes.truncate(fitting);
    }
    Ok(ToolOutput::new(text, json!(Listed { processes, total })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct KillArguments {
    #[serde(deserialize_with = "super::pid")]
    pid: String,
}

#[derive(Serialize, JsonSchema)]
struct Killed {
    pid: String,
    #[serde(flatten)]
    outcome: Outcome,
}

async fn kill_process(job: Job, KillArguments { pid }: KillArguments) -> Result<ToolOutput> {
    let processes = Processes::of(&job.sandbox)?;
    let before = processes.status(&pid).await.map_err(|error| explain_unknown(&pid, error))?;
    // Even one that has ended may have left something running.
    let outcome = processes.kill(&pid).await?;
    let text = match before.outcome.has_ended() {
        true => format!(
            "{pid} had ended already: {}.",
            reason::describe(&outcome, &job.sandbox.record().spec, None)
        ),
        false => format!("Killed {pid} and all that it started."),
    };
    Ok(ToolOutput::new(text, json!(Killed { pid, outcome })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteArguments {
    #[serde(deserialize_with = "super::pid")]
    pid: String,
    /// Sent exactly as it is
    text: String,
    /// End the input afterwards
    close: Option<bool>,
}

async fn write_stdin(
    job: Job,
    WriteArguments { pid, text, close }: WriteArguments,
) -> Result<ToolOutput> {
    let before = Log::combined(&job.sandbox, &pid).await?;
    let processes = Processes::of(&job.sandbox)?;
    let sent = timeout(PATIENCE, processes.send(&pid, text.as_bytes(), close == Some(true))).await;
    let sent = sent.map_err(|_| {
        Error::new(
            ErrorCode::Timeout,
            format!("{pid} is not reading its input, so it got only part of the text"),
        )
    })?;
    sent.map_err(|error| match error.hint() {
        Some(_) => {
            error.with_hint("a command has one if it runs in the background, until it is closed")
        }
        None => error,
    })?;

    let mut answer = before.follow(before.length).await?;
    let silence = async { while let Ok(Ok(Some(_))) = timeout(SILENCE, answer.next()).await {} };
    let _ = timeout(LONGEST_ANSWER, silence).await;
    let after = Log::combined(&job.sandbox, &pid).await?;
    Ok(output::since(&job, &after, &pid, before.length).await?.into_output(&job, None).await)
}
