//! Watching a folder, by a stream or by asking again and again.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use belljar::state::random_name;
use belljar::{Error, ErrorCode, FileChange, Files, Watcher};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use super::Inside;
use crate::connect::{self, Quiet};
use crate::locked;
use crate::refusal::{Answer, Refusal};

const MOST_WATCHERS: usize = 32;
const MOST_AT_ONCE: usize = 1000;
/// For the changes that are on their way.
const POLL: Duration = Duration::from_millis(20);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wanted {
    path: String,
    recursive: bool,
    include_entry: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    watcher_id: String,
}

pub(super) async fn stream(inside: &Inside, files: &Files, body: Body) -> Answer<Response> {
    let mut watcher = begin(inside, files, connect::only(&inside.call, body).await?).await?;
    let quiet = Quiet { keepalive: json!({ "keepalive": {} }), is_work: false };
    connect::stream(&inside.call, quiet, async move |messages| {
        messages.send(json!({ "start": {} })).await;
        loop {
            messages.send(json!({ "filesystem": describe(watcher.next().await?) })).await;
        }
    })
}

pub(super) async fn create(inside: &Inside, files: &Files, body: Body) -> Answer<Value> {
    let watcher = begin(inside, files, inside.call.json(body).await?).await?;
    let (id, mut watchers) = (random_name("watcher")?, locked(&inside.known.watchers));
    if watchers.len() >= MOST_WATCHERS {
        let message = format!("the sandbox has {MOST_WATCHERS} watchers already");
        return Err(Error::new(ErrorCode::LimitExceeded, message).with_hint("stop one").into());
    }
    watchers.insert(id.clone(), Arc::new(Mutex::new(watcher)));
    Ok(json!({ "watcherId": id }))
}

/// Until they are asked for, changes wait in the sandbox.
pub(super) async fn poll(inside: &Inside, body: Body) -> Answer<Value> {
    let Named { watcher_id } = inside.call.json(body).await?;
    let watcher = locked(&inside.known.watchers).get(&watcher_id).cloned();
    let watcher = watcher.ok_or_else(|| Refusal::missing("the watcher"))?;
    let (mut watcher, mut events, end) = (watcher.lock().await, Vec::new(), Instant::now() + POLL);
    while events.len() < MOST_AT_ONCE {
        match timeout_at(end, watcher.next()).await {
            Ok(Ok(change)) => events.push(describe(change)),
            // The next request finds that the watcher has ended.
            Ok(Err(_)) if !events.is_empty() => break,
            Ok(Err(error)) => {
                locked(&inside.known.watchers).remove(&watcher_id);
                let code = Some(error.code()).filter(|code| *code != ErrorCode::SandboxStopped);
                let error = error.context("the watcher has ended");
                return Err(error.with_code(code.unwrap_or(ErrorCode::Conflict)).into());
            }
            Err(_) => break,
        }
    }
    Ok(json!({ "events": events }))
}

pub(super) async fn remove(inside: &Inside, body: Body) -> Answer<Value> {
    let Named { watcher_id } = inside.call.json(body).await?;
    let removed = locked(&inside.known.watchers).remove(&watcher_id);
    removed.map(|_| json!({})).ok_or_else(|| Refusal::missing("the watcher"))
}

async fn begin(inside: &Inside, files: &Files, wanted: Wanted) -> Answer<Watcher> {
    if wanted.include_entry {
        return Err(Refusal::unsupported("entries in a watcher's events"));
    }
    Ok(files.watch(inside.absolute(&wanted.path).await?, wanted.recursive).await?)
}

fn describe((path, change): (PathBuf, FileChange)) -> Value {
    let kind = match change {
        FileChange::Created => "EVENT_TYPE_CREATE",
        FileChange::Written => "EVENT_TYPE_WRITE",
        FileChange::Removed => "EVENT_TYPE_REMOVE",
        FileChange::Renamed => "EVENT_TYPE_RENAME",
        _ => "EVENT_TYPE_CHMOD",
    };
    json!({ "name": path.to_string_lossy(), "type": kind })
}
