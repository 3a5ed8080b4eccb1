//! Commands that a client waits for: all at once, as lines, or on a WebSocket.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use axum::body::Bytes;
use belljar::units::Size;
use belljar::{
    Child, ChildStdin, Command, CommandOptions, Error, Event, Outcome, Output, Result, Sandbox,
    Stream, with,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::command::{CommandFields, Encoding, LONGEST_PIECE, signal};
use crate::Server;
use crate::api::{
    Answer, Api, Failure, Incoming, Json, LineSender, Lines, Socket, Upgrade, Upgraded,
};

const STDOUT_FRAME: u8 = 1;
const STDERR_FRAME: u8 = 2;
/// Past this many messages of stdin that the program has not read, its client waits.
const UNREAD_MESSAGES: usize = 4;

pub fn add(api: &mut Api) {
    api.add("POST exec", "exec", "Run a command to its end", run);
    api.add("POST exec/stream", "streamExec", "Run a command, and stream its output", stream);
    api.add("GET exec", "openExecSocket", "Run commands in turn, with stdin and signals", open);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExecRequest {
    #[serde(flatten)]
    command: CommandFields,
    #[serde(flatten)]
    how: CommandOptions,
    /// All of its stdin.
    input: Option<String>,
    /// Of `input`, `stdout` and `stderr`.
    #[serde(default)]
    encoding: Encoding,
    /// How much of each stream is kept; 1 MiB by default.
    output_limit: Option<Size>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StreamExecRequest {
    #[serde(flatten)]
    command: CommandFields,
    #[serde(flatten)]
    how: CommandOptions,
    /// All of its stdin.
    input: Option<String>,
    /// Of `input` and `data`.
    #[serde(default)]
    encoding: Encoding,
}

/// What a client says on a command socket. A binary message is stdin.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum CommandMessage {
    /// Starts a command, once the last has ended.
    Start {
        #[serde(flatten)]
        command: Box<CommandFields>,
        #[serde(flatten)]
        how: Box<CommandOptions>,
        /// Keeps its stdin open.
        #[serde(default)]
        stdin: bool,
    },
    /// Joins a process's terminal in place of starting a command. Its first output draws its
    /// screen, and closing the socket leaves it running.
    Attach {
        /// By default, the newest process that has a terminal.
        id: Option<String>,
        rows: u16,
        columns: u16,
    },
    /// Ends its input.
    CloseStdin,
    /// Signals all of its processes.
    Signal { signal: String },
    /// Ends it with this signal, SIGTERM by default, and after its grace period SIGKILL.
    Cancel { signal: Option<String> },
    /// Changes the size of its terminal.
    Resize { rows: u16, columns: u16 },
}

/// What a command did.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CommandEvent {
    /// It has this id among the sandbox's processes.
    Started { id: String },
    /// On a socket, output is a binary message instead: 1 for stdout or 2 for stderr, and the bytes.
    Output { stream: Stream, data: String },
    /// It has ended. This comes last.
    Ended(Outcome),
    /// It could not be started, or its end is unknown. This comes last.
    Error { error: Error },
}

type CommandSocket = Socket<CommandMessage, CommandEvent>;

impl From<Error> for CommandEvent {
    fn from(error: Error) -> Self {
        Self::Error { error }
    }
}

async fn run(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(ExecRequest { command, how, input, encoding, output_limit }): Json<ExecRequest>,
) -> Answer<Json<Output>> {
    let limit = output_limit.map(|size| server.policy.judge_buffer("output_limit", size.0));
    let command =
        with(command.command(how, &server.policy)?, encoding.read(input)?, Command::input);
    let command = with(command, limit.transpose()?, |it, bytes| it.output_limit(bytes as usize));
    let mut output = sandbox.exec()?.run(command).await.map_err(Failure::from_inside)?;
    if encoding == Encoding::Base64 {
        for bytes in [&mut output.stdout, &mut output.stderr] {
            *bytes = encoding.pieces().push(bytes).into_bytes();
        }
    }
    Ok(Json(output))
}

async fn stream(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(StreamExecRequest { command, how, input, encoding }): Json<StreamExecRequest>,
) -> Answer<Lines<CommandEvent>> {
    let input = encoding.read(input)?;
    let command = command.with_stdin(how, input.is_some(), &server.policy)?;
    let mut child = sandbox.exec()?.start(command).await.map_err(Failure::from_inside)?;
    let (writer, unwritten) = mpsc::channel(1);
    let _ = writer.try_send(input.unwrap_or_default().into());
    let feeding = feed(child.take_stdin(), unwritten);
    Ok(Lines::of(server, async move |lines| {
        tokio::select! {
            last = write_lines(child, encoding, lines) => last,
            never = feeding => never,
        }
    }))
}

async fn write_lines(
    mut child: Child,
    encoding: Encoding,
    lines: LineSender<CommandEvent>,
) -> Result<CommandEvent> {
    lines.send(CommandEvent::Started { id: child.id().to_owned() }).await?;
    let (mut stdout, mut stderr) = (encoding.pieces(), encoding.pieces());
    let send = async |stream, data: String| match data.is_empty() {
        true => Ok(()),
        false => lines.send(CommandEvent::Output { stream, data }).await,
    };
    loop {
        let (stream, pieces, bytes) = match child.next().await? {
            Event::Stdout(bytes) => (Stream::Stdout, &mut stdout, bytes),
            Event::Stderr(bytes) => (Stream::Stderr, &mut stderr, bytes),
            Event::Ended(outcome) => {
                send(Stream::Stdout, stdout.finish()).await?;
                send(Stream::Stderr, stderr.finish()).await?;
                return Ok(CommandEvent::Ended(outcome));
            }
            _ => continue,
        };
        for piece in bytes.chunks(LONGEST_PIECE) {
            send(stream, pieces.push(piece)).await?;
        }
    }
}

/// Closes stdin once the sender has gone, and never completes.
async fn feed<T>(stdin: Option<ChildStdin>, mut unwritten: mpsc::Receiver<Bytes>) -> T {
    if let Some(mut stdin) = stdin {
        while let Some(bytes) = unwritten.recv().await {
            // A program need not read all of its input.
            let _ = stdin.write(&bytes).await;
        }
        let _ = stdin.close().await;
    }
    drop(unwritten);
    pending().await
}

async fn open(
    server: Arc<Server>,
    sandbox: Sandbox,
    upgrade: Upgrade<CommandMessage, CommandEvent>,
) -> Answer<Upgraded> {
    // The sandbox is found again for each command: it may have been changed or replaced.
    let name = sandbox.name().to_owned();
    Ok(upgrade.accept(async move |mut socket| {
        loop {
            if let Err(reason) = take_a_turn(&server, &name, &mut socket).await {
                return (socket, reason);
            }
        }
    }))
}

/// An error is the socket's end. One that is only a command's is sent.
async fn take_a_turn(server: &Server, name: &str, socket: &mut CommandSocket) -> Result<()> {
    let message = server.life.while_serving(socket.receive()).await?;
    let started = match message {
        Incoming::Message(CommandMessage::Start { command, how, stdin }) => {
            let start = async {
                let command = command.with_stdin(*how, stdin, &server.policy)?;
                server.served(name)?.sandbox.exec()?.start(command).await
            };
            start.await
        }
        Incoming::Message(CommandMessage::Attach { id, rows, columns }) => {
            let attach = async {
                server.served(name)?.sandbox.processes()?.attach(id.as_deref(), rows, columns).await
            };
            attach.await
        }
        // Anything else was meant for the last command, and came too late.
        _ => return Ok(()),
    };
    let last = match started {
        Ok(child) => server.life.until_end(attend(child, socket)).await?,
        Err(error) => error.into(),
    };
    socket.send(last).await
}

async fn attend(mut child: Child, socket: &mut CommandSocket) -> Result<CommandEvent> {
    socket.send(CommandEvent::Started { id: child.id().to_owned() }).await?;
    let (writer, unwritten) = mpsc::channel(UNREAD_MESSAGES);
    let (mut writer, control) = (Some(writer), child.control());
    let mut feeding = pin!(feed(child.take_stdin(), unwritten));
    loop {
        let full = writer.clone().filter(|writer| writer.capacity() == 0 && !writer.is_closed());
        let has_room = async {
            drop(full.as_ref()?.reserve().await);
            Some(())
        };
        let message = tokio::select! {
            event = child.next() => {
                let (stream, bytes) = match event {
                    Ok(Event::Stdout(bytes)) => (STDOUT_FRAME, bytes),
                    Ok(Event::Stderr(bytes)) => (STDERR_FRAME, bytes),
                    Ok(Event::Ended(outcome)) => return Ok(CommandEvent::Ended(outcome)),
                    // A client has no shell to go back to.
                    Ok(Event::Suspended) => {
                        let _ = control.resume().await;
                        continue;
                    }
                    Ok(_) => continue,
                    Err(error) => return Ok(error.into()),
                };
                socket.send_bytes([&[stream], bytes].concat()).await?;
                continue;
            }
            Some(()) = has_room => continue,
            message = socket.receive_if(full.is_none()) => message?,
            never = &mut feeding => never,
        };
        // These fail only if the command has ended or has no terminal, and that is no fault.
        let _ = match message {
            Incoming::Bytes(bytes) => {
                writer.as_ref().map(|writer| writer.try_send(bytes));
                continue;
            }
            Incoming::Message(CommandMessage::CloseStdin) => {
                writer = None;
                continue;
            }
            Incoming::Message(CommandMessage::Signal { signal: name }) => {
                control.signal(signal(&name)?).await
            }
            Incoming::Message(CommandMessage::Cancel { signal: name }) => {
                control.cancel(signal(name.as_deref().unwrap_or("TERM"))?).await
            }
            Incoming::Message(CommandMessage::Resize { rows, columns }) => {
                control.resize(rows, columns).await
            }
            Incoming::Message(CommandMessage::Start { .. } | CommandMessage::Attach { .. }) => {
                return Err(Error::invalid("a command is running on this socket already"));
            }
        };
    }
}
