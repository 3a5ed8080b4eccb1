//! Allowed hosts: the keeper checks each connection that the guest offers, and dials out.

mod connection;
mod control;
mod dial;
mod failures;
mod forward;
mod intercept;
mod opening;
mod proxy;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use belljar_wire::Guest;
use belljar_wire::network::HostRule;
use tokio::sync::watch;

use self::dial::Destination;
use self::failures::Failures;
use self::forward::{Upstream, forward};
use super::secrets::Bound;
use crate::reverse_proxy::Refusal;
use crate::secrets::Vault;
use crate::trust;

/// What may be reached now.
#[derive(Default)]
struct Policy {
    pub rules: Vec<HostRule>,
    pub secrets: Vec<Bound>,
    pub ca_files: Vec<PathBuf>,
}

/// A sandbox's way out.
#[derive(Default)]
pub struct Gate {
    /// Its certificate authority is named after it.
    sandbox: String,
    pub secrets: Vault,
    pub failures: Failures,
    trust: trust::Cache,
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
    pub fn new(sandbox: &str) -> Self {
        Self { sandbox: sandbox.to_owned(), ..Self::default() }
    }

    fn policy(&self) -> Arc<Policy> {
        self.policy.borrow().clone()
    }
}
