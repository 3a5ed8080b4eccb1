//! The server as one token sees it: the policy, and the sandboxes, secrets and uploads of its tenant.

pub mod making;
mod rations;
mod secrets;
pub mod served;
mod temporary;
mod uploads;

use std::sync::Arc;

use belljar::memory::Budget;
use belljar::tools::ToolOptions;
use belljar::{Belljar, Error, Result};
use tokio::sync::Semaphore;

use self::rations::Rations;
use crate::life::Life;
use crate::policy::{Policy, Quota, TENANTS_TO_FILL_A_CAP};
use crate::previews::Previews;
use crate::token::Scope;

/// A clone shares all that it holds.
#[derive(Clone)]
pub struct Server {
    /// Nothing, for the operator.
    pub tenant: Option<String>,
    pub scope: Scope,
    pub belljar: Belljar,
    /// For what must work whatever the policy says.
    pub unguarded: Belljar,
    pub policy: Arc<Policy>,
    pub rations: Arc<Rations>,
    pub budget: Arc<Budget>,
    /// For the connections of its clients, and for those of its previews' visitors.
    pub places: [Arc<Semaphore>; 2],
    pub tools: Arc<ToolOptions>,
    pub life: Arc<Life>,
    pub previews: Arc<Previews>,
    handles: Arc<served::Handles>,
    temporaries: Arc<temporary::Temporaries>,
    reserved: Arc<making::Reserved>,
}

/// What all tenants have in common.
#[derive(Clone)]
pub struct Commons {
    pub belljar: Belljar,
    pub policy: Arc<Policy>,
    pub tools: Arc<ToolOptions>,
    pub life: Arc<Life>,
    pub previews: Arc<Previews>,
}

impl Server {
    pub fn new(commons: Commons, tenant: Option<&str>) -> Result<Self> {
        let Commons { belljar, policy, tools, life, previews } = commons;
        let buffers = policy.caps.buffers.0.try_into().unwrap_or(usize::MAX);
        let (unguarded, quota, buffers) = match tenant {
            Some(name) => {
                (belljar.of_tenant(name)?, policy.quota_of(name), buffers / TENANTS_TO_FILL_A_CAP)
            }
            None => (
                belljar,
                Quota { sandboxes: Some(policy.caps.sandboxes), ..Quota::default() },
                buffers,
            ),
        };
        let rations = Arc::new(Rations::new(policy.clone(), quota, unguarded.clone()));
        let places = quota.connections.unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS);
        Ok(Self {
            tenant: tenant.map(str::to_owned),
            scope: Scope::default(),
            belljar: (unguarded.clone().with_fallback_limits(&policy.fallback_limits()))
                .with_guard(rations.clone()),
            unguarded,
            policy,
            rations,
            budget: Budget::new(buffers),
            places: [(); 2].map(|()| Arc::new(Semaphore::new(places))),
            tools,
            life,
            previews,
            handles: Arc::default(),
            temporaries: Arc::default(),
            reserved: Arc::default(),
        })
    }

    pub fn within(self: Arc<Self>, scope: Scope) -> Arc<Self> {
        if scope.is_whole() { self } else { Arc::new(Self { scope, ..Self::clone(&self) }) }
    }

    /// Those that the token covers, in order.
    pub(crate) fn names_after(&self, after: Option<&str>) -> Result<Vec<String>> {
        let mut names = self.belljar.names()?;
        names.retain(|name| Some(name.as_str()) > after && self.scope.covers(name));
        Ok(names)
    }

    /// Removes the temporary sandboxes, and ends the MCP servers.
    pub async fn close(&self) {
        self.remove_temporaries().await;
        self.handles.clear();
    }

    /// Runs `work` to its end even if the client hangs up, because half of it would be a mess.
    pub(crate) async fn finish<T, F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (busy, work) = (self.life.busy(), Box::pin(work(self.clone())));
        let task = tokio::spawn(async move {
            let _busy = busy;
            work.await
        });
        task.await.map_err(|cause| Error::os("finish a task", cause))?
    }

    /// Lets go of what belonged to a sandbox that may have been removed.
    pub(crate) async fn forget(&self, name: &str) {
        self.handles.forget(name);
        self.sweep_secrets(name).await;
    }

    pub async fn tidy(&self) {
        // One that cannot be listed now is tried again at the next round.
        let _ = self.unguarded.remove_expired().await;
        self.screen();
        self.handles.forget_stale();
        self.disown_removed();
        self.sweep_all_secrets().await;
        self.sweep_uploads(None).await;
    }
}
