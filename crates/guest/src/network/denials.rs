//! The hosts that were refused lately, so that a command's outcome can list them.

use std::collections::VecDeque;

use belljar_wire::network::HostRule;

const MOST_REMEMBERED: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Moment(u64);

#[derive(Default)]
pub struct Denials {
    /// Each host once, with its latest refusal, oldest first.
    recent: VecDeque<(String, Moment)>,
    now: Moment,
    pub quiet: Vec<HostRule>,
}

impl Denials {
    pub fn now(&self) -> Moment {
        self.now
    }

    pub fn note(&mut self, host: String) {
        let name = host.split(':').next().unwrap_or_default();
        if self.quiet.iter().any(|rule| rule.covers(name)) {
            return;
        }
        self.recent.retain(|(known, _)| *known != host);
        if self.recent.len() == MOST_REMEMBERED {
            self.recent.pop_front();
        }
        self.now.0 += 1;
        self.recent.push_back((host, self.now));
    }

    pub fn since(&self, moment: Moment) -> Vec<String> {
        let later = self.recent.iter().filter(|(_, refused)| *refused > moment);
        later.map(|(host, _)| host.clone()).collect()
    }
}
