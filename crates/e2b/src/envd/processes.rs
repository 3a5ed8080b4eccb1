//! The service `process.Process`. Every command is a background process, so it outlasts its client.

use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar::{Command, Error, ErrorCode, ProcessInfo, signal_number, with};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Inside, output};
use crate::call::ok;
use crate::refusal::{Answer, Refusal};
use crate::{connect, locked};

#[derive(Deserialize)]
struct Start {
    process: Config,
    pty: Option<Terminal>,
    tag: Option<String>,
    stdin: Option<bool>,
}

#[derive(Deserialize)]
struct Config {
    cmd: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    envs: std::collections::BTreeMap<String, String>,
    cwd: Option<String>,
}

#[derive(Deserialize)]
struct Terminal {
    size: Size,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Size {
    rows: u16,
    cols: u16,
}

/// What Belljar keeps for a process of E2B's, and knows it by.
#[derive(Serialize, Deserialize)]
#[serde(tag = "started_by", rename = "e2b")]
struct Note {
    tag: Option<String>,
    cwd: Option<String>,
    has_terminal: bool,
}

/// A request about a process that runs.
#[derive(Deserialize)]
struct About {
    process: Selector,
    input: Option<Input>,
    pty: Option<Terminal>,
    signal: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Selector {
    Pid(u32),
    Tag(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Input {
    Stdin(String),
    Pty(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum InputEvent {
    Start { process: Selector },
    Data { input: Input },
    Keepalive {},
}

pub(super) async fn answer(inside: Inside, method: &str, body: Body) -> Answer<Response> {
    let (call, processes) = (&inside.call, inside.sandbox.processes()?);
    let about: About = match method {
        "Start" => {
            let wanted = connect::only(call, body).await?;
            return start(inside, wanted).await;
        }
        "List" => {
            call.tenant.json(body).await?;
            return list(&inside).await;
        }
        "StreamInput" => return stream_input(&inside, body).await,
        "Connect" => connect::only(call, body).await?,
        "Update" | "SendInput" | "SendSignal" | "CloseStdin" => call.json(body).await?,
        _ => return Err(inside.unknown()),
    };
    let (process, note) = find(&inside, &about.process).await?;
    let (id, lacks) = (&process.id, |field| Error::invalid(format!("the request has no {field}")));
    match method {
        "Connect" => return output::follow(inside, process, note.has_terminal, false).await,
        "Update" => {
            let Size { rows, cols } = about.pty.ok_or_else(|| lacks("pty"))?.size;
            processes.resize(id, rows, cols).await?;
        }
        "SendInput" => send(&inside, id, about.input.ok_or_else(|| lacks("input"))?).await?,
        "SendSignal" => signal(&inside, id, about.signal.ok_or_else(|| lacks("signal"))?).await?,
        _ => processes.send(id, &[][..], true).await?,
    }
    ok(json!({})).await
}

async fn start(inside: Inside, Start { process, pty, tag, stdin }: Start) -> Answer<Response> {
    let (cwd, has_terminal) = (process.cwd.filter(|cwd| !cwd.is_empty()), pty.is_some());
    let mut command = Command::new(process.cmd).args(process.args).grace(Duration::ZERO);
    command = process.envs.iter().fold(command, |command, (name, value)| command.env(name, value));
    command = with(command, cwd.as_ref(), Command::current_dir);
    command = with(command, inside.user()?, Command::user);
    command = with(command, connect::timeout(&inside.call)?, Command::timeout);
    command = with(command, pty, |it, pty| it.terminal(pty.size.rows, pty.size.cols));
    if has_terminal || stdin != Some(false) {
        command = command.open_stdin();
    }
    let command = command.note(json!(Note { tag, cwd, has_terminal }).to_string());
    let spawned = inside.sandbox.processes()?.spawn(command).await;
    // What is missing is its folder. To the SDKs that is a wrong argument.
    let spawned = spawned.map_err(|error| match error.code() {
        ErrorCode::NotFound => error.with_code(ErrorCode::InvalidArgument),
        _ => error,
    });
    output::follow(inside, spawned?, has_terminal, true).await
}

async fn list(inside: &Inside) -> Answer<Response> {
    let all = inside.sandbox.processes()?.list().await?.into_iter().filter_map(running);
    let describe = |(process, note): (ProcessInfo, Note)| {
        let (cmd, args) = process.command.split_first().unzip();
        let config = json!({ "cmd": cmd, "args": args, "cwd": note.cwd });
        json!({ "pid": process.pid, "tag": note.tag, "config": config })
    };
    ok(json!({ "processes": all.map(describe).collect::<Vec<_>>() })).await
}

fn running(process: ProcessInfo) -> Option<(ProcessInfo, Note)> {
    let note = serde_json::from_str(process.note.as_ref()?).ok()?;
    (!process.outcome.has_ended()).then_some((process, note))
}

async fn find(inside: &Inside, selector: &Selector) -> Answer<(ProcessInfo, Note)> {
    let is_meant = |(process, note): &(ProcessInfo, Note)| match selector {
        Selector::Pid(pid) => process.pid == Some(*pid),
        Selector::Tag(tag) => note.tag.as_ref() == Some(tag),
    };
    let (processes, latest) = (inside.sandbox.processes()?, &inside.known.latest_process);
    // A terminal's every key comes this way, and the list also has all that have ended.
    let likely = locked(latest).clone();
    if let Some(id) = likely
        && let Some(found) = processes.status(&id).await.ok().and_then(running).filter(is_meant)
    {
        return Ok(found);
    }
    let found = processes.list().await?.into_iter().filter_map(running).find(is_meant);
    *locked(latest) = found.as_ref().map(|(process, _)| process.id.clone());
    found.ok_or_else(|| Refusal::missing("the process"))
}

async fn send(inside: &Inside, id: &str, input: Input) -> Answer<()> {
    let (Input::Stdin(text) | Input::Pty(text)) = input;
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| Error::invalid("input is not base64"))?;
    Ok(inside.sandbox.processes()?.send(id, &bytes[..], false).await?)
}

async fn stream_input(inside: &Inside, body: Body) -> Answer<Response> {
    let (mut events, mut id) = (inside.call.tenant.input(body)?, None);
    while let Some(event) = connect::next(&inside.call, &mut events).await? {
        match (event, &id) {
            (InputEvent::Start { process }, _) => id = Some(find(inside, &process).await?.0.id),
            (InputEvent::Data { input }, Some(id)) => send(inside, id, input).await?,
            (InputEvent::Data { .. }, None) => {
                return Err(Error::invalid("the stream's first event must be start").into());
            }
            (InputEvent::Keepalive {}, _) => {}
        }
    }
    Ok(connect::acknowledge())
}

/// An enum is its name or its number.
async fn signal(inside: &Inside, id: &str, signal: Value) -> Answer<()> {
    let name = signal.as_str().map_or_else(|| signal.to_string(), str::to_owned);
    let number = signal_number(name.trim_start_matches("SIGNAL_"));
    let number = number.ok_or_else(|| Error::invalid("there is no such signal"))?;
    let processes = inside.sandbox.processes()?;
    match processes.signal(id, number).await {
        Err(error) if error.code() == ErrorCode::Conflict => Err(Refusal::missing("the process")),
        // Its caller takes it for ended.
        Ok(()) if signal_number("KILL") == Some(number) => {
            Ok(processes.kill(id).await.map(drop)?)
        }
        sent => Ok(sent?),
    }
}
