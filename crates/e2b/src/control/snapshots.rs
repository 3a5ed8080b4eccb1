//! Snapshots and forks, which are checkpoints and the sandboxes that start from one.

use axum::http::StatusCode;
use axum::response::Response;
use belljar::Error;
use belljar::state::{check_name, random_name};
use serde::Deserialize;
use serde_json::{Value, json};

use super::create::make;
use crate::call::{Call, Unread, done, reply};
use crate::life::{self, Turn};
use crate::record::Record;
use crate::refusal::{Answer, Refusal};

const MOST_FORKS: usize = 20;

#[derive(Deserialize)]
pub struct Snapshot {
    name: Option<String>,
    memory: Option<bool>,
    #[serde(flatten)]
    unread: Unread,
}

#[derive(Deserialize)]
pub struct Fork {
    timeout: Option<u32>,
    count: Option<usize>,
    #[serde(flatten)]
    unread: Unread,
}

pub fn describe(name: &str) -> Value {
    json!({ "snapshotID": name, "names": [name] })
}

pub async fn take(call: &Call, turn: Turn, wanted: Snapshot) -> Answer<Response> {
    wanted.unread.refuse()?;
    if wanted.memory == Some(true) {
        return Err(Refusal::unsupported("snapshots of memory").with_hint("use mode filesystem"));
    }
    let name = wanted.name.map_or_else(|| random_name("snapshot"), Ok)?;
    check_name("a snapshot's name", &name)?;
    call.tenant.checkpoint(&turn.served()?, &name).await?;
    reply(StatusCode::CREATED, describe(&name)).await
}

pub async fn remove(call: &Call, name: &str) -> Answer<Response> {
    check_name("", name).map_err(|_| Refusal::missing("the snapshot"))?;
    call.tenant.remove_checkpoint(name).await?;
    done()
}

pub async fn fork(call: &Call, turn: Turn, wanted: Fork) -> Answer<Response> {
    call.tenant.reach(None)?;
    wanted.unread.refuse()?;
    let count = wanted.count.unwrap_or(1);
    if !(1..=MOST_FORKS).contains(&count) {
        return Err(Error::invalid(format!("count must be from 1 to {MOST_FORKS}")).into());
    }
    let (sandbox, checkpoint) = (turn.served()?, random_name("fork")?);
    let mut options = sandbox.rights()?;
    options.retain(|name, _| name == "cpus" || name == "memory");
    call.tenant.checkpoint(&sandbox, &checkpoint).await?;
    let record = Record { request: None, ..turn.record.clone() };
    drop(turn);
    let (timeout, mut forks) = (life::timeout_or_usual(&*call.tenant, wanted.timeout), Vec::new());
    for _ in 0..count {
        let made = make(call, record.clone(), Some(&checkpoint), options.clone(), timeout).await;
        forks.push(match made {
            Ok(sandbox) => json!({ "sandbox": sandbox }),
            Err(refusal) => {
                let status = refusal.status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
                json!({ "error": { "code": status.as_u16(), "message": refusal.text() } })
            }
        });
    }
    // The forks exist, so their client must hear of them.
    if let Err(error) = call.tenant.belljar().remove_checkpoint(&checkpoint).await {
        tracing::warn!(checkpoint, cause = error.message(), "a fork's checkpoint was kept");
    }
    reply(StatusCode::CREATED, forks.into()).await
}
