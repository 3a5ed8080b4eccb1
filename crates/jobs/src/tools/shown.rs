//! Fits text to what a model is shown.

/// Claude Code cuts a tool's description, and a server's instructions, at this many characters.
pub(super) const LONGEST_DESCRIPTION: usize = 2048;
/// Room for the sentence that says what was cut.
pub(super) const NOTE_ROOM: usize = 300;

/// The first `characters` of `text`.
pub(super) fn head(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or(text, |(at, _)| &text[..at])
}

/// The last `characters` of `text`.
pub(super) fn tail(text: &str, characters: usize) -> &str {
    let start = text.char_indices().rev().take(characters).last();
    &text[start.map_or(text.len(), |(at, _)| at)..]
}

/// The start of `text`, and the count of the rest.
pub(super) fn brief(text: &str, characters: usize) -> String {
    match head(text, characters) {
        start if start.len() == text.len() => text.to_owned(),
        start => format!("{start}… [{} more characters]", text[start.len()..].chars().count()),
    }
}

/// Both ends of `text`, and the count of the middle, in at most `limit` characters.
pub(super) fn fit(text: String, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text;
    }
    let half = limit.saturating_sub(NOTE_ROOM) / 2;
    format!(
        "{}\n[… {} characters left out; ask for less at a time to see them …]\n{}",
        head(&text, half),
        length - 2 * half,
        tail(&text, half)
    )
}

/// Such as "512 MiB".
pub(super) fn size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => {
            let number = format!("{:.2}", bytes as f64 / (1u64 << shift) as f64);
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        None => counted(bytes, "byte", "bytes"),
    }
}

pub(super) fn counted(count: u64, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// A line of a file, with its control characters spelled out. Tabs stay, or edits would not match.
pub(super) fn visible(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for character in line.chars() {
        match character {
            _ if character == '\t' || !character.is_control() => shown.push(character),
            _ => shown.extend(character.escape_default()),
        }
    }
    shown
}

/// Whole lines, up to a number of characters.
pub(super) struct Lines {
    pub text: String,
    room: usize,
}

impl Lines {
    pub fn new(room: usize) -> Self {
        Self { text: String::new(), room }
    }

    /// Says whether it fitted.
    pub fn push(&mut self, line: &str) -> bool {
        let Some(left) = self.room.checked_sub(line.chars().count() + 1) else { return false };
        self.room = left;
        self.text.extend([line, "\n"]);
        true
    }
}
