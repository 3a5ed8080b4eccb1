//! The hosts and ports that were refused lately, so that a command's outcome can list them.

use std::collections::VecDeque;

use belljar_wire::network::HostRule;

const MOST_REMEMBERED: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Moment(u64);

#[derive(Default)]
pub struct Denials {
    /// Each host once, with its latest refusal, oldest first.
    recent: VecDeque<(String, Moment)>,
    /// The same for ports of the sandbox's own loopback.
    ports: VecDeque<(u16, Moment)>,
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
        remember(&mut self.recent, host, &mut self.now);
    }

    pub fn note_port(&mut self, port: u16) {
        remember(&mut self.ports, port, &mut self.now);
    }

    pub fn ports_since(&self, moment: Moment) -> Vec<u16> {
        self.ports.iter().filter(|(_, refused)| *refused > moment).map(|(port, _)| *port).collect()
    }

    pub fn since(&self, moment: Moment) -> Vec<String> {
        let later = self.recent.iter().filter(|(_, refused)| *refused > moment);
        later.map(|(host, _)| host.clone()).collect()
    }
}

fn remember<T: PartialEq>(recent: &mut VecDeque<(T, Moment)>, refused: T, now: &mut Moment) {
    recent.retain(|(known, _)| *known != refused);
    if recent.len() == MOST_REMEMBERED {
        recent.pop_front();
    }
    now.0 += 1;
    recent.push_back((refused, *now));
}
