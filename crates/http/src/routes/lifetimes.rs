use std::sync::Arc;

use belljar::units::Time;
use belljar::{Sandbox, SandboxInfo};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Server;
use crate::api::{Answer, Api, Json};

pub fn add(api: &mut Api) {
    api.add("POST pause", "pauseSandbox", "Hold its processes still, until it is used", pause);
    api.add("POST resume", "resumeSandbox", "Let its processes go on", resume);
    api.add("POST extend", "extendSandbox", "Give it a new time to live", extend);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExtendRequest {
    /// It stops this long from now.
    ttl: Time,
}

async fn pause(sandbox: Sandbox) -> Answer<Json<SandboxInfo>> {
    sandbox.pause().await?;
    Ok(Json(sandbox.inspect().await?))
}

async fn resume(sandbox: Sandbox) -> Answer<Json<SandboxInfo>> {
    sandbox.resume().await?;
    Ok(Json(sandbox.inspect().await?))
}

pub(super) async fn extend(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(ExtendRequest { ttl }): Json<ExtendRequest>,
) -> Answer<Json<SandboxInfo>> {
    server.policy.judge("ttl", ttl)?;
    sandbox.extend(ttl.0).await?;
    Ok(Json(sandbox.inspect().await?))
}
