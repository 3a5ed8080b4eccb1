//! Denying a host for good, and allowing one for a while.

use std::sync::Arc;

use belljar_wire::network::HostRule;
use belljar_wire::{Call, Connection, Error, ErrorCode, Result, Usage};

use super::parse_rule;
use crate::keeper::{Keeper, KeeperCall, locked};
use crate::network::secrets::Secret;
use crate::network::{Request, refresh};
use crate::sandbox::Purpose;
use crate::store::Record;
use crate::{Sandbox, SandboxSpec};

/// Allows hosts until it is revoked or dropped, or its program ends in any way.
pub(crate) struct Grant(Option<Connection>);

impl Grant {
    /// Once this returns, the hosts are denied again and their connections are being ended.
    pub async fn revoke(self) -> Result<()> {
        let Some(mut keeper) = self.0 else { return Ok(()) };
        match keeper.send(&()).await.and(keeper.receive().await) {
            // The grant has gone with its keeper.
            Err(error) if error.code() == ErrorCode::SandboxStopped => Ok(()),
            revoked => revoked,
        }
    }
}

/// Refuses what [`Sandbox::grant_hosts`] would refuse, so that a caller can ask before it makes
/// anything.
pub(crate) fn check_granted(hosts: &[String]) -> Result<Vec<HostRule>> {
    let parse = |text| match parse_rule(text)? {
        rule if rule.address().is_some_and(|address| !address.is_loopback()) => {
            Err(Error::invalid(format!("the address {rule} cannot be allowed for a while"))
                .with_hint("use a name, or --allow-host"))
        }
        rule => Ok(rule),
    };
    hosts.iter().flat_map(|text| text.split(',')).map(parse).collect()
}

impl Sandbox {
    /// Takes hosts off the list of allowed ones, with the secrets that are bound to them, and ends
    /// their connections. A host without a port is denied on every port.
    pub async fn deny_hosts(&self, hosts: &[impl AsRef<str>]) -> Result<()> {
        let _lock = self.lock().await?;
        let mut record = Record::clone(&*self.reload()?);
        let hosts = hosts.iter().flat_map(|text| text.as_ref().split(','));
        let denied = hosts.map(parse_rule).collect::<Result<Vec<_>>>()?;
        deny(&mut record.spec, &denied)?;
        self.save(record)?;
        self.call_keeper::<()>(&KeeperCall::Reload, None).await.map(drop)
    }

    /// Allows more hosts, for every program in the sandbox, while the result is held. It starts a
    /// stopped sandbox, so the caller must not hold the sandbox's lock unless this handle is
    /// `without_starting`. A sandbox that has the host's network needs nothing, and gets nothing.
    pub(crate) async fn grant_hosts(&self, hosts: &[String]) -> Result<Grant> {
        let rules = check_granted(hosts)?;
        if rules.is_empty() || !self.record().spec.has_own_network() {
            return Ok(Grant(None));
        }
        // Any call that is work starts it.
        self.ask::<Usage>(&Call::Usage, Purpose::Work).await?;
        let granted = self.call_keeper(&KeeperCall::Network(Request::Grant(rules)), None).await?;
        granted.map(|((), keeper)| Grant(Some(keeper))).ok_or_else(|| self.stopped())
    }
}

/// The keeper's side of a grant.
pub(crate) async fn grant(
    keeper: &Arc<Keeper>,
    rules: Vec<HostRule>,
    caller: &mut Connection,
) -> Result<()> {
    let rules: Arc<[HostRule]> = rules.into();
    locked(&keeper.network.hosts.grants).push(Arc::downgrade(&rules));
    let granted = refresh(keeper).await;
    if granted.is_ok() && caller.send(&()).await.is_ok() {
        let _ = caller.receive::<()>().await;
    }
    drop(rules);
    granted.and(refresh(keeper).await)?;
    caller.send(&()).await
}

fn deny(spec: &mut SandboxSpec, denied: &[HostRule]) -> Result<()> {
    let before = spec.host_rules();
    let remaining = |rule: HostRule| denied.iter().try_fold(rule, without);
    let allowed = spec.allow_host.iter().filter_map(|text| remaining(parse_rule(text).ok()?));
    spec.allow_host = allowed.map(|rule| rule.to_string()).collect();
    let secrets = spec
        .secrets()
        .filter_map(|secret| Some(Secret { rule: remaining(secret.rule)?, ..secret }));
    spec.secret = secrets.map(|secret| secret.to_string()).collect();

    let after = spec.host_rules();
    for denied in denied {
        if let Some(wider) = after.iter().find(|rule| touches(rule, denied)) {
            let message = format!("{denied} would still be allowed by {wider}");
            return Err(Error::new(ErrorCode::Conflict, message)
                .with_hint(format!("deny {wider}, and allow the hosts that you need")));
        }
        if !before.iter().any(|rule| without(rule.clone(), denied).as_ref() != Some(rule)) {
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("{denied} is not an allowed host"),
            ));
        }
    }
    Ok(())
}

/// Whether `wide` has all the names of `narrow`.
fn includes(wide: &HostRule, narrow: &HostRule) -> bool {
    wide.host == narrow.host || wide.covers(&narrow.host.replace('*', "any"))
}

fn touches(rule: &HostRule, denied: &HostRule) -> bool {
    includes(rule, denied) && denied.port.is_none_or(|port| rule.ports().contains(&port))
}

/// What is left of a rule.
fn without(rule: HostRule, denied: &HostRule) -> Option<HostRule> {
    match denied.port {
        _ if !includes(denied, &rule) => Some(rule),
        Some(port) if !rule.ports().contains(&port) => Some(rule),
        Some(port) => {
            let other = *rule.ports().iter().find(|other| **other != port)?;
            Some(HostRule { port: Some(other), ..rule })
        }
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_denying(hosts: &[&str]) -> Result<String> {
        let allowed = ["a.test", "a.test:22", "*.b.test", "c.b.test"];
        let mut spec = allowed
            .into_iter()
            .fold(SandboxSpec::new(), SandboxSpec::allow_host)
            .secret("KEY", "a.test");
        deny(&mut spec, &hosts.iter().map(|host| parse_rule(host).unwrap()).collect::<Vec<_>>())?;
        Ok([spec.allow_host, spec.secret].concat().join(" "))
    }

    #[test]
    fn a_denial_takes_away_all_that_it_names_and_no_more() {
        assert_eq!(after_denying(&["a.test"]).unwrap(), "*.b.test c.b.test");
        assert_eq!(after_denying(&["*.b.test", "a.test:22"]).unwrap(), "a.test KEY@a.test");
        assert_eq!(
            after_denying(&["a.test:80"]).unwrap(),
            "a.test:443 a.test:22 *.b.test c.b.test KEY@a.test:443"
        );
    }

    #[test]
    fn a_denial_that_would_change_nothing_is_an_error() {
        assert_eq!(after_denying(&["c.b.test"]).unwrap_err().code(), ErrorCode::Conflict);
        assert_eq!(after_denying(&["other.test"]).unwrap_err().code(), ErrorCode::NotFound);
    }
}
