//! Replaces a string in a file.

use belljar_wire::{Error, ErrorCode, Result};

use super::document::{Document, Splice, differences};
use super::mismatch;
use super::transaction::too_large;

pub struct Edited {
    pub bytes: Vec<u8>,
    pub replacements: u64,
    pub first_line: u64,
}

pub fn edit(bytes: &[u8], old: &str, new: &str, replace_all: bool, largest: u64) -> Result<Edited> {
    let document = Document::new(bytes)?;
    let (text, old, new) = (document.text(), plain(old), plain(new));
    if old.is_empty() && !text.is_empty() {
        return Err(
            Error::invalid("old_string is empty").with_hint("write_file replaces a whole file")
        );
    }
    if old == new {
        return Err(Error::invalid("old_string and new_string are the same")
            .with_hint("an edit keeps the file's line ends; write_file can change them"));
    }
    let starts = || text.match_indices(&old).map(|(start, _)| start);
    let line_at = |at: usize| memchr::memchr_iter(b'\n', &text.as_bytes()[..at]).count() + 1;
    let Some(first) = starts().next() else {
        let hint = mismatch::closest(text, &old.lines().collect::<Vec<_>>());
        return Err(Error::new(ErrorCode::NotFound, "old_string was not found").with_hint(hint));
    };
    let count = starts().count();
    let overlaps = !old.is_empty() && text[text.ceil_char_boundary(first + 1)..].contains(&old);
    if !replace_all && overlaps {
        let places = mismatch::places(starts().map(line_at));
        let message =
            format!("old_string is ambiguous: it matches {} times, at {places}", count.max(2));
        return Err(Error::new(ErrorCode::Conflict, message).with_hint(
            "include more of the lines around it to make it unique, or set replace_all",
        ));
    }
    let growth = count.saturating_mul(new.len().saturating_sub(old.len()));
    if bytes.len().saturating_add(growth) as u64 > largest {
        return Err(too_large("it would be", largest));
    }
    let parts = differences(&old, &new);
    let splices = starts().flat_map(|start| {
        parts.iter().map(move |Splice { range, text }| Splice {
            range: start + range.start..start + range.end,
            text,
        })
    });
    let bytes = document.spliced(splices)?;
    Ok(Edited { bytes, replacements: count as u64, first_line: line_at(first) as u64 })
}

fn plain(text: &str) -> String {
    text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The ways that people save a text.
    fn saved(text: &str, way: usize) -> Vec<u8> {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        match way {
            0 => text.into(),
            1 => marked.into(),
            2 => text.replace('\n', "\r").into(),
            3 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 1000,
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_edit_gives_what_saving_the_edited_text_would(
            before in "[abé\n]{0,20}", old in "[abé\n]{1,8}", after in "[abé\n]{0,20}",
            new in "[abé\n]{0,12}", way in 0..5usize,
        ) {
            prop_assume!(old != new);
            let text = format!("ü\n{before}{old}{after}");
            let edited = edit(&saved(&text, way), &old, &new, true, u64::MAX).unwrap();
            prop_assert_eq!(edited.bytes, saved(&text.replace(&old, &new), way));
        }
    }

    #[test]
    fn each_line_that_stays_keeps_its_own_end() {
        let edited = edit(b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nnew\nc\nD", false, 99).unwrap();
        assert_eq!(edited.bytes, b"A\r\nb\nnew\nc\r\nD\n");
    }

    #[test]
    fn bytes_that_are_not_utf8_stay_unless_the_edit_drops_them() {
        let edited = |old: &str, new: &str| {
            let [old, new] = [old, new].map(|text| text.replace('?', "\u{fffd}"));
            edit(b"a caf\xe9 na\xefve b\r\n\xe2\x82", &old, &new, false, 99).map(|it| it.bytes)
        };
        let around = edited("a caf? na?ve b\n?", "x caf? - na?ve y\nz\n?");
        assert_eq!(around.unwrap(), b"x caf\xe9 - na\xefve y\r\nz\r\n\xe2\x82");
        assert_eq!(edited("caf?", "tea").unwrap(), b"a tea na\xefve b\r\n\xe2\x82");
        assert!(edited("caf? na?ve", "na?ve caf?").is_err() && edited(" b", " ?").is_err());
    }

    #[test]
    fn matches_that_overlap_are_ambiguous() {
        let error = edit(b"aaa", "aa", "b", false, 99).err().unwrap();
        assert_eq!(error.code(), ErrorCode::Conflict);
    }
}
