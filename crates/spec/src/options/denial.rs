//! Takes hosts off the allowed ones.

use belljar_wire::network::HostRule;
use belljar_wire::{Error, ErrorCode, Result};

use crate::{SandboxSpec, Secret, parse_rule};

impl SandboxSpec {
    /// Takes the secrets that are bound to them too. A host without a port is denied on every port.
    pub fn deny(&mut self, denied: &[HostRule]) -> Result<()> {
        let before = self.host_rules();
        let remaining = |rule: HostRule| denied.iter().try_fold(rule, without);
        let allowed = self.allow_host.iter().filter_map(|text| remaining(parse_rule(text).ok()?));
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
        spec.deny(&hosts.iter().map(|host| parse_rule(host).unwrap()).collect::<Vec<_>>())?;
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
