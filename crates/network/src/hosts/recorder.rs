//! The keeper's way into a sandbox's record of events.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use belljar_base::locked;
use belljar_storage::events::{EventLog, Redaction, What};
use belljar_wire::Error;

const MOST_REMEMBERED: usize = 16;
/// One refusal is met by several look-ups and then by a connection.
const SAME_REFUSAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Recorder {
    /// A sandbox in memory has none.
    log: Option<EventLog>,
    pub(super) redaction: Mutex<Redaction>,
    /// The latest denials or, without a log, failures.
    recent: Mutex<VecDeque<(What, SystemTime)>>,
}

impl Recorder {
    pub(super) fn new(log: Option<EventLog>) -> Self {
        Self { log, ..Self::default() }
    }

    pub fn note(&self, what: &What) {
        let Some(log) = &self.log else { return };
        if let What::Denied { .. } = what {
            let is_fresh = |time: &SystemTime| time.elapsed().is_ok_and(|age| age < SAME_REFUSAL);
            if locked(&self.recent).iter().any(|(known, time)| known == what && is_fresh(time)) {
                return;
            }
            self.remember(what.clone());
        }
        log.append(what, &locked(&self.redaction));
    }

    /// A program sees only a reset, so the cause is kept even where there is no record.
    pub fn note_failure(&self, error: &Error) {
        let what = What::ConnectionFailed { error: error.to_string() };
        if self.log.is_some() { self.note(&what) } else { self.remember(what) }
    }

    pub fn unrecorded_failures_since(&self, since: SystemTime) -> Vec<What> {
        let recent = locked(&self.recent);
        recent.iter().filter(|(_, time)| *time >= since).map(|(what, _)| what.clone()).collect()
    }

    fn remember(&self, what: What) {
        let mut recent = locked(&self.recent);
        recent.retain(|(known, _)| *known != what);
        if recent.len() == MOST_REMEMBERED {
            recent.pop_front();
        }
        recent.push_back((what, SystemTime::now()));
    }
}
