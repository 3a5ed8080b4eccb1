//! Why connections failed. A program sees only a reset, so the keeper remembers the cause.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use belljar_base::locked;
use belljar_wire::Error;

const MOST_REMEMBERED: usize = 8;

#[derive(Default)]
pub struct Failures(Mutex<VecDeque<(String, Instant)>>);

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
