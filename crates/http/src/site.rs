//! The whole server: its operator, its tenants, and what lets their clients in.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use belljar::tools::ToolOptions;
use belljar::{Belljar, Result};
use belljar_e2b::Adapter;
use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::life::{Life, Stage};
use crate::listener::Listener;
use crate::locked;
use crate::metrics::Meters;
use crate::policy::Policy;
use crate::previews::{Pattern, Previews};
use crate::server::{Commons, Server};
use crate::token::{Grant, Token, Tokens};
use crate::webhooks;

/// How long cancelled requests have to say so, and work that cannot be cancelled has to finish.
const FAREWELL: Duration = Duration::from_secs(2);
pub const SWEEP_PERIOD: Duration = Duration::from_secs(60);
/// Of tenants' unused caches, which they cannot prune by themselves.
const PRUNE_PERIOD: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Site {
    pub(crate) commons: Commons,
    pub(crate) operator: Arc<Server>,
    pub(crate) token: Option<Token>,
    pub(crate) tokens: Tokens,
    pub(crate) is_on_tcp: bool,
    pub(crate) client_left: Notify,
    pub(crate) meters: Meters,
    pub(crate) e2b: Adapter,
    tenants: Mutex<HashMap<String, Arc<Server>>>,
}

impl Site {
    pub fn new(
        belljar: Belljar,
        policy: Policy,
        tools: ToolOptions,
        token: Option<Token>,
        listener: &Listener,
    ) -> Result<Arc<Self>> {
        let local = listener.tcp_address().filter(|it| it.ip().to_canonical().is_loopback());
        let local = local.map(|address| Pattern::local(listener.scheme(), address.port()));
        let state = belljar.state_folder();
        let tokens = Tokens::of(state);
        let previews = Arc::new(Previews::new(state, policy.preview_url.clone().or(local)));
        let (policy, tools, life) = (Arc::new(policy), Arc::new(tools), Arc::<Life>::default());
        let commons = Commons { belljar, policy, tools, life, previews };
        Ok(Arc::new(Self {
            operator: open(&commons, None)?,
            commons,
            token,
            tokens,
            is_on_tcp: listener.tcp_address().is_some(),
            client_left: Notify::new(),
            meters: Meters::default(),
            e2b: Adapter::default(),
            tenants: Mutex::default(),
        }))
    }

    /// Lets requests finish until `patience` completes, cancels the rest, and removes the
    /// temporary sandboxes.
    pub async fn shut_down(&self, patience: impl Future<Output = ()>) {
        let life = &self.commons.life;
        life.enter(Stage::Draining);
        tokio::select! {
            () = life.idle() => {}
            () = patience => {}
        }
        life.enter(Stage::Ending);
        let _ = timeout(FAREWELL, life.idle()).await;
        let mut servers: Vec<_> = locked(&self.tenants).values().cloned().collect();
        servers.push(self.operator.clone());
        join_all(servers.iter().map(|server| server.close())).await;
    }

    /// Without a name, the operator's.
    pub(crate) fn server_of(&self, tenant: Option<&str>) -> Result<Arc<Server>> {
        let Some(name) = tenant else { return Ok(self.operator.clone()) };
        let mut tenants = locked(&self.tenants);
        if let Some(known) = tenants.get(name) {
            return Ok(known.clone());
        }
        let server = open(&self.commons, tenant)?;
        Ok(tenants.entry(name.to_owned()).or_insert(server).clone())
    }

    /// For a request that can make nothing, and so must not make a tenant either.
    pub(crate) fn view_of(&self, tenant: Option<&str>) -> Result<Arc<Server>> {
        match tenant {
            Some(name) if !self.commons.belljar.of_tenant(name)?.state_folder().exists() => {
                Server::new(self.commons.clone(), tenant).map(Arc::new)
            }
            _ => self.server_of(tenant),
        }
    }

    /// Whether the token with this fingerprint works. Being short of descriptors revokes nothing.
    pub(crate) fn knows(&self, fingerprint: &str) -> bool {
        let is_current = |found: Option<Grant>| found.is_some_and(|it| !it.has_expired());
        self.token.as_ref().is_some_and(|own| own.has(fingerprint))
            || self.tokens.find(fingerprint).map_or(true, is_current)
    }

    /// Those that have a token or have stored something, by name.
    pub(crate) fn tenants(&self) -> Result<Vec<Arc<Server>>> {
        let holders = self.tokens.list()?.into_iter().map(|grant| grant.tenant);
        let names: BTreeSet<_> = holders.chain(self.commons.belljar.tenants()?).collect();
        names.iter().map(|name| self.server_of(Some(name))).collect()
    }

    /// The tenants' and the operator's.
    pub(crate) fn servers(&self) -> Result<Vec<Arc<Server>>> {
        Ok([self.tenants()?, vec![self.operator.clone()]].concat())
    }

    pub(crate) async fn keep_tidy(&self) -> Infallible {
        let mut next_pruning = Instant::now();
        loop {
            let prunes = Instant::now() >= next_pruning;
            if prunes {
                next_pruning = Instant::now() + PRUNE_PERIOD;
            }
            for server in self.servers().unwrap_or_default() {
                server.tidy().await;
                if prunes
                    && server.tenant.is_some()
                    && let Err(error) = Box::pin(server.unguarded.prune_caches()).await
                {
                    tracing::warn!(tenant = server.tenant, cause = error.message(), "not pruned");
                }
            }
            self.commons.previews.sweep();
            tokio::time::sleep(SWEEP_PERIOD).await;
        }
    }
}

fn open(commons: &Commons, tenant: Option<&str>) -> Result<Arc<Server>> {
    let server = Arc::new(Server::new(commons.clone(), tenant)?);
    server.screen();
    server.belljar.keep_history()?;
    for hook in &commons.policy.webhooks {
        tokio::spawn(webhooks::keep_sending(server.clone(), hook.clone()));
    }
    Ok(server)
}
