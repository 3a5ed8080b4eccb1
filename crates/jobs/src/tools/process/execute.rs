//! `execute_command`

use std::time::Duration;

use belljar_sandbox::{Capture, Command, Event, Exec, Processes};
use belljar_wire::{Capability, Outcome, Result, State};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::log::{Log, how_to_read, with_line};
use super::plain::{Stripper, plain};
use super::{DEFAULT_TIMEOUT, Report, lossy, reason, seconds};
use crate::tools::builtin::{Job, Kit};
use crate::tools::shown::visible;
use crate::tools::{Tool, ToolOutput};

/// Wide, so that programs cut and wrap little.
const TERMINAL: (u16, u16) = (50, 200);
/// No pager waits for a key, and no prompt redraws its line at each one.
const TERMINAL_VARIABLES: [(&str, &str); 4] =
    [("PAGER", "cat"), ("GIT_PAGER", "cat"), ("PYTHON_BASIC_REPL", "1"), ("NODE_NO_READLINE", "1")];

pub(super) fn tool(kit: &Kit) -> Tool {
    let description = "Run a shell command in the sandbox, and get its output and how it ended. \
        Its stdin is closed unless it runs in the background.";
    let mut tool = kit.tool("execute_command", Capability::Exec, description, execute_command);
    for (argument, needs) in [("background", Capability::Processes), ("tty", Capability::Pty)] {
        if kit.spec_has(|spec| !spec.supports(needs)) {
            tool = tool.without_argument(argument);
        }
    }
    tool.returning::<Report>()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Shell text, for bash or, where there is none, sh
    command: String,
    /// The folder to run in; the workspace by default
    cwd: Option<String>,
    /// Seconds after which it and all that it started are ended; 120 by default, none in the background
    timeout: Option<f64>,
    /// Return a pid at once, for get_process_output, write_stdin and kill_process
    background: Option<bool>,
    /// Give it a terminal, as interactive programs need
    tty: Option<bool>,
    /// Show only this many of the last lines
    tail: Option<u64>,
}

async fn execute_command(job: Job, arguments: Arguments) -> Result<ToolOutput> {
    let mut command = Command::shell(&arguments.command);
    (command.spec.logged, command.spec.combined_log) = (true, true);
    command.spec.timeout = seconds(arguments.timeout)?;
    command.spec.directory = arguments.cwd.as_ref().filter(|cwd| !cwd.is_empty()).map(Into::into);
    if arguments.tty == Some(true) {
        command = command.terminal(TERMINAL.0, TERMINAL.1);
        command
            .spec
            .environment
            .extend(TERMINAL_VARIABLES.map(|(name, value)| (name.into(), value.into())));
    }
    if arguments.background == Some(true) {
        return start(&job, command).await;
    }
    let timeout = *command.spec.timeout.get_or_insert(DEFAULT_TIMEOUT);
    let (report, start) = run(&job, command).await?;
    let output = match arguments.tail {
        None if report.next_offset <= job.room() as u64 => plain(&start),
        tail => excerpt(&job, &report.pid, tail).await.unwrap_or_else(|error| {
            with_line(plain(&start), &format!("… the rest cannot be read: {error} …"))
        }),
    };
    let mut verdict = verdict(&job, &report.outcome, timeout, &output);
    // Only shell text that starts a job is worth a look at the list of processes.
    if arguments.command.replace("&&", "").replace(">&", "").contains('&') {
        verdict.extend(left_running(&job, &report.pid).await);
    }
    Ok(ToolOutput::new(with_line(output, &verdict), json!(report)))
}

async fn start(job: &Job, command: Command) -> Result<ToolOutput> {
    let process = Processes::of(&job.sandbox)?.spawn(command.open_stdin()).await?;
    let pid = visible(&process.id);
    let text = format!(
        "Started in the background with pid {pid}. get_process_output reads what it prints."
    );
    let report = Report { pid: process.id, outcome: process.outcome, ..Report::default() };
    Ok(ToolOutput::new(text, json!(report)))
}

/// Also returns as much of the start of both streams as a model can be shown.
async fn run(job: &Job, command: Command) -> Result<(Report, Vec<u8>)> {
    let mut child = Exec::of(&job.sandbox)?.start(command).await?;
    let [mut stdout, mut stderr] = [(); 2].map(|()| Capture::new(job.output_limit()));
    let (mut start, mut length, mut stripper) = (Vec::new(), 0, Stripper::default());
    let outcome = loop {
        let (capture, bytes) = match child.next().await? {
            Event::Stdout(bytes) => (&mut stdout, bytes),
            Event::Stderr(bytes) => (&mut stderr, bytes),
            Event::Ended(outcome) => break outcome,
            _ => continue,
        };
        capture.push(bytes);
        start.extend(bytes.iter().take(job.room() - start.len()));
        length += bytes.len() as u64;
        job.report_output(&mut stripper, bytes);
    };
    let ((stdout, stdout_dropped_bytes), (stderr, stderr_dropped_bytes)) =
        (stdout.finish(), stderr.finish());
    let report = Report {
        pid: child.id().to_owned(),
        outcome,
        stdout: lossy(stdout),
        stderr: lossy(stderr),
        stdout_dropped_bytes,
        stderr_dropped_bytes,
        next_offset: length,
    };
    Ok((report, start))
}

async fn excerpt(job: &Job, pid: &str, tail: Option<u64>) -> Result<String> {
    let advice = |offset| match job.context.tools().get("get_process_output") {
        Ok(_) => how_to_read(pid, offset),
        Err(_) => "to see them, send the output to a file and use read_file".to_owned(),
    };
    Log::combined(&job.sandbox, pid)
        .await?
        .last_lines(tail, job.room(), advice)
        .await
        .map(|it| it.0)
}

fn verdict(job: &Job, outcome: &Outcome, timeout: Duration, output: &str) -> String {
    let verdict = reason::verdict(outcome, &job.sandbox.record().spec, Some(timeout), output);
    match (outcome.state, job.sandbox.supports(Capability::Processes)) {
        (State::TimedOut, true) => {
            verdict + "; give it a longer timeout, or run it in the background"
        }
        (State::TimedOut, false) => verdict + "; give it a longer timeout",
        _ => verdict,
    }
}

async fn left_running(job: &Job, pid: &str) -> Option<String> {
    let processes = Processes::of(&job.sandbox).ok()?.list().await.ok()?;
    let left = processes
        .into_iter()
        .find(|it| it.left_by.as_deref() == Some(pid) && !it.outcome.has_ended())?;
    Some(format!("; what it started runs on as pid {}", visible(&left.id)))
}
