//! The hosts that clients' sandboxes may reach, and the server's secrets that they may use there.

use std::path::Path;

use belljar::network::{AllowRule, HostRule, Secret, host_rule};
use belljar::{Error, Options, Result};

use super::{Allow, existing, items};

pub struct Hosts {
    hosts: Vec<HostRule>,
    secrets: Vec<Secret>,
}

impl Hosts {
    pub fn new(allow: &Allow, defaults: &Options, folder: &Path) -> Result<Self> {
        let with_defaults = |listed: &[String], option: &str| -> Vec<String> {
            let given = defaults.get(option).map(items).unwrap_or_default();
            let given = given.iter().filter_map(|text| text.as_str().map(str::to_owned));
            given.chain(listed.iter().cloned()).collect()
        };
        let secret = |text: &String| {
            let Secret { name, rule, file } = Secret::parse(text)?;
            Ok(Secret { name, rule, file: file.map(|file| existing(&file, folder)).transpose()? })
        };
        let hosts = with_defaults(&allow.hosts, "allow_host");
        // A client could ask for the whole host, so such a rule here would promise too much.
        let whole_host = |text: &String| match AllowRule::parse(text)?.requests {
            Some(_) => Err(Error::invalid(format!("{text}: a policy names whole hosts only"))),
            None => host_rule(text),
        };
        Ok(Self {
            hosts: hosts.iter().map(whole_host).collect::<Result<_>>()?,
            secrets: with_defaults(&allow.secrets, "secret")
                .iter()
                .map(secret)
                .collect::<Result<_>>()?,
        })
    }

    pub fn permits(&self, wanted: &HostRule) -> bool {
        wanted.ports().iter().all(|port| self.hosts.iter().any(|it| includes(it, wanted, *port)))
    }

    pub fn lends(&self, Secret { name, rule: wanted, file }: &Secret) -> bool {
        let same = || self.secrets.iter().filter(|it| it.name == *name && it.file == *file);
        wanted.ports().iter().all(|port| same().any(|it| includes(&it.rule, wanted, *port)))
    }
}

/// An exact name may lead to a private address and a wildcard may not, so a wildcard includes only
/// narrower wildcards.
fn includes(listed: &HostRule, wanted: &HostRule, port: u16) -> bool {
    let is_narrower = wanted.is_wildcard() && listed.is_wildcard();
    listed.ports().contains(&port)
        && (listed.host == wanted.host || is_narrower && wanted.host.ends_with(&listed.host[1..]))
}
