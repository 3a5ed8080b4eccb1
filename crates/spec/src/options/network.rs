//! The network's part of a sandbox's options.

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

use belljar_wire::network::HostRule;
use belljar_wire::{Capability, Error, ErrorCode, Result};

use crate::{SandboxSpec, Secret, ca_file, parse_rule};

const MOST_HOSTS: usize = 1000;

impl SandboxSpec {
    /// Gives each host and secret its one spelling, and each file its real path.
    pub fn resolve_network(&mut self, absolute: impl Fn(&Path) -> Result<PathBuf>) -> Result<()> {
        check_count(self.allow_host.len() + self.secret.len())?;
        let real = |path: &Path| match absolute(path)? {
            path if path.exists() => Ok(path.canonicalize().unwrap_or(path)),
            _ => Err(Error::io("find", path, rustix::io::Errno::NOENT)),
        };
        let given = std::mem::take(&mut self.allow_host);
        for text in given.iter().flat_map(|text| text.split(',')) {
            let rule = parse_rule(text).map_err(|error| error.context("--allow-host"))?.to_string();
            if !self.allow_host.contains(&rule) {
                self.allow_host.push(rule);
            }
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
        if self.shares_network() && !(self.allow_host.is_empty() && self.secret.is_empty()) {
            return Err(Error::invalid(
                "--network host leaves no way to limit or watch connections",
            )
            .with_hint("use it, or else --allow-host and --secret"));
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
        let allowed = self.allow_host.iter().filter_map(|text| parse_rule(text).ok());
        allowed.chain(self.secrets().map(|secret| secret.rule)).collect()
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
        self.supports(Capability::NetworkOff)
            && !self.shares_network()
            && self.allow_host.is_empty()
            && self.secret.is_empty()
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
