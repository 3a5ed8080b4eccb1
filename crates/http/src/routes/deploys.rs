//! Uploads, apps and workers.

use std::num::NonZeroU16;
use std::sync::Arc;

use belljar::deploy::{AppSpec, AppStatus, Restart, Source, WorkerSpec, WorkerStatus};
use belljar::state::HeldFolder;
use belljar::units::Time;
use belljar::{CommandOptions, Error, Result, Sandbox, with};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command::{CommandFields, Encoding};
use super::ports::listen_address;
use super::wait_for;
use crate::Server;
use crate::api::{Answer, Api, Created, Item, Json, Name, RawBody};
use crate::server::making::{Variables, Wanted};

pub fn add(api: &mut Api) {
    api.add("POST /v1/uploads", "upload", "Send a tar or tar.gz archive to deploy", upload);
    api.add("PUT app", "deployApp", "Deploy a new release of its app", deploy_app);
    api.add("GET app", "getApp", "Describe the app, and check its health", app_status);
    api.add("POST app/rollback", "rollbackApp", "Bring back the previous release", roll_back);
    api.add("POST app/restart", "restartApp", "Start the current release anew", restart);
    api.add("POST app/stop", "stopApp", "End the app, and keep its URL and releases", stop);
    api.add("GET workers", "listWorkers", "List the workers, oldest first", list);
    api.add(
        "PUT workers/{id}",
        "deployWorker",
        "Deploy a worker, unless it has run",
        deploy_worker,
    );
    api.add("GET workers/{id}", "getWorker", "Describe a worker", worker_status);
    api.add("POST workers/{id}/wait", "waitForWorker", "Wait until it ends", wait);
    api.add("POST workers/{id}/cancel", "cancelWorker", "End it and all that it started", cancel);
    api.add(
        "POST workers/{id}/relaunch",
        "relaunchWorker",
        "Run it again, under a new id",
        relaunch,
    );
}

#[derive(Serialize, JsonSchema)]
struct Upload {
    /// It can be deployed any number of times within an hour.
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct SourceFields {
    /// The id of the upload to deploy.
    upload: Option<String>,
    /// A folder on the server's host to deploy instead.
    folder: Option<String>,
    /// Shell text that installs its dependencies, or empty text for none. By default its manifests
    /// decide.
    install: Option<String>,
    /// Hosts that may be reached while the install runs.
    #[serde(default)]
    install_allow_host: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeployAppRequest {
    #[serde(flatten)]
    source: SourceFields,
    #[serde(flatten)]
    command: CommandFields,
    #[serde(flatten)]
    how: CommandOptions,
    /// A path that must answer with 2xx or 3xx. By default the port need only accept.
    health: Option<String>,
    /// How long it has to become healthy.
    health_timeout: Option<Time>,
    /// How long the old release has to finish its requests.
    drain_timeout: Option<Time>,
    /// The port that it listens on, if it does not read `PORT`.
    port: Option<NonZeroU16>,
    /// `ADDR:PORT` of its URL; by default, a free port on the host's loopback.
    listen: Option<String>,
    #[serde(flatten)]
    wanted: Wanted,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeployWorkerRequest {
    #[serde(flatten)]
    source: SourceFields,
    #[serde(flatten)]
    command: CommandFields,
    #[serde(flatten)]
    how: CommandOptions,
    /// All of its stdin.
    input: Option<String>,
    /// Of `input`.
    #[serde(default)]
    encoding: Encoding,
    #[serde(default)]
    restart: Restart,
    #[serde(flatten)]
    wanted: Wanted,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitForWorkerRequest {
    /// Give up after this long, leaving the worker as it is.
    timeout: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RelaunchRequest {
    /// The id of the new execution.
    id: String,
}

impl SourceFields {
    async fn source(self, server: &Server) -> Result<(Source, Option<HeldFolder>)> {
        server.policy.judge("folder", &self.folder)?;
        server.policy.judge("install_allow_host", &self.install_allow_host)?;
        let (folder, held) = match (self.upload, self.folder) {
            (Some(id), None) => {
                server.upload(&id).await.map(|(files, held)| (files, Some(held)))?
            }
            (None, Some(folder)) => (folder.into(), None),
            _ => return Err(Error::invalid("give either upload or folder")),
        };
        let source = with(Source::new(folder), self.install, Source::install);
        Ok((self.install_allow_host.into_iter().fold(source, Source::install_allow_host), held))
    }
}

async fn upload(server: Arc<Server>, body: RawBody) -> Answer<Created<Upload>> {
    Ok(Created(Upload { id: server.receive_upload(body).await? }))
}

async fn deploy_app(
    server: Arc<Server>,
    Name(name): Name,
    Json(body): Json<DeployAppRequest>,
) -> Answer<Json<AppStatus>> {
    let mut app = AppSpec::new(body.command.command(body.how, &server.policy)?);
    app = with(app, body.health, AppSpec::health);
    app = with(app, body.health_timeout, |it, time| it.health_timeout(time.0));
    app = with(app, body.drain_timeout, |it, time| it.drain_timeout(time.0));
    app = with(app, body.port, |it, port| it.port(port.get()));
    app = with(app, listen_address(body.listen, &server.policy)?, AppSpec::listen);
    let (source, _upload) = body.source.source(&server).await?;
    let (spec, _making) = server.prepare(&name, body.wanted, Variables::OfRelease).await?;
    Ok(Json(server.belljar.deploy_app(&name, spec, source, app).await?))
}

async fn app_status(sandbox: Sandbox) -> Answer<Json<AppStatus>> {
    Ok(Json(sandbox.app()?.status().await?))
}

async fn roll_back(sandbox: Sandbox) -> Answer<Json<AppStatus>> {
    Ok(Json(sandbox.app()?.rollback().await?))
}

async fn restart(sandbox: Sandbox) -> Answer<Json<AppStatus>> {
    Ok(Json(sandbox.app()?.restart().await?))
}

async fn stop(sandbox: Sandbox) -> Answer<Json<AppStatus>> {
    Ok(Json(sandbox.app()?.stop().await?))
}

async fn list(sandbox: Sandbox) -> Answer<Json<Vec<WorkerStatus>>> {
    Ok(Json(sandbox.workers()?.list().await?))
}

async fn deploy_worker(
    server: Arc<Server>,
    Name(name): Name,
    Item(id): Item,
    Json(body): Json<DeployWorkerRequest>,
) -> Answer<Json<WorkerStatus>> {
    let worker =
        WorkerSpec::new(id, body.command.command(body.how, &server.policy)?).restart(body.restart);
    let worker = with(worker, body.encoding.read(body.input)?, WorkerSpec::input);
    let worker = worker.input_limit(server.policy.caps.json_body.0);
    let (source, _upload) = body.source.source(&server).await?;
    let (spec, _making) = server.prepare(&name, body.wanted, Variables::OfRelease).await?;
    Ok(Json(server.belljar.deploy_worker(&name, spec, source, worker).await?))
}

async fn worker_status(sandbox: Sandbox, Item(id): Item) -> Answer<Json<WorkerStatus>> {
    Ok(Json(sandbox.workers()?.status(&id).await?))
}

async fn wait(
    server: Arc<Server>,
    sandbox: Sandbox,
    Item(id): Item,
    Json(body): Json<WaitForWorkerRequest>,
) -> Answer<Json<WorkerStatus>> {
    let workers = sandbox.workers()?;
    wait_for(&server, &format!("the worker {id}"), body.timeout, workers.wait(&id)).await
}

async fn cancel(sandbox: Sandbox, Item(id): Item) -> Answer<Json<WorkerStatus>> {
    Ok(Json(sandbox.workers()?.cancel(&id).await?))
}

async fn relaunch(
    sandbox: Sandbox,
    Item(id): Item,
    Json(body): Json<RelaunchRequest>,
) -> Answer<Json<WorkerStatus>> {
    Ok(Json(sandbox.workers()?.relaunch(&id, &body.id).await?))
}
