use std::future::ready;
use std::sync::Arc;

use belljar::session::{
    Committed, PullRequest, PullRequestSpec, Pushed, Retired, Retirement, Session, SessionSpec,
    SessionStatus, Started, Synced, Token,
};
use belljar::units::{Size, Time};
use belljar::{Error, ErrorCode, Result, with};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::{Answer, Api, Call, Input, Json, Name};
use crate::server::making::{Variables, Wanted};
use crate::{Policy, Server};

pub fn add(api: &mut Api) {
    api.add("PUT session", "startSession", "Find or create a checkout, and set it up", start);
    api.add("GET session", "getSession", "Describe it, without asking the remote", status);
    api.add("POST session/commit", "commitSession", "Commit every change", commit);
    api.add("POST session/fetch", "fetchSession", "Update its view of the remote", fetch);
    api.add("POST session/sync", "syncSession", "Merge new remote commits", sync);
    api.add("POST session/push", "pushSession", "Push its branch, never by force", push);
    api.add("POST session/pr", "openPullRequest", "Push, and open a pull request", pull_request);
    api.add("POST session/retire", "retireSession", "Save its work, and stop or remove it", retire);
}

#[derive(Deserialize, JsonSchema)]
struct Credential {
    /// A token for the repository's host. It is not stored, and never enters the sandbox.
    token: Option<String>,
    /// The server's variable that holds such a token. A session remembers the one that it was
    /// started with.
    token_env: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StartSessionRequest {
    /// The repository's address.
    repo: String,
    /// The branch to work on and to push; `belljar/NAME` by default.
    branch: Option<String>,
    /// The branch, tag or commit that a new branch starts from.
    base: Option<String>,
    /// Start at this pull request's head.
    pr: Option<u64>,
    #[serde(flatten)]
    credential: Credential,
    author: Option<Author>,
    /// Also fetch submodules from these addresses.
    #[serde(default)]
    allow_submodule: Vec<String>,
    /// Shell text that prepares the checkout.
    setup: Option<String>,
    /// Files that set-up depends on, beside lock files, as in .gitignore.
    #[serde(default)]
    setup_input: Vec<String>,
    /// Hosts that set-up alone may reach.
    #[serde(default)]
    setup_allow_host: Vec<String>,
    setup_timeout: Option<Time>,
    /// Check out and set up from nothing, without a warm base.
    #[serde(default)]
    fresh: bool,
    /// Shell text to run at retirement.
    teardown: Option<String>,
    teardown_timeout: Option<Time>,
    /// The base URL of GitHub's REST API.
    github_api: Option<String>,
    /// Fetch only this many commits of each branch's history.
    depth: Option<std::num::NonZeroU32>,
    /// The largest pack that may come out of the sandbox.
    transfer_limit: Option<Size>,
    #[serde(flatten)]
    wanted: Wanted,
}

/// Who commits.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Author {
    name: String,
    email: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CommitRequest {
    message: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RemoteRequest {
    #[serde(flatten)]
    credential: Credential,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SyncRequest {
    /// Merge the base's new commits too.
    #[serde(default)]
    with_base: bool,
    #[serde(flatten)]
    credential: Credential,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PullRequestRequest {
    title: String,
    body: Option<String>,
    #[serde(default)]
    draft: bool,
    #[serde(flatten)]
    credential: Credential,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RetireRequest {
    /// Remove the sandbox.
    #[serde(default)]
    delete: bool,
}

impl Input for Session {
    async fn take(call: &mut Call) -> Answer<Self> {
        let Name(name) = Name::take(call).await?;
        Ok(open(&call.server, &name)?)
    }
}

impl Credential {
    fn token(self, policy: &Policy) -> Result<Option<Token>> {
        policy.judge("token_env", &self.token_env)?;
        match (self.token, self.token_env) {
            (Some(_), Some(_)) => Err(Error::invalid("give token or token_env, not both")),
            (Some(token), None) => Ok(Some(Token::from_fn(move || ready(Ok(token.clone()))))),
            (None, variable) => Ok(variable.map(Token::from_env)),
        }
    }

    fn lend_to(self, session: Session, server: &Server) -> Result<Session> {
        Ok(with(session, self.token(&server.policy)?, Session::with_token))
    }
}

fn open(server: &Server, name: &str) -> Result<Session> {
    server.served(name)?;
    server.belljar.open_session(name)
}

async fn start(
    server: Arc<Server>,
    Name(name): Name,
    Json(body): Json<StartSessionRequest>,
) -> Answer<Json<Started>> {
    let policy = &server.policy;
    policy.judge("repo", &body.repo)?;
    policy.judge("github_api", &body.github_api)?;
    policy.judge("allow_submodule", &body.allow_submodule)?;
    policy.judge("setup_allow_host", &body.setup_allow_host)?;
    let mut spec = SessionSpec::new(body.repo).fresh(body.fresh);
    spec = with(spec, body.credential.token_env.clone(), SessionSpec::token_env);
    spec = with(spec, body.credential.token(policy)?, SessionSpec::token);
    spec = with(spec, body.branch, SessionSpec::branch);
    spec = with(spec, body.base, SessionSpec::base);
    spec = with(spec, body.pr, SessionSpec::pull_request);
    spec = with(spec, body.author, |it, author| it.author(&author.name, &author.email));
    spec = with(spec, body.setup, SessionSpec::setup);
    spec = with(spec, body.setup_timeout, |it, time| it.setup_timeout(time.0));
    spec = with(spec, body.teardown, SessionSpec::teardown);
    spec = with(spec, body.teardown_timeout, |it, time| it.teardown_timeout(time.0));
    spec = with(spec, body.github_api, SessionSpec::github_api);
    spec = with(spec, body.depth, SessionSpec::depth);
    spec = with(spec, body.transfer_limit, |it, size| it.transfer_limit(size.0));
    spec = body.allow_submodule.into_iter().fold(spec, SessionSpec::allow_submodule);
    spec = body.setup_input.into_iter().fold(spec, SessionSpec::setup_input);
    spec = body.setup_allow_host.into_iter().fold(spec, SessionSpec::setup_allow_host);
    let (options, making) = server.prepare(&name, body.wanted, Variables::OfSandbox).await?;
    if making.is_new {
        // Its repository is fetched before its sandbox is judged.
        server.rations.require_disk().await?;
    }
    Ok(Json(server.belljar.start_session(&name, spec.sandbox(options)).await?.1))
}

async fn status(session: Session) -> Answer<Json<SessionStatus>> {
    Ok(Json(session.status().await?))
}

async fn commit(session: Session, Json(body): Json<CommitRequest>) -> Answer<Json<Committed>> {
    Ok(Json(session.commit(&body.message).await?))
}

async fn fetch(
    server: Arc<Server>,
    session: Session,
    Json(body): Json<RemoteRequest>,
) -> Answer<Json<SessionStatus>> {
    let session = body.credential.lend_to(session, &server)?;
    server.rations.require_disk().await?;
    session.fetch().await?;
    status(session).await
}

async fn sync(
    server: Arc<Server>,
    session: Session,
    Json(body): Json<SyncRequest>,
) -> Answer<Json<Synced>> {
    let session = body.credential.lend_to(session, &server)?;
    server.rations.require_disk().await?;
    Ok(Json(if body.with_base { session.sync_with_base().await? } else { session.sync().await? }))
}

async fn push(
    server: Arc<Server>,
    session: Session,
    Json(body): Json<RemoteRequest>,
) -> Answer<Json<Pushed>> {
    Ok(Json(body.credential.lend_to(session, &server)?.push().await?))
}

async fn pull_request(
    server: Arc<Server>,
    session: Session,
    Json(PullRequestRequest { title, body, draft, credential }): Json<PullRequestRequest>,
) -> Answer<Json<PullRequest>> {
    let spec = with(PullRequestSpec::new(title).draft(draft), body, PullRequestSpec::body);
    Ok(Json(credential.lend_to(session, &server)?.pull_request(spec).await?))
}

async fn retire(
    server: Arc<Server>,
    Name(name): Name,
    Json(body): Json<RetireRequest>,
) -> Answer<Json<Retired>> {
    if server.served(&name).is_err_and(|error| error.code() == ErrorCode::NotFound) {
        return Ok(Json(Retired::gone()));
    }
    let retired = server.finish(async move |server| {
        let how = if body.delete { Retirement::Delete } else { Retirement::Stop };
        let retired = open(&server, &name)?.retire(how).await;
        server.forget(&name).await;
        retired
    });
    Ok(Json(retired.await?))
}
