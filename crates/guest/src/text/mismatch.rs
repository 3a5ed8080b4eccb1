//! Tells a model why its text was not found, or was found too often.

use std::collections::HashMap;

const MOST_PLACES: usize = 10;
const LONGEST_QUOTE: usize = 200;

/// Says where `text` comes closest to `wanted`, and how it differs there.
pub fn closest(text: &str, wanted: &[&str]) -> String {
    let mut positions = HashMap::new();
    for (position, line) in wanted.iter().enumerate().filter(|(_, it)| !it.trim().is_empty()) {
        positions.entry(line.trim()).or_insert(position);
    }
    // Each line that is there, but for its indentation, votes for where the whole would start.
    let mut votes = HashMap::<usize, usize>::new();
    for (index, line) in text.lines().enumerate() {
        if let Some(start) = positions.get(line.trim()).and_then(|at| index.checked_sub(*at)) {
            *votes.entry(start).or_default() += line.trim().len();
        }
    }
    let best = votes.into_iter().max_by_key(|(start, votes)| (*votes, std::cmp::Reverse(*start)));
    let Some(start) = best.map(|(start, _)| start).or_else(|| loosely(text, wanted.first()?))
    else {
        return "read the file again, and copy the text exactly, without line numbers".to_owned();
    };
    let mut lines = text.lines().skip(start);
    for (number, expected) in (start + 1..).zip(wanted) {
        match lines.next() {
            Some(line) if line == *expected => {}
            // The text may begin in the middle of a line.
            Some(line) if number == start + 1 && wanted.len() > 1 && line.ends_with(expected) => {}
            Some(line) => {
                let is_spacing = line.split_whitespace().eq(expected.split_whitespace());
                let how = if is_spacing { "differs in whitespace: it is" } else { "is" };
                let (line, expected) = (quote(line), quote(expected));
                return format!("in the closest text, line {number} {how} {line}, not {expected}");
            }
            None => {
                return format!(
                    "the closest text starts at line {}, but the file ends first",
                    start + 1
                );
            }
        }
    }
    format!("the closest text starts at line {}; check how it ends", start + 1)
}

/// Such as "lines 3, 9 and more".
pub fn places(lines: impl Iterator<Item = usize>) -> String {
    let mut lines: Vec<_> = lines.take(MOST_PLACES + 1).map(|line| line.to_string()).collect();
    let more = if lines.len() > MOST_PLACES { " and more" } else { "" };
    lines.truncate(MOST_PLACES);
    lines.dedup();
    format!("line{} {}{more}", if lines.len() > 1 { "s" } else { "" }, lines.join(", "))
}

pub fn quote(line: &str) -> String {
    match line.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{:?}…", &line[..end]),
        None => format!("{line:?}"),
    }
}

/// The first line that holds `wanted`, whatever the spacing and the case.
fn loosely(text: &str, wanted: &str) -> Option<usize> {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
    let wanted = Some(squeeze(wanted)).filter(|wanted| !wanted.is_empty())?;
    text.lines().position(|line| line.len() >= wanted.len() && squeeze(line).contains(&wanted))
}
