//! Keeps the gate's policy and the guest's settings in step with the sandbox's options.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use belljar_base::locked;
use belljar_spec::{AllowRule, SandboxSpec};
use belljar_storage::events::Redaction;
use belljar_wire::network::{HostRule, NetworkCall, Others, Outbound, Settings};
use belljar_wire::{Call, Guest, Hold, Result};
use tokio::task::JoinSet;

use super::{Gate, Policy, connection};
use crate::capacity::Capacity;

/// How long what programs sent last may take to leave once the sandbox is over.
const LONGEST_SETTLING: Duration = Duration::from_secs(1);

impl Gate {
    /// The settings for a guest that is about to start.
    pub fn prepare(&self, state: &Path, spec: &SandboxSpec) -> Result<Settings> {
        self.trust.forget();
        self.secrets.read_missing(state, spec)?;
        self.enforce(spec);
        self.settings(spec)
    }

    /// Replaces the policy, which ends the connections that it no longer allows.
    pub fn enforce(&self, spec: &SandboxSpec) {
        let (mut rules, secrets) = (spec.host_rules(), self.secrets.bind(spec.secrets()));
        *locked(&self.recorder.redaction) = Redaction::new(spec, self.secrets.values());
        let (mut grants, mut granted) = (locked(&self.grants), Vec::new());
        grants.retain(|grant| {
            grant.upgrade().inspect(|rules| granted.extend_from_slice(rules)).is_some()
        });
        rules.extend_from_slice(&granted);
        let granted = granted.into_iter().map(|host| AllowRule { host, requests: None });
        self.policy.send_replace(Arc::new(Policy {
            rules,
            allowed: spec.allow_rules().chain(granted).collect(),
            quiet: spec.quiet_hosts(),
            patience: spec.patience_for_user(),
            secrets,
            ca_files: spec.ca_file.clone(),
        }));
    }

    /// Each `enforce` allows these hosts too, for as long as the result is held.
    pub fn grant(&self, rules: Vec<HostRule>) -> Arc<[HostRule]> {
        let rules = rules.into();
        locked(&self.grants).push(Arc::downgrade(&rules));
        rules
    }

    /// Whether any host is allowed, or could be by the time that a connection has waited.
    pub fn is_open(&self) -> bool {
        let policy = self.policy();
        !policy.rules.is_empty() || policy.patience.is_some()
    }

    /// Serves a guest's connections until it ends, if it can have any and that is not being done.
    pub fn attend(self: &Arc<Self>, guest: &Arc<Guest>, hold: Hold) {
        let mut attended = locked(&self.attended);
        if !self.is_open() || attended.as_ptr() == Arc::as_ptr(guest) {
            return;
        }
        *attended = Arc::downgrade(guest);
        let (gate, guest) = (self.clone(), guest.clone());
        tokio::spawn(async move {
            let mut connections = JoinSet::new();
            tokio::select! {
                _ = take_connections(&gate, &guest, &mut connections) => {}
                () = guest.ended() => {}
            }
            if !connections.is_empty() {
                gate.settle().await;
            }
            drop(hold);
        });
    }

    /// A program's connection is accepted before the host is dialled, so the program can send its
    /// last bytes and exit before any has left.
    pub async fn settle(&self) {
        if self.is_open() {
            tokio::task::yield_now().await;
            let _ = tokio::time::timeout(LONGEST_SETTLING, self.sending.closed()).await;
        }
    }

    /// What the guest must know of the policy that is in force.
    pub fn settings(&self, spec: &SandboxSpec) -> Result<Settings> {
        let policy = self.policy();
        let mut settings = Settings {
            resolves: spec.has_own_network(),
            hosts: policy.rules.clone(),
            others: match policy.patience {
                Some(_) => Others::Asked,
                None if self.is_open() => Others::Explained,
                None => Others::Unknown,
            },
            quiet: policy.quiet.clone(),
            variables: spec
                .secrets()
                .map(|secret| (secret.name.clone(), secret.placeholder()))
                .collect(),
            ..Settings::default()
        };
        if !self.is_open() && spec.ca_file.is_empty() {
            return Ok(settings);
        }
        let trust = self.trust.get(&spec.ca_file)?;
        // A denial is explained over TLS too.
        let own = self.is_open().then(|| self.secrets.authority(&self.sandbox));
        let own = own.transpose()?.map(|authority| authority.certificate());
        let all: Vec<_> = trust.authorities().iter().chain(own).collect();
        let intercepts =
            !policy.secrets.is_empty() || policy.allowed.iter().any(|it| it.requests.is_some());
        crate::stores::offer(&mut settings, spec, &all, intercepts || !spec.ca_file.is_empty());
        Ok(settings)
    }
}

async fn take_connections(
    gate: &Arc<Gate>,
    guest: &Arc<Guest>,
    connections: &mut JoinSet<()>,
) -> Result<()> {
    let ((), mut announcements) = guest.call(&Call::Network(NetworkCall::Announce)).await?;
    let capacity = Capacity::new();
    loop {
        let outbound: Outbound = announcements.receive().await?;
        let sending = gate.sending.subscribe();
        let room = capacity.admit().await;
        while connections.try_join_next().is_some() {}
        let served = connection::serve(gate.clone(), guest.clone(), outbound, sending);
        connections.spawn(async move {
            served.await;
            drop(room);
        });
    }
}
