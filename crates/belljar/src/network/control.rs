//! Keeps the keeper's policy and the guest's settings in step with the sandbox's options.

use std::sync::Arc;
use std::time::Duration;

use belljar_wire::network::{AUTHORITIES_FILE, NetworkCall, Settings};
use belljar_wire::{Call, ErrorCode, Result};

use super::hosts::{self, Policy};
use super::{secrets, tls};
use crate::keeper::{Guest, Keeper};

/// How long what programs sent last may take to leave once the sandbox is over.
const LONGEST_SETTLING: Duration = Duration::from_secs(1);

/// The settings for a guest that is about to start.
pub(crate) fn prepare(keeper: &Keeper) -> Result<Settings> {
    keeper.network.trust.forget();
    secrets::read_missing(keeper)?;
    enforce(keeper);
    settings(keeper)
}

/// Takes a guest's outbound connections from now on, if it can have any.
pub(crate) fn attend(keeper: &Arc<Keeper>, guest: &Arc<Guest>) {
    if !keeper.network.hosts.policy().rules.is_empty() {
        hosts::attend(keeper, guest);
    }
}

/// Puts changed hosts and secrets into force.
pub(crate) async fn refresh(keeper: &Arc<Keeper>) -> Result<()> {
    // At once, so that a host is denied however the guest behaves.
    let had_hosts = !enforce(keeper).rules.is_empty();
    let _transition = keeper.transition.lock().await;
    let Some(guest) = keeper.guest() else { return Ok(()) };
    if !had_hosts && keeper.network.hosts.policy().rules.is_empty() {
        return Ok(());
    }
    attend(keeper, &guest);
    match guest.call(&Call::Network(NetworkCall::Configure(settings(keeper)?))).await {
        Err(error) if error.code() == ErrorCode::SandboxStopped => Ok(()),
        configured => configured.map(|((), _)| ()),
    }
}

/// A program's connection is accepted before the host is dialled, so the program can send its last
/// bytes and exit before any has left.
pub(crate) async fn settle(keeper: &Keeper) {
    if !keeper.network.hosts.policy().rules.is_empty() {
        tokio::task::yield_now().await;
        let _ = tokio::time::timeout(LONGEST_SETTLING, keeper.network.hosts.sent()).await;
    }
}

/// Returns the policy that was in force before.
fn enforce(keeper: &Keeper) -> Arc<Policy> {
    let spec = &keeper.record().spec;
    let secrets = keeper.network.secrets.bind(spec.secrets());
    keeper.network.hosts.enforce(spec.host_rules(), secrets)
}

fn settings(keeper: &Keeper) -> Result<Settings> {
    let (spec, policy) = (&keeper.record().spec, keeper.network.hosts.policy());
    let mut settings = Settings {
        resolves: spec.has_own_network(),
        hosts: policy.rules.clone(),
        variables: spec
            .secrets()
            .map(|secret| (secret.name.clone(), secret.placeholder()))
            .collect(),
        authorities: None,
    };
    if policy.rules.is_empty() && spec.ca_file.is_empty() {
        return Ok(settings);
    }
    let mut authorities = keeper.network.trust.get(spec)?.as_pem();
    if !policy.secrets.is_empty() {
        authorities += &keeper.network.secrets.authority(&keeper.name)?.as_pem();
    }
    if !authorities.is_empty() {
        let unset =
            tls::VARIABLES.iter().filter(|name| !spec.env.iter().any(|own| own.name == **name));
        settings
            .variables
            .extend(unset.map(|name| (name.to_string(), AUTHORITIES_FILE.to_owned())));
        settings.authorities = Some(authorities);
    }
    Ok(settings)
}
