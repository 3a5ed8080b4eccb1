//! What the routes share: the policy, and the sandboxes, secrets and uploads of clients.

pub mod making;
mod secrets;
pub mod served;
mod temporary;
mod uploads;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use belljar::memory::Budget;
use belljar::tools::ToolOptions;
use belljar::{Belljar, Error, Result};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::life::{Life, Stage};
use crate::{Address, Policy, Token};

/// How long cancelled requests have to say so, and work that cannot be cancelled has to finish.
const FAREWELL: Duration = Duration::from_secs(2);
const SWEEP_PERIOD: Duration = Duration::from_secs(60);

pub struct Server {
    pub(crate) belljar: Belljar,
    pub(crate) policy: Arc<Policy>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) tools: ToolOptions,
    pub(crate) token: Option<Token>,
    pub(crate) is_on_tcp: bool,
    pub(crate) life: Life,
    pub(crate) client_left: Notify,
    handles: served::Handles,
    temporaries: temporary::Temporaries,
    reserved: making::Reserved,
}

impl Server {
    pub fn new(
        belljar: Belljar,
        policy: Policy,
        tools: ToolOptions,
        token: Option<Token>,
        address: &Address,
    ) -> Arc<Self> {
        let policy = Arc::new(policy);

        Arc::new(Self {
            belljar: belljar
                .with_fallback_limits(&policy.fallback_limits())
                .with_guard(policy.clone()),
            budget: Budget::new(policy.caps.buffers.0.try_into().unwrap_or(usize::MAX)),
            policy,
            tools,
            token,
            is_on_tcp: matches!(address, Address::Tcp(_)),
            life: Life::default(),
            client_left: Notify::new(),
            handles: Default::default(),
            temporaries: Default::default(),
            reserved: Default::default(),
        })
    }

    /// Lets requests finish until `patience` completes, cancels the rest, and removes the
    /// temporary sandboxes.
    pub async fn shut_down(&self, patience: impl Future<Output = ()>) {
        self.life.enter(Stage::Draining);
        tokio::select! {
            () = self.life.idle() => {}
            () = patience => {}
        }
        self.life.enter(Stage::Ending);
        let _ = timeout(FAREWELL, self.life.idle()).await;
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

    pub(crate) async fn keep_tidy(&self) -> Infallible {
        loop {
            self.handles.forget_stale();
            self.sweep_all_secrets().await;
            self.sweep_old_uploads().await;
            tokio::time::sleep(SWEEP_PERIOD).await;
        }
    }
}
