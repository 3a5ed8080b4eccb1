//! E2B's control plane.

mod create;
mod describe;
mod list;
mod metrics;
mod snapshots;
mod templates;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use belljar::{Error, ErrorCode};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::call::{Call, Unread, done, ok, parse, reply};
use crate::life::{self, Turn};
use crate::network::{self, Rules};
use crate::refusal::{Answer, Refusal};

#[derive(Deserialize)]
struct Timeout {
    timeout: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retention {
    paused_retention_seconds: Option<u32>,
}

#[derive(Deserialize)]
struct Pause {
    memory: Option<bool>,
}

#[derive(Deserialize)]
struct Connect {
    timeout: Option<u32>,
    memory: Option<bool>,
    #[serde(flatten)]
    unread: Unread,
}

pub async fn answer(call: &Call, body: Body) -> Answer<Response> {
    let path = call.parts.uri.path().split('/').skip(1).skip_while(|it| matches!(*it, "v2" | "v3"));
    let path: Vec<_> = path.map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
    let (method, path): (_, Vec<&str>) =
        (call.parts.method.as_str(), path.iter().map(AsRef::as_ref).collect());
    match (method, &path[..]) {
        ("GET", ["sandboxes"]) => return list::sandboxes(call).await,
        ("GET", ["snapshots"]) => return list::snapshots(call).await,
        ("DELETE", ["templates", name]) => return snapshots::remove(call, name).await,
        ("GET", ["sandboxes", "metrics"]) => return Err(unknown(call)),
        (_, ["sandboxes", id, rest @ ..]) => {
            call.tenant.reach(Some(id))?;
            return about_sandbox(call, id, rest, body).await;
        }
        _ => call.tenant.reach(None)?,
    }
    match (method, &path[..]) {
        ("POST", ["sandboxes"]) => create::create(call, body).await,
        ("GET", ["templates", "aliases", name]) => templates::describe(call, name).await,
        (_, ["templates", ..]) => Err(Refusal::unsupported("building or listing templates")
            .with_hint("a template is base, a snapshot, or an image of `belljar image build`")),
        _ => Err(unknown(call)),
    }
}

async fn about_sandbox(call: &Call, id: &str, rest: &[&str], body: Body) -> Answer<Response> {
    // Before the turn, which a slow client must not hold.
    let body = call.tenant.json(body).await?;
    let (tenant, mut turn) = (&*call.tenant, Turn::take(&call.registry, &call.tenant, id).await?);
    match (call.parts.method.as_str(), rest) {
        ("GET", []) => ok(describe::detail(tenant, id, &turn.record)?).await,
        ("DELETE", []) => turn.kill().await.and(done()),
        ("GET", ["metrics"]) => metrics::measure(call, turn).await,
        ("POST", ["connect"]) => connect(call, turn, parse(&body)?).await,
        ("POST", ["timeout"]) if turn.record.is_paused => {
            Err(life::missing().with_hint("it is paused: connect to it"))
        }
        ("POST", ["timeout"]) => {
            let Timeout { timeout } = parse(&body)?;
            turn.run_for(life::seconds(timeout)).await.and(done())
        }
        ("POST", ["pause"]) if turn.record.is_paused => {
            Err(Error::new(ErrorCode::Conflict, "the sandbox is paused already").into())
        }
        ("POST", ["pause"]) => {
            let Pause { memory } = parse(&body)?;
            turn.pause(memory != Some(false)).await.and(done())
        }
        ("PUT", ["paused-retention"]) => {
            let Retention { paused_retention_seconds } = parse(&body)?;
            turn.record.kept_for = paused_retention_seconds;
            turn.save().and(done())
        }
        ("PUT", ["network"]) => {
            turn.record.egress = parse::<Rules>(&body)?.read()?;
            network::apply(tenant, id, &turn.record.egress, &turn.record.usual_hosts).await?;
            turn.save().and(done())
        }
        ("POST", ["snapshots"]) => snapshots::take(call, turn, parse(&body)?).await,
        ("POST", ["fork"]) => snapshots::fork(call, turn, parse(&body)?).await,
        _ => Err(unknown(call)),
    }
}

async fn connect(call: &Call, mut turn: Turn, wanted: Connect) -> Answer<Response> {
    wanted.unread.refuse()?;
    let was_paused = turn.record.is_paused;
    if was_paused && wanted.memory == Some(false) {
        turn.served()?.stop().await?;
    }
    turn.run_for_at_least(life::timeout_or_usual(&*call.tenant, wanted.timeout)).await?;
    let status = if was_paused { StatusCode::CREATED } else { StatusCode::OK };
    reply(status, describe::access(call, &mut turn)?).await
}

fn unknown(call: &Call) -> Refusal {
    Refusal::unsupported(format_args!("E2B's {} {:.100}", call.parts.method, call.parts.uri.path()))
}
