//! The hosts that clients' sandboxes may reach, and the server's secrets that they may use there.

use std::path::{Path, PathBuf};

use belljar::Result;
use belljar::internal::{HostRule, Options, host_rule, secret_parts};

use super::{Allow, existing, items};

/// A name, the hosts that it is for, and the file that has its value.
pub type Secret = (String, HostRule, Option<PathBuf>);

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
            let (name, rule, file) = secret_parts(text)?;
            Ok((name, rule, file.map(|file| existing(&file, folder)).transpose()?))
        };
        let hosts = with_defaults(&allow.hosts, "allow_host");
        Ok(Self {
            hosts: hosts.iter().map(|text| host_rule(text)).collect::<Result<_>>()?,
            secrets: with_defaults(&allow.secrets, "secret")
                .iter()
                .map(secret)
                .collect::<Result<_>>()?,
        })
    }

    pub fn permits(&self, wanted: &HostRule) -> bool {
        wanted.ports().iter().all(|port| self.hosts.iter().any(|it| includes(it, wanted, *port)))
    }

    pub fn lends(&self, (name, wanted, file): &Secret) -> bool {
        let same = || self.secrets.iter().filter(|it| it.0 == *name && it.2 == *file);
        wanted.ports().iter().all(|port| same().any(|it| includes(&it.1, wanted, *port)))
    }
}

/// An exact name may lead to a private address and a wildcard may not, so a wildcard includes only
/// narrower wildcards.
fn includes(listed: &HostRule, wanted: &HostRule, port: u16) -> bool {
    let is_narrower = wanted.is_wildcard() && listed.is_wildcard();
    listed.ports().contains(&port)
        && (listed.host == wanted.host || is_narrower && wanted.host.ends_with(&listed.host[1..]))
}
