//! Allowed hosts: the keeper checks each connection that the guest offers, and dials out.

mod addresses;
mod changes;
mod connection;
mod dial;
mod failures;
mod forward;
mod opening;
mod proxy;
mod rules;

use std::sync::{Arc, Mutex, OnceLock, Weak};

use belljar_wire::network::{HostRule, NetworkCall, Outbound};
use belljar_wire::{Call, Result};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub(crate) use self::changes::check_granted;
pub(super) use self::changes::grant;
pub(super) use self::dial::Destination;
pub(super) use self::failures::Failures;
pub(super) use self::forward::{Refusal, Upstream, forward};
pub(crate) use self::rules::parse_rule;
use super::capacity::Capacity;
use super::secrets::Bound;
use crate::keeper::{Guest, Keeper, locked};

/// What may be reached now.
#[derive(Default)]
pub(super) struct Policy {
    pub rules: Vec<HostRule>,
    pub secrets: Vec<Bound>,
}

#[derive(Default)]
pub(super) struct Gate {
    policy: watch::Sender<Arc<Policy>>,
    /// The hosts that callers allow for a while.
    grants: Mutex<Vec<Weak<[HostRule]>>>,
    attended: Mutex<Weak<Guest>>,
    /// Each receiver is a connection whose program may have sent more than has left.
    sending: watch::Sender<()>,
    names: dial::Names,
    proxies: OnceLock<proxy::Proxies>,
}

impl Policy {
    fn allows(&self, host: &str, port: u16) -> bool {
        self.rules.iter().any(|rule| rule.allows(host, port))
    }

    /// Whether the user named this very host, rather than a wildcard that covers it.
    fn names(&self, host: &str, port: u16) -> bool {
        self.rules.iter().any(|rule| !rule.is_wildcard() && rule.allows(host, port))
    }

    pub fn secrets_for(&self, host: &str, port: u16) -> impl Iterator<Item = &Bound> {
        self.secrets.iter().filter(move |secret| secret.rule.allows(host, port))
    }
}

impl Gate {
    pub fn policy(&self) -> Arc<Policy> {
        self.policy.borrow().clone()
    }

    /// Replaces the policy, which ends the connections that it no longer allows. Returns the old.
    pub fn enforce(&self, mut rules: Vec<HostRule>, secrets: Vec<Bound>) -> Arc<Policy> {
        let mut grants = locked(&self.grants);
        grants.retain(|grant| {
            grant.upgrade().inspect(|granted| rules.extend_from_slice(granted)).is_some()
        });
        self.policy.send_replace(Arc::new(Policy { rules, secrets }))
    }

    /// Completes when no program has anything left to send.
    pub async fn sent(&self) {
        self.sending.closed().await;
    }
}

/// Serves a guest's connections until it ends, unless that is being done.
pub(super) fn attend(keeper: &Arc<Keeper>, guest: &Arc<Guest>) {
    let mut attended = locked(&keeper.network.hosts.attended);
    if std::mem::replace(&mut *attended, Arc::downgrade(guest)).as_ptr() == Arc::as_ptr(guest) {
        return;
    }
    let (keeper, guest, hold) = (keeper.clone(), guest.clone(), keeper.hold());
    tokio::spawn(async move {
        let mut connections = JoinSet::new();
        tokio::select! {
            _ = take_connections(&keeper, &guest, &mut connections) => {}
            () = guest.ended() => {}
        }
        if !connections.is_empty() {
            super::settle(&keeper).await;
        }
        drop(hold);
    });
}

async fn take_connections(
    keeper: &Arc<Keeper>,
    guest: &Arc<Guest>,
    connections: &mut JoinSet<()>,
) -> Result<()> {
    let ((), mut announcements) = guest.call(&Call::Network(NetworkCall::Announce)).await?;
    let capacity = Capacity::new();
    loop {
        let outbound: Outbound = announcements.receive().await?;
        let sending = keeper.network.hosts.sending.subscribe();
        let room = capacity.admit().await;
        while connections.try_join_next().is_some() {}
        let served = connection::serve(keeper.clone(), guest.clone(), outbound, sending);
        connections.spawn(async move {
            served.await;
            drop(room);
        });
    }
}
