//! What E2B's code interpreter answers, on a port of its own.

use std::collections::BTreeMap;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use belljar::interpreter::{
    Cell, CellError, CellEvent, CellStatus, ContextInfo, ContextOptions, Language, RichResult,
    RunningCell,
};
use belljar::state::json::now_ms;
use belljar::text::escape_line_ends;
use belljar::{Error, Result, with};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc::Sender;

use super::Inside;
use crate::call::{ok, streamed};
use crate::life;
use crate::refusal::{Answer, Refusal};

#[derive(Deserialize)]
struct Execute {
    code: String,
    context_id: Option<String>,
    language: Option<String>,
    env_vars: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct NewContext {
    language: Option<String>,
    cwd: Option<String>,
}

/// A time is in nanoseconds since 1970.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    Stdout { text: String, timestamp: u64 },
    Stderr { text: String, timestamp: u64 },
    Result(Box<RichResult>),
    Error { name: String, value: String, traceback: String },
    NumberOfExecutions { execution_count: Option<u64> },
}

pub(super) async fn contexts(inside: &Inside, rest: &[&str], body: Body) -> Answer<Response> {
    let interpreter = inside.sandbox.interpreter()?;
    let answer = match (inside.call.parts.method.as_str(), rest) {
        ("GET", []) => interpreter.contexts().await?.into_iter().map(describe).collect(),
        ("POST", []) => {
            let NewContext { language, cwd } = inside.call.json(body).await?;
            let options = with(ContextOptions::new(), read(language)?, ContextOptions::language);
            describe(interpreter.create_context(with(options, cwd, ContextOptions::cwd)).await?)
        }
        ("POST", [id, "restart"]) => interpreter.restart(id).await?.into(),
        ("DELETE", [id]) => interpreter.remove(id).await?.into(),
        _ => return Err(inside.unknown()),
    };
    ok(answer).await
}

/// It sends no heartbeat: Python's SDK times a cell by the silence. Hanging up interrupts the cell.
pub(super) async fn execute(
    Inside { call, known, sandbox }: Inside,
    body: Body,
) -> Answer<Response> {
    let Execute { code, context_id, language, env_vars } = call.json(body).await?;
    let mut cell = with(Cell::new(code), read(language)?, Cell::language);
    cell = with(cell, context_id, Cell::context);
    cell = env_vars.into_iter().flatten().fold(cell, |cell, (name, value)| cell.env(name, value));
    let mut cell = sandbox.interpreter()?.start(cell).await?;
    let body = streamed(async move |lines| {
        let ended = tokio::select! {
            ended = relay(&mut cell, &lines) => ended,
            error = call.tenant.shutdown(true) => Err(error),
        };
        // When the connection is cut, the SDKs ask whether the sandbox has gone.
        if ended != Ok(CellStatus::Ok)
            && life::has_ended(&call.registry, &call.tenant, &known.id).await
        {
            return Err(Refusal::gone().error);
        }
        match ended {
            Ok(_) => Ok(()),
            Err(error) => send(&lines, aborted(Refusal::from(error).text())).await,
        }
    });
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], body).into_response())
}

async fn relay(cell: &mut RunningCell, lines: &Sender<Bytes>) -> Result<CellStatus> {
    let mut has_failed = false;
    loop {
        let (event, timestamp) = (cell.next().await?, now_ms() * 1_000_000);
        has_failed |= matches!(event, CellEvent::Exception(_));
        let line = match event {
            CellEvent::Stdout { text } => Line::Stdout { text, timestamp },
            CellEvent::Stderr { text } => Line::Stderr { text, timestamp },
            CellEvent::Result(result) => Line::Result(result),
            CellEvent::Exception(CellError { name, value, traceback, .. }) => {
                Line::Error { name, value, traceback }
            }
            CellEvent::Ended(end) => {
                if end.status != CellStatus::Ok && !has_failed {
                    send(lines, aborted("the cell did not finish".to_owned())).await?;
                }
                let count = Line::NumberOfExecutions { execution_count: end.execution_count };
                return send(lines, count).await.map(|()| end.status);
            }
            _ => continue,
        };
        send(lines, line).await?;
    }
}

async fn send(lines: &Sender<Bytes>, line: Line) -> Result<()> {
    let text = serde_json::to_string(&line).map_err(|cause| Error::os("write JSON", cause))?;
    // The receiver goes only together with the future that calls this.
    let _ = lines.send((escape_line_ends(text) + "\n").into()).await;
    Ok(())
}

fn aborted(value: String) -> Line {
    Line::Error { name: "ExecutionAborted".to_owned(), value, traceback: String::new() }
}

fn read(language: Option<String>) -> Result<Option<Language>> {
    language.map(|name| name.parse()).transpose()
}

fn describe(context: ContextInfo) -> Value {
    json!({ "id": context.id, "language": context.language, "cwd": context.cwd })
}
