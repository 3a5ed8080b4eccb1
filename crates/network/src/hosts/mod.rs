//! Allowed hosts: the keeper checks each connection that the guest offers, and dials out.

mod connection;
mod control;
mod denial;
mod dial;
mod forward;
mod intercept;
mod opening;
mod policy;
mod proxy;
mod questions;
mod recorder;
mod rewind;

use std::sync::{Arc, Mutex, OnceLock, Weak};

use belljar_storage::events::EventLog;
use belljar_wire::Guest;
use belljar_wire::network::HostRule;
use tokio::sync::watch;

use self::dial::Destination;
use self::forward::{Upstream, forward};
use self::policy::Policy;
use self::questions::Questions;
pub use self::questions::WaitingHost;
use self::recorder::Recorder;
use crate::reverse_proxy::Refusal;
use crate::secrets::Vault;
use crate::trust;

/// A sandbox's way out.
#[derive(Default)]
pub struct Gate {
    /// Its certificate authority is named after it.
    sandbox: String,
    pub secrets: Vault,
    pub recorder: Recorder,
    questions: Questions,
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

impl Gate {
    pub fn new(sandbox: &str, log: Option<EventLog>) -> Self {
        Self { sandbox: sandbox.to_owned(), recorder: Recorder::new(log), ..Self::default() }
    }

    fn policy(&self) -> Arc<Policy> {
        self.policy.borrow().clone()
    }
}
