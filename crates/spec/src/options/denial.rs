//! Takes hosts off the allowed ones.

use belljar_wire::network::HostRule;
use belljar_wire::{Error, ErrorCode, Result};

use crate::{AllowRule, SandboxSpec, Secret};

impl SandboxSpec {
    /// Takes the secrets that are bound to them too. A host without a port is denied on every port.
    pub fn deny(&mut self, denied: &[AllowRule]) -> Result<()> {
        let mut hosts = Vec::new();
        for rule in denied {
            if rule.requests.is_none() || self.drop_requests(rule)? {
                hosts.push(rule.host.clone());
            }
        }
        self.deny_hosts(&hosts)
    }

    /// Says whether the host must go instead: without its last such rule, its secret would allow
    /// every request.
    fn drop_requests(&mut self, rule: &AllowRule) -> Result<bool> {
        let text = rule.to_string();
        if !self.allow_host.contains(&text) {
            return Err(Error::new(ErrorCode::NotFound, format!("{text} is not one of the rules")));
        }
        let is_limited = |spec: &Self, host: &HostRule| {
            host.ports().iter().all(|port| {
                let host = HostRule { port: Some(*port), ..host.clone() };
                spec.allow_rules().any(|other| touches(&other.host, &host))
            })
        };
        let mut rest = self.clone();
        rest.allow_host.retain(|other| *other != text);
        let overlaps = |it: &HostRule| touches(it, &rule.host) || touches(&rule.host, it);
        if self.secrets().any(|it| overlaps(&it.rule)) && !is_limited(&rest, &rule.host) {
            return Ok(true);
        }
        *self = rest;
        Ok(false)
    }

    fn deny_hosts(&mut self, denied: &[HostRule]) -> Result<()> {
        let before = self.host_rules();
        let remaining = |rule: HostRule| denied.iter().try_fold(rule, without);
        let allowed = self
            .allow_rules()
            .filter_map(|rule| Some(AllowRule { host: remaining(rule.host)?, ..rule }));
        self.allow_host = allowed.map(|rule| rule.to_string()).collect();
        let secrets = self
            .secrets()
            .filter_map(|secret| Some(Secret { rule: remaining(secret.rule)?, ..secret }));
        self.secret = secrets.map(|secret| secret.to_string()).collect();

        let after = self.host_rules();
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
        spec.deny(&AllowRule::parse_all(hosts)?)?;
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
    fn denying_the_last_requests_to_a_secrets_host_allows_no_others() {
        let rules = ["GET a.test/a", "GET a.test/b"];
        let mut spec = rules.into_iter().fold(SandboxSpec::new(), SandboxSpec::allow_host);
        spec = spec.secret("KEY", "a.test");
        spec.deny(&AllowRule::parse_all(&rules[..1]).unwrap()).unwrap();
        assert_eq!((spec.allow_host.join(","), spec.secret.len()), (rules[1].to_owned(), 1));
        spec.deny(&AllowRule::parse_all(&rules[1..]).unwrap()).unwrap();
        assert_eq!(spec.host_rules(), []);
    }

    #[test]
    fn a_denial_that_would_change_nothing_is_an_error() {
        assert_eq!(after_denying(&["c.b.test"]).unwrap_err().code(), ErrorCode::Conflict);
        assert_eq!(after_denying(&["other.test"]).unwrap_err().code(), ErrorCode::NotFound);
    }
}
