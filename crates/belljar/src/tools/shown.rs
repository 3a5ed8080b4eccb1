//! Fits text to what a model is shown.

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
