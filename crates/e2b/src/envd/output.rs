//! A process's events: its start, its output and its end.

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar::{Error, ErrorCode, LogOptions, Logs, Outcome, ProcessInfo, State, Stream};
use serde_json::{Value, json};

use super::Inside;
use crate::connect::{self, Messages, Quiet};
use crate::life;
use crate::refusal::{Answer, Refusal};

/// A client that connects later gets only what is printed from then on.
pub(super) async fn follow(
    Inside { call, known, sandbox }: Inside,
    process: ProcessInfo,
    has_terminal: bool,
    is_new: bool,
) -> Answer<Response> {
    let (processes, options) = (sandbox.processes()?, LogOptions::new().follow(true));
    let options = if is_new { options } else { options.tail(0) };
    let open = |stream| processes.logs(&process.id, options.clone().stream(stream));
    let (stdout, stderr) = tokio::try_join!(open(Stream::Stdout), open(Stream::Stderr))?;
    let quiet = Quiet { keepalive: event("keepalive", json!({})), is_work: is_new };
    let (registry, tenant) = (call.registry.clone(), call.tenant.clone());
    connect::stream(&call, quiet, async move |messages| {
        messages.send(event("start", json!({ "pid": process.pid }))).await;
        let first = copy(stdout, if has_terminal { "pty" } else { "stdout" }, &messages);
        let (outcome, _) = tokio::try_join!(first, copy(stderr, "stderr", &messages))?;
        if matches!(outcome.state, State::Cancelled | State::Lost)
            && life::has_ended(&registry, &tenant, &known.id).await
        {
            return Err(Refusal::gone());
        }
        if outcome.state == State::TimedOut {
            return Err(connect::time_is_up());
        }
        messages.send(event("end", end(&outcome))).await;
        Ok(())
    })
}

async fn copy(mut logs: Logs, name: &str, messages: &Messages) -> Answer<Outcome> {
    while let Some(chunk) = logs.next().await? {
        if chunk.dropped_bytes > 0 {
            let message = format!("{} bytes of {name} were not read in time", chunk.dropped_bytes);
            let hint = "write to a file, or raise log-size in the server's policy";
            return Err(Error::new(ErrorCode::LimitExceeded, message).with_hint(hint).into());
        }
        messages.send(event("data", json!({ name: BASE64_STANDARD.encode(chunk.bytes) }))).await;
    }
    Ok(logs.outcome().cloned().unwrap_or_default())
}

fn event(kind: &str, fields: Value) -> Value {
    json!({ "event": { kind: fields } })
}

fn end(outcome: &Outcome) -> Value {
    let mut status = match (outcome.exit_code, &outcome.signal) {
        (Some(code), _) => format!("exit status {code}"),
        (_, Some(signal)) => format!("signal: {signal}"),
        _ => outcome.state.to_string(),
    };
    status.extend(outcome.limit.map(|limit| format!(", at its limit of {limit}")));
    if !outcome.success() && !outcome.denied_hosts.is_empty() {
        status += &format!(", and was denied {}", outcome.denied_hosts.join(", "));
    }
    let code = outcome.exit_code.filter(|code| *code != 0 || outcome.success());
    json!({
        "exitCode": code.unwrap_or(-1),
        "exited": outcome.exit_code.is_some(),
        "status": status,
        "error": (!outcome.success()).then_some(&status),
    })
}
