//! Connections that wait for the user to allow or deny their host.

use std::sync::Mutex;
use std::time::Duration;

use belljar_base::locked;
use belljar_storage::events::{DenialReason, What};
use belljar_storage::json::now_ms;
use belljar_wire::network::HostRule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Gate;
use super::denial::wanted;

/// Further connections are denied at once, so that the waiting leave room for the allowed.
const MOST_HOSTS: usize = 32;
const MOST_CONNECTIONS: usize = 128;
const MOST_REFUSED: usize = 1000;

/// A host that connections are waiting for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WaitingHost {
    /// What to allow or deny.
    pub host: String,
    /// How many connections wait.
    pub connections: usize,
    /// When the first came, in milliseconds since 1970.
    pub asked_at_ms: u64,
    /// When they are denied, unless the user answers.
    pub expires_at_ms: u64,
}

#[derive(Default)]
pub(super) struct Questions {
    waiting: Mutex<Vec<(WaitingHost, Instant)>>,
    /// The user is not asked about these again.
    refused: watch::Sender<Vec<HostRule>>,
}

/// One connection's part in a question.
struct Waiter<'a> {
    questions: &'a Questions,
    host: String,
    deadline: Instant,
}

impl Gate {
    pub fn waiting_hosts(&self) -> Vec<WaitingHost> {
        locked(&self.questions.waiting).iter().map(|(waiting, _)| waiting.clone()).collect()
    }

    pub fn refuse(&self, hosts: Vec<HostRule>) {
        self.questions.refused.send_modify(|refused| {
            refused.splice(..0, hosts);
            refused.truncate(MOST_REFUSED);
        });
    }

    /// Completes when a connection may go on, which is at once for an allowed host.
    pub(super) async fn admit(&self, host: &str, port: u16) -> Result<(), DenialReason> {
        let (mut policies, mut refusals) =
            (self.policy.subscribe(), self.questions.refused.subscribe());
        let is_refused = |refused: &Vec<HostRule>| {
            refused.iter().any(|it| it.covers(host) && it.port.is_none_or(|own| own == port))
        };
        let policy = self.policy();
        if policy.allows(host, port) {
            return Ok(());
        }
        if is_refused(&refusals.borrow()) {
            return Err(DenialReason::UserDenied);
        }
        let patience = policy.patience.filter(|_| !policy.is_quiet(host));
        let waiter = patience.and_then(|patience| self.ask(wanted(host, port), patience));
        let waiter = waiter.ok_or(DenialReason::HostNotAllowed)?;
        tokio::select! {
            _ = policies.wait_for(|policy| policy.allows(host, port)) => Ok(()),
            _ = refusals.wait_for(is_refused) => Err(DenialReason::UserDenied),
            () = tokio::time::sleep_until(waiter.deadline) => Err(DenialReason::Unanswered),
        }
    }

    fn ask(&self, host: String, patience: Duration) -> Option<Waiter<'_>> {
        let mut all = locked(&self.questions.waiting);
        if all.iter().map(|(it, _)| it.connections).sum::<usize>() == MOST_CONNECTIONS {
            return None;
        }
        if all.len() < MOST_HOSTS && all.iter().all(|(it, _)| it.host != host) {
            let (asked_at_ms, timeout_ms) = (now_ms(), patience.as_millis() as u64);
            let expires_at_ms = asked_at_ms + timeout_ms;
            let new =
                WaitingHost { host: host.clone(), connections: 0, asked_at_ms, expires_at_ms };
            all.push((new, Instant::now() + patience));
            self.recorder.note(&What::Asked { host: host.clone(), timeout_ms });
        }
        let (waiting, deadline) = all.iter_mut().find(|(it, _)| it.host == host)?;
        waiting.connections += 1;
        Some(Waiter { questions: &self.questions, host, deadline: *deadline })
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        locked(&self.questions.waiting).retain_mut(|(waiting, _)| {
            waiting.connections -= usize::from(waiting.host == self.host);
            waiting.connections > 0
        });
    }
}
