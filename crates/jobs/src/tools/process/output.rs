//! `get_process_output`

use std::time::Duration;

use belljar_sandbox::Processes;
use belljar_wire::{Capability, Result, Stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::log::{Log, how_to_read, with_line};
use super::plain::{Stripper, plain};
use super::{DEFAULT_TIMEOUT, Report, lossy, reason, seconds};
use crate::tools::builtin::{Job, Kit};
use crate::tools::{Hints, Tool, ToolOutput};

pub(super) fn tool(kit: &Kit) -> Tool {
    let description = "Read what a process has printed, and its state. Give the offset from the \
        last result to get only what is new.";
    let tool =
        kit.tool("get_process_output", Capability::Processes, description, get_process_output);
    tool.returning::<Report>().with_hints(Hints::READ_ONLY)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    #[serde(deserialize_with = "super::pid")]
    pid: String,
    /// Only this many of the last lines
    tail: Option<u64>,
    /// First wait for the process to end
    wait: Option<bool>,
    /// The most seconds to wait; 120 by default. The process runs on afterwards
    timeout: Option<f64>,
    /// Read on from this many bytes into the output
    offset: Option<u64>,
}

async fn get_process_output(job: Job, arguments: Arguments) -> Result<ToolOutput> {
    let Arguments { pid, tail, wait, timeout, offset } = arguments;
    let timeout = seconds(timeout)?.unwrap_or(DEFAULT_TIMEOUT);
    let waited = (wait == Some(true)).then_some(timeout);
    if waited.is_some()
        && let Ok(ended) = tokio::time::timeout(timeout, await_end(&job, &pid, offset)).await
    {
        ended?;
    }
    let log = Log::combined(&job.sandbox, &pid).await?;
    let reading = match offset {
        Some(offset) => since(&job, &log, &pid, offset.max(log.start_of_last(tail).await?)).await?,
        None => latest(&job, &log, &pid, tail).await?,
    };
    Ok(reading.into_output(&job, waited).await)
}

async fn await_end(job: &Job, pid: &str, offset: Option<u64>) -> Result<()> {
    let log = Log::combined(&job.sandbox, pid).await?;
    if job.context.options.listener.is_some() {
        let recent = log.length.saturating_sub(job.room() as u64);
        let (mut logs, mut stripper) =
            (log.follow(recent.max(offset.unwrap_or(0))).await?, Stripper::default());
        // If the sandbox dies meanwhile, the wait below says so.
        while let Ok(Some(chunk)) = logs.next().await {
            job.report_output(&mut stripper, &chunk.bytes);
        }
    }
    Processes::of(&job.sandbox)?.wait(pid).await.map(drop)
}

/// Output for a model and for a program.
pub(super) struct Reading {
    text: String,
    /// Where the text ends.
    offset: u64,
    report: Report,
}

async fn latest(job: &Job, log: &Log, pid: &str, tail: Option<u64>) -> Result<Reading> {
    let stdout = Log::open(&job.sandbox, pid, Stream::Stdout).await?;
    let stderr = Log::open(&job.sandbox, pid, Stream::Stderr).await?;
    let is_apart = log.stream == Stream::Stdout && stderr.length > 0;
    let room = if is_apart { job.room() / 3 } else { job.room() };
    let (mut text, offset) = log.last_lines(tail, room, |offset| how_to_read(pid, offset)).await?;
    if is_apart {
        let advice = |_| "the user can read them with `belljar logs`".to_owned();
        text = with_line(text, "stderr:") + "\n" + &stderr.last_lines(tail, room, advice).await?.0;
    }
    let mut report = Report {
        pid: pid.to_owned(),
        outcome: log.outcome.clone(),
        next_offset: offset,
        ..Report::default()
    };
    (report.stdout, report.stdout_dropped_bytes) = kept(job, &stdout, tail).await?;
    (report.stderr, report.stderr_dropped_bytes) = kept(job, &stderr, tail).await?;
    Ok(Reading { text, offset, report })
}

async fn kept(job: &Job, log: &Log, tail: Option<u64>) -> Result<(String, u64)> {
    Ok(log.ends(log.start_of_last(tail).await?, job.output_limit()).await?.joined())
}

/// An offset counts both streams, so both come as stdout, as they do from a terminal.
pub(super) async fn since(job: &Job, log: &Log, pid: &str, offset: u64) -> Result<Reading> {
    let mut shown = log.piece(offset, job.room()).await?;
    let is_cut = log.length.saturating_sub(shown.offset) > job.room() as u64
        || log.outcome.has_ended() && shown.end() < log.length;
    if is_cut {
        shown.end_at_line();
    }
    let mut text = match shown.offset.saturating_sub(offset) {
        // So little is the rest of a character.
        0..4 => plain(&shown.bytes),
        lost => format!("[… {lost} bytes that the log had no room for …]\n{}", plain(&shown.bytes)),
    };
    let end = shown.end();
    if is_cut {
        let rest = log.length.saturating_sub(end);
        text = with_line(text, &format!("… {rest} more bytes; {} …", how_to_read(pid, end)));
    }
    let piece =
        if job.is_paged() { shown } else { log.piece(offset, job.output_limit().max(4)).await? };
    let report = Report {
        pid: pid.to_owned(),
        outcome: log.outcome.clone(),
        next_offset: piece.end(),
        stdout_dropped_bytes: piece.offset.saturating_sub(offset),
        stdout: lossy(piece.bytes),
        ..Report::default()
    };
    Ok(Reading { text, offset: end, report })
}

impl Reading {
    pub async fn into_output(self, job: &Job, waited: Option<Duration>) -> ToolOutput {
        let Self { text, offset, mut report } = self;
        report.outcome.hints = belljar_sandbox::explain(&job.sandbox, &report.outcome, &text).await;
        let mut verdict = reason::verdict(&report.outcome, &job.sandbox.record().spec, None, &text);
        if !report.outcome.has_ended() {
            verdict.extend(
                waited.map(|time| format!("; the wait ended after {} s", time.as_secs_f64())),
            );
            verdict.extend(text.is_empty().then_some("; no new output"));
            verdict.push_str(&format!("; next offset {offset}"));
        }
        ToolOutput::new(with_line(text, &verdict), json!(report))
    }
}
