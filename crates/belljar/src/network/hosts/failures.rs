//! Why connections failed. A program sees only a reset, so the keeper remembers the cause.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use belljar_wire::Error;

use crate::Sandbox;
use crate::keeper::{KeeperCall, locked};
use crate::network::Request;

const MOST_REMEMBERED: usize = 8;

#[derive(Default)]
pub(crate) struct Failures(Mutex<VecDeque<(String, Instant)>>);

impl Failures {
    pub fn note(&self, error: &Error) {
        let (mut recent, text) = (locked(&self.0), error.to_string());
        recent.retain(|(known, _)| *known != text);
        if recent.len() == MOST_REMEMBERED {
            recent.pop_front();
        }
        recent.push_back((text, Instant::now()));
    }

    pub fn list(&self) -> Vec<(String, Duration)> {
        locked(&self.0).iter().map(|(text, when)| (text.clone(), when.elapsed())).collect()
    }
}

impl Sandbox {
    /// Why connections have failed within this period, oldest first.
    #[doc(hidden)]
    pub async fn network_failures(&self, period: Duration) -> Vec<String> {
        let call = KeeperCall::Network(Request::Failures);
        let Ok(Some((failures, _))) =
            self.call_keeper::<Vec<(String, Duration)>>(&call, None).await
        else {
            return Vec::new();
        };
        failures.into_iter().filter(|(_, age)| *age <= period).map(|(text, _)| text).collect()
    }
}
