//! Mounts E2B's protocol. Where a step is subject to the policy or a quota, the route beneath `/v1`
//! takes it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::Method;
use axum::response::Response;
use belljar::units::Time;
use belljar::{Belljar, Error, Options, Result, Sandbox, SandboxSpec};
use belljar_e2b::{Reader, Refusal, Step, Tenant};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{checkpoints, lifetimes, sandboxes};
use crate::Server;
use crate::api::{Answer, Failure, Item, Json, Name, Query, RawBody, charged};
use crate::site::{SWEEP_PERIOD, Site};

struct Tenancy {
    site: Arc<Site>,
    server: Arc<Server>,
}

pub fn tenant(site: &Arc<Site>, server: Arc<Server>) -> Arc<dyn Tenant> {
    Arc::new(Tenancy { site: site.clone(), server })
}

/// `holder` names the client's token. `sandbox` is the one whose own token stood for that.
pub async fn answer(
    site: Arc<Site>,
    server: Arc<Server>,
    holder: String,
    sandbox: Option<String>,
    request: Request,
) -> Answer<Response> {
    if request.method() != Method::GET {
        server.scope.admit_change()?;
    }
    let (is_inside, account) = (sandbox.is_some(), server.budget.admit(0).await?);
    let answered = site.e2b.answer(tenant(&site, server.clone()), holder, sandbox, request);
    let answered = charged(account, async move {
        answered.await.map_err(|refusal| match refusal {
            Refusal { status: None, error } if is_inside => Failure::from_inside(error),
            refusal => refusal.into(),
        })
    });
    if is_inside { answered.await } else { server.finish(|_| answered.map(Ok)).await? }
}

/// Before the first client is taken, since a sandbox's own token leads only to one that is known.
pub fn adopt(site: &Arc<Site>) {
    for server in site.servers().unwrap_or_default() {
        // One that cannot be listed now is tried again at the next round.
        let _ = site.e2b.adopt(&tenant(site, server));
    }
}

pub async fn keep_tidy(site: &Arc<Site>) -> Infallible {
    loop {
        tokio::time::sleep(SWEEP_PERIOD).await;
        site.e2b.sweep();
        adopt(site);
    }
}

impl Tenancy {
    fn step<B: DeserializeOwned + Send + 'static, T, F>(
        &self,
        body: Value,
        route: impl FnOnce(Arc<Server>, B) -> F + Send + 'static,
    ) -> Step
    where
        F: Future<Output = Answer<T>> + Send,
    {
        let server = self.server.clone();
        Box::pin(async move {
            let body = serde_json::from_value(body).map_err(|it| Error::invalid(it.to_string()))?;
            let taken = route(server, body).await.map(drop);
            taken.map_err(|Failure { status, error }| Refusal { status: Some(status), error })
        })
    }
}

impl Tenant for Tenancy {
    fn name(&self) -> Option<&str> {
        self.server.tenant.as_deref()
    }

    fn belljar(&self) -> &Belljar {
        &self.server.belljar
    }

    fn reach(&self, sandbox: Option<&str>) -> Result<()> {
        self.server.scope.admit_to(sandbox)
    }

    fn knows(&self, holder: &str) -> bool {
        self.site.knows(holder)
    }

    fn defaults(&self) -> Result<Options> {
        self.server.policy.complete(&SandboxSpec::new())?.options()
    }

    fn may_run(&self, image: &str) -> bool {
        self.server.policy.judge_image(image).is_ok()
    }

    fn longest(&self, limit: &str) -> Option<Duration> {
        self.server.policy.longest(limit)
    }

    fn preview_domain(&self) -> Option<String> {
        Some(self.server.previews.pattern().ok()?.authority("").strip_prefix('.')?.to_owned())
    }

    fn served(&self, name: &str) -> Result<Sandbox> {
        Ok(self.server.served(name)?.sandbox.clone())
    }

    fn held(&self, name: &str) -> Result<Sandbox> {
        self.server.held(name)
    }

    fn create(&self, name: &str, from: Option<&str>, options: Options) -> Step {
        let body = json!({ "name": name, "from": from, "options": options });
        self.step(body, |server, body| sandboxes::create(server, Json(body)))
    }

    fn extend(&self, sandbox: &Sandbox, ttl: Duration) -> Step {
        let (sandbox, body) = (sandbox.clone(), json!({ "ttl": Time(ttl) }));
        self.step(body, |server, body| lifetimes::extend(server, sandbox, Json(body)))
    }

    fn change_hosts(&self, name: &str, allowed: &[String], denied: &[String]) -> Step {
        let body = json!({ "options": { "allow_host": allowed }, "deny_host": denied });
        let name = Name(name.to_owned());
        self.step(body, |server, body| sandboxes::update(server, name, Json(body)))
    }

    fn checkpoint(&self, sandbox: &Sandbox, name: &str) -> Step {
        let (sandbox, body) = (sandbox.clone(), json!({ "name": name, "replace": true }));
        self.step(body, |server, body| checkpoints::create(server, sandbox, Json(body)))
    }

    fn remove_checkpoint(&self, name: &str) -> Step {
        self.step(json!(name), |server, name| checkpoints::remove(server, Item(name)))
    }

    fn remove(&self, name: &str) -> Step {
        let name = Name(name.to_owned());
        self.step(json!({}), |server, how| sandboxes::remove(server, name, Query(how)))
    }

    fn json(&self, body: Body) -> BoxFuture<'static, Result<Vec<u8>>> {
        let body = RawBody::new(body, self.largest_message(), self.server.policy.caps.patience());
        Box::pin(async { body?.whole().await })
    }

    fn upload(&self, body: Body) -> Result<Reader> {
        let caps = &self.server.policy.caps;
        Ok(Box::pin(RawBody::new(body, caps.upload.0, caps.patience())?))
    }

    fn input(&self, body: Body) -> Result<Reader> {
        Ok(Box::pin(RawBody::new(body, self.server.policy.caps.upload.0, None)?))
    }

    fn largest_message(&self) -> u64 {
        self.server.policy.caps.json_body.0
    }

    fn shutdown(&self, is_work: bool) -> BoxFuture<'static, Error> {
        let life = self.server.life.clone();
        Box::pin(async move {
            let never = std::future::pending::<Result<Infallible>>();
            let Err(error) =
                if is_work { life.until_end(never).await } else { life.while_serving(never).await };
            error
        })
    }
}
