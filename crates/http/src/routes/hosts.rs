use std::path::PathBuf;
use std::sync::Arc;

use belljar::network::WaitingHost;
use belljar::{Error, ErrorCode, Sandbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::api::{Answer, Api, Json};

pub fn add(api: &mut Api) {
    api.add(
        "GET hosts/waiting",
        "listWaitingHosts",
        "List the hosts that wait for an answer",
        waiting,
    );
    api.add("POST hosts/allow", "allowHosts", "Allow hosts at once", allow);
    api.add("POST hosts/deny", "denyHosts", "Deny hosts, and end their connections", deny);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AllowRequest {
    /// Each as the option `allow_host` takes it.
    hosts: Vec<String>,
    /// Add them to the workspace's `belljar.toml` too. Only an unrestricted server does.
    #[serde(default)]
    save: bool,
}

#[derive(Serialize, JsonSchema)]
struct AllowedHosts {
    /// The file that they were saved in.
    saved_in: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DenyRequest {
    /// Allowed hosts, or ones that wait.
    hosts: Vec<String>,
}

async fn waiting(sandbox: Sandbox) -> Answer<Json<Vec<WaitingHost>>> {
    Ok(Json(sandbox.waiting_hosts().await?))
}

async fn allow(
    server: Arc<Server>,
    sandbox: Sandbox,
    Json(AllowRequest { hosts, save }): Json<AllowRequest>,
) -> Answer<Json<AllowedHosts>> {
    server.policy.judge("allow_host", &hosts)?;
    // What is saved is trusted, and so would widen the operator's own sandboxes.
    if save && !server.policy.is_unrestricted() {
        let message = "only an unrestricted server saves hosts in a project";
        return Err(Error::new(ErrorCode::PermissionDenied, message).into());
    }
    let saved_in = server.finish(async move |_| match save {
        true => sandbox.allow_and_save_hosts(&hosts).await.map(Some),
        false => sandbox.allow_hosts(&hosts).await.map(|()| None),
    });
    Ok(Json(AllowedHosts { saved_in: saved_in.await? }))
}

async fn deny(server: Arc<Server>, sandbox: Sandbox, Json(body): Json<DenyRequest>) -> Answer<()> {
    Ok(server.finish(async move |_| sandbox.deny_hosts(&body.hosts).await).await?)
}
