//! Finds secrets in bytes that come piece by piece, and puts their placeholders there.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::spelling::{MOST_GROWTH, Spellings, compare};

/// A shorter text turns up by chance, and replacing it would damage downloads.
const SHORTEST_SOUGHT: usize = 6;

/// The texts that a program must not see.
pub struct Sought {
    /// Each with what stands in for it.
    texts: Vec<(String, String)>,
    /// For each byte, a bit for each byte that can follow it at the start of a text.
    openings: Box<[[u64; 4]; 256]>,
}

pub(super) struct Scrubber {
    sought: Arc<Sought>,
    /// What may be the start of a text.
    held: Vec<u8>,
    keeps_lengths: bool,
    pub has_replaced: bool,
}

impl Default for Sought {
    fn default() -> Self {
        Self { texts: Vec::new(), openings: Box::new([[0; 4]; 256]) }
    }
}

impl Sought {
    /// The value as it is, and at any place within base64.
    pub fn add_secret(&mut self, value: &str, placeholder: &str) {
        self.add(value.to_owned(), placeholder.to_owned());
        // The digits at both ends are shared with the neighbours, and what follows must stay aligned.
        let mut padded = format!(" {placeholder} ");
        while padded.len() % 3 != value.len() % 3 {
            padded.push(' ');
        }
        for offset in 0..3 {
            self.add(within_base64(value, offset), within_base64(&padded, offset));
        }
    }

    pub fn add(&mut self, text: String, stand_in: String) {
        let mut symbols = text.chars().map(Spellings::of);
        let (Some(first), Some(second), SHORTEST_SOUGHT..) =
            (symbols.next(), symbols.next(), text.len())
        else {
            return;
        };
        for (first, second) in first.all().flat_map(|it| second.all().map(move |next| (it, next))) {
            let follower = *first.get(1).unwrap_or(&second[0]);
            for byte in [follower.to_ascii_lowercase(), follower.to_ascii_uppercase()] {
                self.openings[usize::from(first[0])][usize::from(byte / 64)] |= 1 << (byte % 64);
            }
        }
        self.texts.push((text, stand_in));
    }

    /// The most bytes that an echo can take.
    pub(super) fn reach(&self) -> u64 {
        self.texts.iter().map(|(text, _)| (text.len() * MOST_GROWTH) as u64).max().unwrap_or(0)
    }

    /// A header's name has lost its case by the time that it is read.
    pub(super) fn is_in_name(&self, name: &str) -> bool {
        self.texts.iter().any(|(text, _)| name.contains(&text.to_ascii_lowercase()))
    }

    pub(super) fn scrub(self: &Arc<Self>, whole: &[u8]) -> Vec<u8> {
        Scrubber::new(self.clone()).push(whole, true)
    }

    /// The first place from `start` on that is worth a closer look.
    fn next_opening(&self, bytes: &[u8], start: usize) -> Option<usize> {
        let opens = |pair: &[u8]| {
            self.openings[usize::from(pair[0])][usize::from(pair[1] / 64)] >> (pair[1] % 64) & 1
                == 1
        };
        let rest = &bytes[start..];
        rest.windows(2).position(opens).or(rest.len().checked_sub(1)).map(|found| start + found)
    }
}

/// The digits of base64 that depend on `text` alone, when `offset` bytes come before it.
fn within_base64(text: &str, offset: usize) -> String {
    let digits = STANDARD.encode([&[0; 2][..offset], text.as_bytes()].concat());
    let own = (offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6;
    digits.get(own).unwrap_or_default().to_owned()
}

impl Scrubber {
    pub fn new(sought: Arc<Sought>) -> Self {
        Self { sought, held: Vec::new(), keeps_lengths: false, has_replaced: false }
    }

    /// One that cuts or pads each stand-in to the length of what it replaces.
    pub fn keeping_lengths(sought: Arc<Sought>) -> Self {
        Self { keeps_lengths: true, ..Self::new(sought) }
    }

    /// All that can be passed on. Only an end that the next piece could make into a secret is held
    /// back, so never one that ends a line.
    pub fn push(&mut self, piece: &[u8], is_last: bool) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(piece);
        let (mut clean, mut passed, mut searched) = (Vec::with_capacity(bytes.len()), 0, 0);
        while let Some(start) = self.sought.next_opening(&bytes, searched) {
            let (mut longest, mut is_unfinished) = (None, false);
            for (text, stand_in) in &self.sought.texts {
                let likeness = compare(text, &bytes[start..]);
                is_unfinished |= likeness.is_unfinished;
                longest = longest.max(likeness.length.map(|length| (length, stand_in)));
            }
            if is_unfinished && !is_last {
                self.held = bytes.split_off(start);
                break;
            }
            searched = start + longest.map_or(1, |(length, _)| length);
            if let Some((length, stand_in)) = longest {
                clean.extend_from_slice(&bytes[passed..start]);
                let end = clean.len() + if self.keeps_lengths { length } else { stand_in.len() };
                clean.extend_from_slice(stand_in.as_bytes());
                clean.resize(end, b'x');
                (passed, self.has_replaced) = (searched, true);
            }
        }
        clean.extend_from_slice(&bytes[passed..]);
        clean
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn seeking(value: &str) -> Arc<Sought> {
        let mut sought = Sought::default();
        sought.add_secret(value, "[placeholder]");
        Arc::new(sought)
    }

    #[test]
    fn a_value_is_found_at_any_place_within_base64() {
        let value = "s3cret?>~value";
        for before in ["", "a", "ab"] {
            let echo = STANDARD.encode(format!("{before}{value} and more"));
            for echo in [echo.replace('+', "-").replace('/', "_"), echo] {
                let clean = STANDARD.decode(seeking(value).scrub(echo.as_bytes())).unwrap();
                let clean = String::from_utf8_lossy(&clean);
                assert!(clean.starts_with(before) && clean.ends_with(" and more"), "{clean}");
                assert!(clean.contains("[placeholder]"), "{clean}");
            }
        }
    }

    #[test]
    fn only_what_may_become_a_value_is_held_back() {
        let mut scrubber = Scrubber::new(seeking("s3cret-value"));
        assert_eq!(scrubber.push(b"data: s3c\n\n", false), b"data: s3c\n\n");
        assert_eq!(scrubber.push(b"a word, s3c", false), b"a word, ");
        assert_eq!(scrubber.push(b"ond s3", false), b"s3cond ");
        assert_eq!(scrubber.push(b"", true), b"s3");
        assert!(!scrubber.has_replaced);
    }

    #[test]
    fn a_value_that_would_turn_up_by_chance_is_left_alone() {
        assert_eq!(seeking("admin").scrub(b"admin1"), b"admin1");
        assert_eq!(seeking("admin1").scrub(b"admin1"), b"[placeholder]");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_value_is_replaced_however_it_is_escaped_and_cut(
            value in r#"[a-c25u%\\&/+" é😀]{6,20}"#,
            around in "[x-z\n]{0,5}",
            size in 1..40usize,
        ) {
            let json = serde_json::to_string(&value).unwrap();
            let url: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            let units = value.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
            for echo in [json[1..json.len() - 1].replace('/', "\\/"), url, units, value.clone()] {
                let mut scrubber = Scrubber::new(seeking(&value));
                let text = format!("{around}{echo}|{echo}{around}");
                let pieces = text.as_bytes().chunks(size);
                let mut clean: Vec<_> = pieces.flat_map(|it| scrubber.push(it, false)).collect();
                clean.extend(scrubber.push(b"", true));
                let expected = format!("{around}[placeholder]|[placeholder]{around}");
                prop_assert_eq!(String::from_utf8_lossy(&clean), expected);
            }
        }
    }
}
