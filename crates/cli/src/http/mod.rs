//! Serves sandboxes over HTTP. Whatever must outlast the server is in the state folder.

mod api;
mod connections;
mod gate;
mod life;
mod listener;
mod making;
mod policy;
mod routes;
mod secrets;
mod served;
mod stall;
mod temporary;
mod token;
mod uploads;

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use belljar::internal::Budget;
use belljar::{Belljar, Error, Result};
use tokio::sync::Notify;
use tokio::time::timeout;

use self::life::{Life, Stage};
pub use self::listener::{Address, Listener};
pub use self::policy::Policy;
pub use self::token::Token;
use crate::tool_options::ToolOptions;

/// How long cancelled requests have to say so, and work that cannot be cancelled has to finish.
const FAREWELL: Duration = Duration::from_secs(2);
const SWEEP_PERIOD: Duration = Duration::from_secs(60);

pub struct Server {
    belljar: Belljar,
    policy: Arc<Policy>,
    budget: Arc<Budget>,
    tools: ToolOptions,
    token: Option<Token>,
    is_on_tcp: bool,
    life: Life,
    client_left: Notify,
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
        let (guard, checkpoint_guard) = (policy.clone(), policy.clone());
        Arc::new(Self {
            belljar: belljar.with_fallback_limits(&policy.fallback_limits()).with_guard(
                move |options| guard.judge_whole(options),
                move |rights| checkpoint_guard.judge_checkpoint(rights),
            ),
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

    /// Takes clients until it is dropped. Those that it has taken are served on.
    pub async fn serve(self: &Arc<Self>, listener: Listener) -> Infallible {
        let gate = axum::middleware::from_fn_with_state(self.clone(), gate::pass);
        // Without a state, axum would prepare each route anew for every request.
        let router = routes::api().into_router(self).layer(gate).with_state(());
        tokio::select! {
            never = connections::accept(&listener, self, router) => never,
            never = connections::release_memory(self) => never,
            never = self.keep_tidy() => never,
        }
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
    async fn finish<T, F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F) -> Result<T>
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
    async fn forget(&self, name: &str) {
        self.handles.forget(name);
        self.sweep_secrets(name).await;
    }

    async fn keep_tidy(&self) -> Infallible {
        loop {
            self.handles.forget_stale();
            self.sweep_all_secrets().await;
            self.sweep_old_uploads().await;
            tokio::time::sleep(SWEEP_PERIOD).await;
        }
    }
}

/// No update under these locks can be left half done, so a panic elsewhere spoils nothing.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
