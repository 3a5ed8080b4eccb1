//! Finds the tools that a few words are about.

use std::cmp::Reverse;

use super::functions::Function;

const MOST_WORDS: usize = 64;
const WHOLE_NAME: usize = 1000;
const IN_NAME: usize = 3;
const IN_DESCRIPTION: usize = 1;

/// The best first. A query that spells out names gets only those, and an empty one gets all.
pub(super) fn search<'a, 'b>(functions: &'a [Function<'b>], query: &str) -> Vec<&'a Function<'b>> {
    let query = query.to_lowercase();
    let names = split(&query, |symbol| symbol.is_whitespace() || ",()\"'`".contains(symbol));
    let mut words = split(&query, |symbol| !symbol.is_alphanumeric());
    words.retain(|word| *word != "external");
    let score = |function: &Function<'_>| {
        let (name, description) =
            (function.tool.name().to_lowercase(), function.tool.description().to_lowercase());
        // A plain word such as "delete" is a topic, even if a tool has it for a name.
        let is_named = |it: &&str| {
            function.name.eq_ignore_ascii_case(it) || (*it == name && !words.contains(it))
        };
        if names.iter().any(is_named) {
            return WHOLE_NAME;
        }
        let weigh = |word: &&str| {
            let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
            IN_NAME * usize::from(name.contains(stem))
                + IN_DESCRIPTION * usize::from(description.contains(stem))
        };
        words.iter().map(weigh).sum()
    };
    let mut scored: Vec<_> = functions.iter().map(|function| (score(function), function)).collect();
    scored.sort_by_key(|(score, function)| (Reverse(*score), function.name.len()));
    let least = match scored.first() {
        Some((WHOLE_NAME, _)) => WHOLE_NAME,
        _ => usize::from(!words.is_empty()),
    };
    scored.into_iter().filter(|(score, _)| *score >= least).map(|(_, function)| function).collect()
}

fn split(text: &str, is_gap: fn(char) -> bool) -> Vec<&str> {
    text.split(is_gap).filter(|piece| !piece.is_empty()).take(MOST_WORDS).collect()
}
