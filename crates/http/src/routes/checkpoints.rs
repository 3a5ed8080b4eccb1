use std::sync::Arc;

use belljar::checkpoint::CheckpointInfo;
use belljar::{ErrorCode, Sandbox, SandboxInfo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::api::{Answer, Api, Created, Item, Json, Query};

pub fn add(api: &mut Api) {
    api.add("POST checkpoints", "createCheckpoint", "Save its workspace and home folder", create);
    api.add("POST restore", "restoreCheckpoint", "End its processes, and put those back", restore);
    api.add("GET /v1/checkpoints", "listCheckpoints", "List the checkpoints, oldest first", list);
    api.add("DELETE /v1/checkpoints/{checkpoint}", "removeCheckpoint", "Remove one", remove);
    api.add("POST /v1/checkpoint-removals", "removeCheckpoints", "Remove several", remove_many);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CheckpointRequest {
    /// A name for the checkpoint.
    name: String,
    /// Take the name from a checkpoint that has it, in one step.
    #[serde(default)]
    replace: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Page {
    /// Leave out this many at the start.
    #[serde(default)]
    offset: usize,
    /// At most this many.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RestoreRequest {
    checkpoint: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RemovalRequest {
    /// The checkpoints. After an error, all that could be removed have been.
    names: Vec<String>,
}

/// The sandbox after a restore.
#[derive(Serialize, JsonSchema)]
struct Restored {
    #[serde(flatten)]
    sandbox: SandboxInfo,
    /// A new checkpoint, which holds the files that were replaced.
    kept_as: String,
}

pub(super) async fn create(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(CheckpointRequest { name, replace }): Json<CheckpointRequest>,
) -> Answer<Created<CheckpointInfo>> {
    let checkpoints = sandbox.checkpoints()?;
    let replaces = replace
        && match server.judge_checkpoint(&name) {
            // One that appears meanwhile has not been judged, so it must not be replaced.
            Err(error) if error.code() == ErrorCode::NotFound => false,
            judged => judged.map(|()| true)?,
        };
    let taken = server.finish(async move |_| match replaces {
        true => checkpoints.replace(&name).await,
        false => checkpoints.create(&name).await,
    });
    Ok(Created(taken.await?))
}

async fn restore(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(RestoreRequest { checkpoint }): Json<RestoreRequest>,
) -> Answer<Json<Restored>> {
    server.judge_checkpoint(&checkpoint)?;
    let restored = server.finish(async move |_| {
        let kept_as = sandbox.checkpoints()?.restore(&checkpoint).await?.kept_as;
        Ok(Restored { sandbox: sandbox.inspect().await?, kept_as })
    });
    Ok(Json(restored.await?))
}

async fn list(server: Arc<Server>, Query(page): Query<Page>) -> Answer<Json<Vec<CheckpointInfo>>> {
    let all = server.belljar.list_checkpoints()?.into_iter().flatten();
    let all = all.filter(|it| server.scope.covers(&it.sandbox));
    Ok(Json(all.skip(page.offset).take(page.limit.unwrap_or(usize::MAX)).collect()))
}

pub(super) async fn remove(server: Arc<Server>, Item(name): Item) -> Answer<()> {
    server.reach_checkpoint(&name)?;
    Ok(server.finish(async move |server| server.belljar.remove_checkpoint(&name).await).await?)
}

async fn remove_many(server: Arc<Server>, Json(body): Json<RemovalRequest>) -> Answer<()> {
    let removed = server.finish(async move |server| {
        let (names, unreached) = server.reach_checkpoints(body.names)?;
        let failures = server.belljar.remove_checkpoints(&names).await;
        unreached.into_iter().chain(failures).next().map_or(Ok(()), Err)
    });
    Ok(removed.await?)
}
