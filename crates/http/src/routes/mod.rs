//! The routes. Each parses, asks the policy, calls the library and answers.

mod changes;
mod checkpoints;
mod code;
mod command;
mod deploys;
pub mod e2b;
mod events;
mod exec;
mod files;
mod hosts;
mod images;
mod interpreter;
mod lifetimes;
mod overview;
mod ports;
mod previews;
mod processes;
mod sandboxes;
mod sessions;
mod tenants;
mod tools;

use std::sync::{Arc, LazyLock};

use belljar::units::Time;
use belljar::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Server;
use super::api::{Answer, Api, Json, Metrics, Operator, document};

#[derive(Serialize, JsonSchema)]
struct ServerHealth {
    /// The version of Belljar.
    version: &'static str,
}

pub fn api() -> Api {
    let mut api = Api::default();
    api.group("server");
    api.add("GET /healthz", "getHealth", "Learn that the server answers", health);
    api.add("GET /openapi.json", "getOpenApi", "Get this document", openapi);
    api.add("GET /metrics", "getMetrics", "Get counters for Prometheus", metrics);
    let groups: [(_, fn(&mut Api)); _] = [
        ("sandboxes", sandboxes::add),
        ("sandboxes", lifetimes::add),
        ("sandboxes", overview::add),
        ("commands", exec::add),
        ("processes", processes::add),
        ("files", files::add),
        ("ports", ports::add),
        ("hosts", hosts::add),
        ("events", events::add),
        ("previews", previews::add),
        ("changes", changes::add),
        ("checkpoints", checkpoints::add),
        ("images", images::add),
        ("sessions", sessions::add),
        ("deploys", deploys::add),
        ("tools", tools::add),
        ("code", code::add),
        ("interpreter", interpreter::add),
        ("tenants", tenants::add),
    ];
    for (tag, add) in groups {
        api.group(tag);
        add(&mut api);
    }
    api.reserve(2 << 20, &["callTool", "mcp", "runCode", "listFiles", "listProcesses"]);
    // Both sides of a file, and their lines.
    api.reserve(64 << 20, &["listChanges", "getPatch", "listHunks", "getChangedFile"]);
    api
}

async fn health(_: Arc<Server>) -> Answer<Json<ServerHealth>> {
    Ok(Json(ServerHealth { version: env!("CARGO_PKG_VERSION") }))
}

async fn metrics(Operator(site): Operator) -> Answer<Metrics> {
    let gather = move || site.meters.gather(&site.servers()?);
    let gathered = tokio::task::spawn_blocking(gather).await;
    Ok(Metrics(gathered.map_err(|cause| Error::os("gather the metrics", cause))??))
}

async fn openapi(_: Arc<Server>) -> Answer<Json<&'static Value>> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| document(&api()));
    Ok(Json(&DOCUMENT))
}

/// Waits for `what` until the client's time is up, or the server shuts down.
async fn wait_for<T>(
    server: &Server,
    what: &str,
    timeout: Option<Time>,
    wait: impl Future<Output = Result<T>>,
) -> Answer<Json<T>> {
    let timed = async {
        let Some(timeout) = timeout else { return wait.await };
        let gave_up =
            |_| Error::new(ErrorCode::Timeout, format!("gave up on {what} after {timeout}"));
        tokio::time::timeout(timeout.0, wait).await.map_err(gave_up)?
    };
    Ok(Json(server.life.while_serving(timed).await?))
}

fn yes() -> bool {
    true
}
