use std::sync::Arc;
use std::time::Duration;

use belljar::network::WaitingHost;
use belljar::{Overview, SandboxState};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::api::{Answer, Api, Json, Query};

const ASKED_AT_ONCE: usize = 16;
/// A sandbox that is stuck must not hold up the rest.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn add(api: &mut Api) {
    api.add(
        "GET /v1/overview",
        "listOverviews",
        "List the sandboxes, with what each is doing",
        list,
    );
}

#[derive(Serialize, JsonSchema)]
struct SandboxOverview {
    #[serde(flatten)]
    overview: Overview,
    /// Those that wait for an answer under `ask`.
    waiting_hosts: Vec<WaitingHost>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Page {
    /// Only those whose names come after this one: the last of the page before.
    after: Option<String>,
    /// At most this many.
    limit: Option<usize>,
}

async fn list(server: Arc<Server>, Query(page): Query<Page>) -> Answer<Json<Vec<SandboxOverview>>> {
    let names = server.names_after(page.after.as_deref())?;
    let asked = names.into_iter().map(|name| Box::pin(describe(server.clone(), name)));
    let found = stream::iter(asked).buffered(ASKED_AT_ONCE).filter_map(std::future::ready);
    Ok(Json(found.take(page.limit.unwrap_or(usize::MAX)).collect().await))
}

/// Nothing, if it has just been removed.
async fn describe(server: Arc<Server>, name: String) -> Option<SandboxOverview> {
    let (sandbox, is_served) = match server.served(&name) {
        Ok(served) => (served.sandbox.clone(), true),
        Err(_) => (server.held(&name).ok()?, false),
    };
    let (mut overview, mut waiting_hosts) = (sandbox.overview().await.ok()?, Vec::new());
    if !is_served {
        overview.running = None;
    } else if overview.info.state == SandboxState::Running {
        let live = async { tokio::try_join!(sandbox.inspect(), sandbox.waiting_hosts()) };
        if let Ok(Ok(live)) = tokio::time::timeout(PATIENCE, live).await {
            (overview.info, waiting_hosts) = live;
        }
    }
    Some(SandboxOverview { overview, waiting_hosts })
}
