//! The network's part of a sandbox's options.

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_wire::network::HostRule;
use belljar_wire::{Capability, Error, ErrorCode, Result};

use crate::{AllowRule, SandboxSpec, Secret, ca_file, parse_rule};

const MOST_HOSTS: usize = 1000;
const USUAL_ASK_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_ASK_TIMEOUT: Duration = Duration::from_secs(60 * 60);

impl SandboxSpec {
    /// Gives each host and secret its one spelling, and each file its real path.
    pub fn resolve_network(&mut self, absolute: impl Fn(&Path) -> Result<PathBuf>) -> Result<()> {
        check_count(self.allow_host.len() + self.secret.len())?;
        let real = |path: &Path| match absolute(path)? {
            path if path.exists() => Ok(path.canonicalize().unwrap_or(path)),
            _ => Err(Error::io("find", path, rustix::io::Errno::NOENT)),
        };
        let given = std::mem::take(&mut self.allow_host);
        for rule in AllowRule::parse_all(&given).map_err(|error| error.context("--allow-host"))? {
            let rule = rule.to_string();
            if !self.allow_host.contains(&rule) {
                self.allow_host.push(rule);
            }
        }
        check_count(self.quiet_host.len())?;
        let quiet = self.quiet_host.iter().flat_map(|text| text.split(','));
        let quiet = quiet.map(|text| Ok(parse_rule(text)?.host)).collect::<Result<_>>();
        self.quiet_host = quiet.map_err(|error| error.context("--quiet-host"))?;
        if self.ask_timeout.is_some_and(|time| time.0.is_zero() || time.0 > LONGEST_ASK_TIMEOUT) {
            return Err(Error::invalid("--ask-timeout must be more than 0, and at most 1h"));
        }
        for text in std::mem::take(&mut self.secret) {
            let resolve = || {
                let mut secret = Secret::parse(&text)?;
                secret.file = secret.file.as_deref().map(real).transpose()?;
                Ok(secret.to_string())
            };
            let secret = resolve().map_err(|error: Error| error.context("--secret"))?;
            self.secret.retain(|earlier| binding(earlier) != binding(&secret));
            self.secret.push(secret);
        }
        for file in &mut self.ca_file {
            let check = || real(file).and_then(|real| ca_file::check(&real).map(|()| real));
            *file = check().map_err(|error| error.context("--ca-file"))?;
            self.sealed.push(file.clone());
        }
        Ok(())
    }

    pub fn check_network(&self) -> Result<()> {
        check_count(self.allow_host.len() + self.secret.len())?;
        if self.shares_network() && self.has_gate() {
            return Err(Error::invalid(
                "--network host leaves no way to limit or watch connections",
            )
            .with_hint("use it, or else --allow-host, --ask and --secret"));
        }
        match self.secrets().find(|secret| self.env.iter().any(|own| own.name == secret.name)) {
            Some(Secret { name, .. }) => Err(Error::invalid(format!(
                "{name} is a secret, but --env or --env-file would put its value inside"
            ))),
            None => Ok(()),
        }
    }

    /// Drops the secrets that `newer` takes from another source.
    pub fn drop_secrets_replaced_by(&mut self, newer: &Self) {
        let is_rival = |old: &str, new: &str| old != new && binding(old) == binding(new);
        self.secret.retain(|old| !newer.secret.iter().any(|new| is_rival(old, new)));
    }

    /// Without the options that a running sandbox takes up at once.
    pub fn without_live_network(mut self) -> Self {
        (self.ask, self.ask_timeout, self.quiet_host) = (None, None, Vec::new());
        if self.foreign_addresses().is_empty() {
            (self.allow_host, self.secret) = (Vec::new(), Vec::new());
        }
        self
    }

    pub fn has_own_network(&self) -> bool {
        self.supports(Capability::AllowHosts) && !self.shares_network()
    }

    /// What is allowed, the hosts of secrets included.
    pub fn host_rules(&self) -> Vec<HostRule> {
        let allowed = self.allow_rules().map(|rule| rule.host);
        allowed.chain(self.secrets().map(|secret| secret.rule)).collect()
    }

    pub fn allow_rules(&self) -> impl Iterator<Item = AllowRule> {
        self.allow_host.iter().filter_map(|text| AllowRule::parse(text).ok())
    }

    pub fn quiet_hosts(&self) -> Vec<HostRule> {
        self.quiet_host.iter().filter_map(|text| parse_rule(text).ok()).collect()
    }

    pub fn asks(&self) -> bool {
        self.ask == Some(true)
    }

    /// How long a connection waits for the user, if it does.
    pub fn patience_for_user(&self) -> Option<Duration> {
        self.asks().then(|| self.ask_timeout.map_or(USUAL_ASK_TIMEOUT, |time| time.0))
    }

    fn has_gate(&self) -> bool {
        self.asks() || !self.allow_host.is_empty() || !self.secret.is_empty()
    }

    /// The allowed IP addresses that the sandbox's loopback must be given.
    pub fn foreign_addresses(&self) -> Vec<Ipv4Addr> {
        let foreign = |rule: HostRule| match rule.address() {
            Some(IpAddr::V4(address)) if !address.is_loopback() => Some(address),
            _ => None,
        };
        let mut addresses: Vec<_> = self.host_rules().into_iter().filter_map(foreign).collect();
        addresses.sort();
        addresses.dedup();
        addresses
    }

    pub fn secret_files(&self) -> impl Iterator<Item = PathBuf> {
        self.secrets().filter_map(|secret| secret.file)
    }

    pub fn secrets(&self) -> impl Iterator<Item = Secret> {
        self.secret.iter().filter_map(|text| Secret::parse(text).ok())
    }

    /// Whether its programs can reach nothing but each other.
    pub fn is_offline(&self) -> bool {
        self.supports(Capability::NetworkOff) && !self.shares_network() && !self.has_gate()
    }
}

/// A secret's `NAME@HOST`, without its source.
fn binding(secret: &str) -> &str {
    secret.split_once('=').map_or(secret, |(binding, _)| binding)
}

fn check_count(count: usize) -> Result<()> {
    if count <= MOST_HOSTS {
        return Ok(());
    }
    let message = format!("a sandbox can have at most {MOST_HOSTS} allowed hosts and secrets");
    Err(Error::new(ErrorCode::LimitExceeded, message).with_hint("use a wildcard"))
}

/// Refuses what allowing these hosts for a while would refuse, so that a caller can ask before it makes
/// anything.
pub fn check_granted(hosts: &[String]) -> Result<Vec<HostRule>> {
    let parse = |text| match parse_rule(text)? {
        rule if rule.address().is_some_and(|address| !address.is_loopback()) => {
            Err(Error::invalid(format!("the address {rule} cannot be allowed for a while"))
                .with_hint("use a name, or --allow-host"))
        }
        rule => Ok(rule),
    };
    hosts.iter().flat_map(|text| text.split(',')).map(parse).collect()
}
