use std::num::NonZeroU16;
use std::sync::Arc;

use belljar::units::Time;
use belljar::{
    CommandOptions, Error, LogOptions, Logs, Outcome, ProcessInfo, Result, Sandbox, Stream, with,
};
use futures_util::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command::{CommandFields, Encoding, LONGEST_PIECE, TerminalSize, signal};
use super::wait_for;
use crate::Server;
use crate::api::{Answer, Api, Created, Failure, Item, Json, LineSender, Lines, Query, RawBody};

pub fn add(api: &mut Api) {
    api.add("GET processes", "listProcesses", "List the processes, oldest first", list);
    api.add("POST processes", "spawnProcess", "Start a background process", spawn);
    api.add("GET processes/{id}", "getProcess", "Describe a process", status);
    api.add("GET processes/{id}/logs", "getLogs", "Read or follow its output", logs);
    api.add("POST processes/{id}/stdin", "writeStdin", "Copy the body to its stdin", send);
    api.add("POST processes/{id}/wait", "waitForProcess", "Wait until it ends or is ready", wait);
    api.add("POST processes/{id}/kill", "killProcess", "End it and all that it started", kill);
    api.add("POST processes/{id}/signal", "signalProcess", "Send it a signal", send_signal);
    api.add("POST processes/{id}/resize", "resizeProcess", "Resize its terminal", resize);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SpawnRequest {
    #[serde(flatten)]
    command: CommandFields,
    #[serde(flatten)]
    how: CommandOptions,
    /// Keeps its stdin open.
    #[serde(default)]
    stdin: bool,
    /// Starts it again, under a new id, whenever the sandbox starts. It lets the sandbox idle.
    #[serde(default)]
    autostart: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LogQuery {
    /// Only this one; both by default.
    stream: Option<Stream>,
    /// Start this many bytes into stdout.
    #[serde(default)]
    stdout_offset: u64,
    /// Start this many bytes into stderr.
    #[serde(default)]
    stderr_offset: u64,
    /// Start no earlier than this many lines before each stream's end.
    tail: Option<u64>,
    /// Go on until the process ends.
    #[serde(default)]
    follow: bool,
    #[serde(default)]
    encoding: Encoding,
}

/// A piece of a process's log.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum LogEvent {
    Output {
        stream: Stream,
        data: String,
        /// The offset in this stream from which a later request goes on.
        next_offset: u64,
        /// How many bytes just before this piece the log had no room for.
        dropped_bytes: u64,
    },
    /// The log's end, with the process's state. Without `follow` it may still be running.
    Ended(Outcome),
    /// The rest could not be read. This comes last.
    Error { error: Error },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StdinQuery {
    /// End its stdin afterwards.
    #[serde(default)]
    close: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitRequest {
    /// Give up after this long, leaving the process as it is.
    timeout: Option<Time>,
    /// Wait only until its output matches this regular expression.
    for_text: Option<String>,
    /// Wait only until this port inside accepts a connection.
    for_port: Option<NonZeroU16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SignalRequest {
    /// Such as `SIGINT`.
    signal: String,
}

impl From<Error> for LogEvent {
    fn from(error: Error) -> Self {
        Self::Error { error }
    }
}

async fn list(sandbox: Sandbox) -> Answer<Json<Vec<ProcessInfo>>> {
    Ok(Json(sandbox.processes()?.list().await?))
}

async fn spawn(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(SpawnRequest { command, how, stdin, autostart }): Json<SpawnRequest>,
) -> Answer<Created<ProcessInfo>> {
    let command = command.with_stdin(how, stdin, &server.policy)?;
    let command = if autostart { command.autostart() } else { command };
    Ok(Created(sandbox.processes()?.spawn(command).await.map_err(Failure::from_inside)?))
}

async fn status(sandbox: Sandbox, Item(id): Item) -> Answer<Json<ProcessInfo>> {
    Ok(Json(sandbox.processes()?.status(&id).await?))
}

async fn logs(
    server: Arc<Server>,
    sandbox: Sandbox,
    Item(id): Item,
    Query(query): Query<LogQuery>,
) -> Answer<Lines<LogEvent>> {
    let offsets = [(Stream::Stdout, query.stdout_offset), (Stream::Stderr, query.stderr_offset)];
    let mut opened = Vec::new();
    for (stream, offset) in offsets {
        if query.stream.is_none_or(|wanted| wanted == stream) {
            let options = LogOptions::new().stream(stream).offset(offset).follow(query.follow);
            let options = with(options, query.tail, LogOptions::tail);
            opened.push((stream, sandbox.processes()?.logs(&id, options).await?));
        }
    }
    Ok(Lines::of(server.clone(), async move |lines| {
        let copy = |(stream, logs)| copy_log(stream, logs, query.encoding, &lines);
        let copied = try_join_all(opened.into_iter().map(copy));
        let states =
            if query.follow { server.life.while_serving(copied).await } else { copied.await };
        // The process has ended only if nothing more can come on any stream.
        let earliest = states?.into_iter().min_by_key(Outcome::has_ended);
        earliest.map(LogEvent::Ended).ok_or_else(|| Error::invalid("stream is stdout or stderr"))
    }))
}

async fn copy_log(
    stream: Stream,
    mut logs: Logs,
    encoding: Encoding,
    lines: &LineSender<LogEvent>,
) -> Result<Outcome> {
    let mut pieces = encoding.pieces();
    while let Some(chunk) = logs.next().await? {
        let (mut dropped_bytes, mut rest) = (chunk.dropped_bytes, &chunk.bytes[..]);
        loop {
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(LONGEST_PIECE));
            let cut_off = if dropped_bytes > 0 { pieces.finish() } else { String::new() };
            let data = cut_off + &pieces.push(piece);
            let next_offset = logs.offset() - rest.len() as u64 - pieces.held();
            lines.send(LogEvent::Output { stream, data, next_offset, dropped_bytes }).await?;
            dropped_bytes = 0;
            if rest.is_empty() {
                break;
            }
        }
    }
    let outcome = logs.outcome().cloned().unwrap_or_default();
    if outcome.has_ended() && pieces.held() > 0 {
        let (data, next_offset) = (pieces.finish(), logs.offset());
        lines.send(LogEvent::Output { stream, data, next_offset, dropped_bytes: 0 }).await?;
    }
    Ok(outcome)
}

async fn send(
    sandbox: Sandbox,
    Item(id): Item,
    Query(query): Query<StdinQuery>,
    body: RawBody,
) -> Answer<()> {
    sandbox.processes()?.send(&id, body, query.close).await.map_err(Failure::from_inside)
}

async fn wait(
    server: Arc<Server>,
    sandbox: Sandbox,
    Item(id): Item,
    Json(WaitRequest { timeout, for_text, for_port }): Json<WaitRequest>,
) -> Answer<Json<Outcome>> {
    let processes = sandbox.processes()?;
    let waited = async {
        if let Some(pattern) = &for_text {
            processes.wait_for_text(&id, pattern).await?;
        }
        if let Some(port) = for_port {
            sandbox.ports()?.wait_for_process(&id, port.get()).await?;
        }
        match for_text.is_some() || for_port.is_some() {
            true => Ok(processes.status(&id).await?.outcome),
            false => processes.wait(&id).await,
        }
    };
    wait_for(&server, &format!("process {id}"), timeout, waited).await
}

async fn kill(sandbox: Sandbox, Item(id): Item) -> Answer<Json<Outcome>> {
    Ok(Json(sandbox.processes()?.kill(&id).await?))
}

async fn send_signal(
    sandbox: Sandbox,
    Item(id): Item,
    Json(body): Json<SignalRequest>,
) -> Answer<()> {
    Ok(sandbox.processes()?.signal(&id, signal(&body.signal)?).await?)
}

async fn resize(sandbox: Sandbox, Item(id): Item, Json(size): Json<TerminalSize>) -> Answer<()> {
    Ok(sandbox.processes()?.resize(&id, size.rows, size.columns).await?)
}
