use std::sync::Arc;

use belljar::state::random_name;
use belljar::{Error, ErrorCode, Origin, Pair, Sandbox, SandboxInfo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::api::{Answer, Api, Created, Held, Json, Name, Query, Upgrade, Upgraded};
use crate::server::making::{Variables, Wanted, private_by_default};

pub fn add(api: &mut Api) {
    api.add("GET /v1/sandboxes", "listSandboxes", "List the sandboxes, by name", list);
    api.add("POST /v1/sandboxes", "createSandbox", "Create and start a sandbox", create);
    api.add(
        "PUT /v1/sandboxes/{name}",
        "getOrCreateSandbox",
        "Find or create it, and start it",
        ensure,
    );
    api.add("GET /v1/sandboxes/{name}", "getSandbox", "Describe it, without starting it", inspect);
    api.add("PATCH /v1/sandboxes/{name}", "updateSandbox", "Change its options", update);
    api.add("DELETE /v1/sandboxes/{name}", "removeSandbox", "Remove it", remove);
    api.add("POST start", "startSandbox", "Start it", start);
    api.add("POST stop", "stopSandbox", "End its processes, and keep its files", stop);
    api.add("POST notices", "takeNotices", "Hear what it has left for the host to run", notices);
    api.add(
        "GET lease",
        "leaseSandbox",
        "Remove a temporary one when its last lease closes",
        lease,
    );
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Filter {
    /// Only those with this label: `KEY` or `KEY=VALUE`.
    label: Option<String>,
    /// Only those whose names come after this one: the last of the page before.
    after: Option<String>,
    /// At most this many.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateRequest {
    /// Without one, it gets a random name.
    name: Option<String>,
    /// The checkpoint whose workspace and home folder it starts with.
    from: Option<String>,
    /// It is removed when the server ends, or when its last lease closes.
    #[serde(default)]
    temporary: bool,
    #[serde(flatten)]
    wanted: Wanted,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetOrCreateRequest {
    #[serde(flatten)]
    wanted: Wanted,
}

#[derive(Serialize, JsonSchema)]
struct FoundSandbox {
    #[serde(flatten)]
    info: SandboxInfo,
    /// Whether this request made it.
    created: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UpdateRequest {
    #[serde(flatten)]
    wanted: Wanted,
    /// Hosts to take off the allowed ones, with their secrets.
    #[serde(default)]
    deny_host: Vec<String>,
    /// A path inside whose `read` or `write` mapping is to go, from the next start.
    unmount: Option<std::path::PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Removal {
    /// Remove it even if held changes or unpushed work would be lost.
    #[serde(default)]
    force: bool,
}

/// A client sends nothing on a lease.
#[derive(Deserialize, JsonSchema)]
enum LeaseMessage {}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum LeaseEvent {
    /// The lease has ended.
    Error { error: Error },
}

impl From<Error> for LeaseEvent {
    fn from(error: Error) -> Self {
        Self::Error { error }
    }
}

async fn list(server: Arc<Server>, Query(filter): Query<Filter>) -> Answer<Json<Vec<SandboxInfo>>> {
    let wanted = filter.label.as_deref().map(str::parse::<Pair>).transpose();
    let wanted = wanted.map_err(|cause| Error::invalid(format!("label: {cause}")))?;
    let has_label = |info: &SandboxInfo| {
        wanted.as_ref().is_none_or(|Pair { name, value }| {
            info.labels.get(name).is_some_and(|own| value.as_ref().is_none_or(|value| value == own))
        })
    };
    let names = server.names_after(filter.after.as_deref())?.into_iter();
    // Not through the kept handles: a long list would push out those that are in use.
    let described = names.filter_map(|name| server.unguarded.open(&name).ok()?.describe().ok());
    Ok(Json(described.filter(has_label).take(filter.limit.unwrap_or(usize::MAX)).collect()))
}

pub(super) async fn create(
    server: Arc<Server>,
    Json(body): Json<CreateRequest>,
) -> Answer<Created<SandboxInfo>> {
    let CreateRequest { name, from, temporary, wanted } = body;
    let name = name.map_or_else(|| random_name(if temporary { "tmp" } else { "sandbox" }), Ok)?;
    from.iter().try_for_each(|checkpoint| server.judge_checkpoint(checkpoint))?;
    let (mut spec, making) = server.prepare_as(&name, wanted, Variables::OfSandbox, true).await?;
    spec = match &from {
        Some(checkpoint) => server.for_fork(checkpoint, spec)?,
        None => private_by_default(spec)?,
    };
    let created = server.finish(async move |server| {
        let _making = making;
        let sandbox = server.belljar.create_as(&name, from.as_deref(), spec, temporary).await?;
        if temporary {
            server.own(sandbox.clone())?;
        }
        sandbox.inspect().await
    });
    Ok(Created(created.await?))
}

async fn ensure(
    server: Arc<Server>,
    Name(name): Name,
    Json(body): Json<GetOrCreateRequest>,
) -> Answer<Json<FoundSandbox>> {
    loop {
        let (spec, making) =
            server.prepare(&name, body.wanted.clone(), Variables::OfSandbox).await?;
        let (is_new, name) = (making.is_new, name.clone());
        let found = server.finish(async move |server| {
            let _making = making;
            let (sandbox, origin) = if is_new {
                server.belljar.get_or_create(&name, spec).await?
            } else {
                // These options lack the server's defaults, so nothing may be made of them.
                let started = async {
                    let sandbox = server.belljar.open(&name)?;
                    sandbox.start_if_it_has(spec).await.map(|()| sandbox)
                };
                match started.await {
                    Err(_) if !server.belljar.record_files(&name)?[0].exists() => return Ok(None),
                    started => (started?, Origin::Existing),
                }
            };
            let created = origin == Origin::Created;
            Ok(Some(FoundSandbox { info: sandbox.inspect().await?, created }))
        });
        if let Some(found) = found.await? {
            return Ok(Json(found));
        }
    }
}

async fn inspect(Held(sandbox): Held) -> Answer<Json<SandboxInfo>> {
    Ok(Json(sandbox.inspect().await?))
}

pub(super) async fn update(
    server: Arc<Server>,
    Name(name): Name,
    Json(UpdateRequest { wanted, deny_host, unmount }): Json<UpdateRequest>,
) -> Answer<Json<SandboxInfo>> {
    let unjudged = server.unguarded.open(&name)?;
    // It may be running with the folder still there, and would then be served as it is.
    let must_stop = unmount.is_some() && server.served(&name).is_err();
    let (sandbox, changes, making) = match wanted.lowering(&unjudged.rights()?) {
        Some(changes) => (unjudged, changes, None),
        None => {
            let sandbox = server.served(&name)?.sandbox.clone();
            let (changes, making) =
                server.prepare_as(&name, wanted, Variables::OfSandbox, false).await?;
            (sandbox, changes, Some(making))
        }
    };
    let admitted = server.rations.admit_change(&name, &changes.options()?)?;
    let updated = server.finish(async move |server| {
        let _held = (making, admitted);
        if must_stop {
            sandbox.stop().await?;
        }
        if !deny_host.is_empty() {
            sandbox.deny_hosts(&deny_host).await?;
        }
        if let Some(inside) = unmount {
            sandbox.unmount(&inside).await?;
        }
        sandbox.update(changes).await?;
        // Judged anew, so that its ports can start it if the policy has come to allow it.
        let _ = server.served(&name);
        sandbox.inspect().await
    });
    Ok(Json(updated.await?))
}

pub(super) async fn remove(
    server: Arc<Server>,
    Name(name): Name,
    Query(how): Query<Removal>,
) -> Answer<()> {
    let removed = server.finish(async move |server| {
        match server.held(&name) {
            Err(error) if error.code() == ErrorCode::NotFound => return Err(error),
            _ if how.force => server.belljar.force_remove(&name).await?,
            held => held?.remove().await?,
        }
        server.disown(&name);
        server.forget(&name).await;
        Ok(())
    });
    Ok(removed.await?)
}

async fn start(server: Arc<Server>, sandbox: Sandbox) -> Answer<Json<SandboxInfo>> {
    let started = server.finish(async move |_| {
        sandbox.start().await?;
        sandbox.inspect().await
    });
    Ok(Json(started.await?))
}

async fn stop(server: Arc<Server>, Held(sandbox): Held) -> Answer<Json<SandboxInfo>> {
    let stopped = server.finish(async move |_| {
        sandbox.stop().await?;
        sandbox.inspect().await
    });
    Ok(Json(stopped.await?))
}

#[derive(Serialize, JsonSchema)]
struct Notices {
    /// To show the user. Each is given once.
    notices: Vec<String>,
}

async fn notices(sandbox: Sandbox) -> Answer<Json<Notices>> {
    Ok(Json(Notices { notices: sandbox.notices().await }))
}

async fn lease(
    server: Arc<Server>,
    sandbox: Sandbox,
    upgrade: Upgrade<LeaseMessage, LeaseEvent>,
) -> Answer<Upgraded> {
    let lease = server.lease(sandbox.name())?;
    Ok(upgrade.accept(async move |mut socket| {
        let _lease = lease;
        loop {
            if let Err(reason) = server.life.while_serving(socket.receive()).await {
                return (socket, reason);
            }
        }
    }))
}
