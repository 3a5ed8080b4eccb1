//! Keeps the start and the end of a stream, and counts the middle.

use std::collections::VecDeque;

use belljar_base::text::unfinished_length;
use belljar_wire::Outcome;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// How a command ended, and what it printed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Output {
    /// How it ended.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The start and the end of its stdout. In JSON it is text, with invalid UTF-8 replaced.
    #[serde(serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub stdout: Vec<u8>,
    /// The start and the end of its stderr.
    #[serde(serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub stderr: Vec<u8>,
    /// How many bytes are missing from the middle of `stdout`.
    pub stdout_dropped_bytes: u64,
    /// How many bytes are missing from the middle of `stderr`.
    pub stderr_dropped_bytes: u64,
}

pub struct Capture {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Output {
    #[doc(hidden)]
    pub fn new(outcome: Outcome, stdout: Capture, stderr: Capture) -> Self {
        let (stdout, stdout_dropped_bytes) = stdout.finish();
        let (stderr, stderr_dropped_bytes) = stderr.finish();
        Self { outcome, stdout, stderr, stdout_dropped_bytes, stderr_dropped_bytes }
    }
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.limit / 2 - self.head.len()));
        self.head.extend(head);
        let room = self.limit - self.limit / 2;
        let rest = &rest[rest.len().saturating_sub(room)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(room));
        self.tail.extend(rest);
    }

    /// The most that it takes until it is finished, which copies what it has kept.
    pub fn memory(&self) -> usize {
        2 * (self.head.len() + self.tail.len())
    }

    /// The bytes that were kept, cut between characters, and the count of the rest.
    pub fn finish(self) -> (Vec<u8>, u64) {
        let Self { mut head, mut tail, total, limit } = self;
        if total > limit as u64 {
            head.truncate(head.len() - unfinished_length(&head));
            let orphaned = tail.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
            tail.drain(..orphaned);
        }
        head.extend(tail);
        let dropped = total - head.len() as u64;
        (head, dropped)
    }
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_is_kept_is_whole_characters_from_both_ends(
            text in "[aé€😀]{0,60}", limit in 0..100usize, step in 1..90usize,
        ) {
            let mut capture = Capture::new(limit);
            text.as_bytes().chunks(step).for_each(|chunk| capture.push(chunk));
            let (kept, dropped) = capture.finish();
            let kept = String::from_utf8(kept).unwrap();
            prop_assert_eq!(kept.len() + dropped as usize, text.len());
            prop_assert!(kept.len() <= limit && kept.len() + 6 >= limit.min(text.len()));
            let mut cuts = (0..=kept.len()).filter_map(|cut| kept.split_at_checked(cut));
            prop_assert!(cuts.any(|(head, tail)| text.starts_with(head) && text.ends_with(tail)));
        }
    }
}
