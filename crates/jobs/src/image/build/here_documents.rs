//! The here-documents of a `RUN`.

use belljar_base::text::printable;
use belljar_wire::{Error, Result};

pub struct Script<'a> {
    pub text: String,
    /// Whether it names its own interpreter.
    pub is_file: bool,
    /// What follows it in the Dockerfile.
    pub rest: &'a str,
}

/// What to run for the shell text `line`, if it opens here-documents, which `after` begins with.
pub fn script<'a>(line: &str, after: &'a str) -> Result<Option<Script<'a>>> {
    let words = words(line);
    let (mut rest, mut body) = (after, String::new());
    for (end, strips_tabs) in words.iter().filter_map(|word| marker(word)) {
        body.clear();
        loop {
            let (next, more) = rest.split_once('\n').ok_or_else(|| {
                Error::invalid(format!("the here-document {} has no end", printable(&end)))
            })?;
            rest = more;
            match if strips_tabs { next.trim_start_matches('\t') } else { next } {
                next if next == end => break,
                next => body.extend([next, "\n"]),
            }
        }
    }
    let documents = &after[..after.len() - rest.len()];
    Ok(match words.len() {
        _ if documents.is_empty() => None,
        // A document alone is the script.
        1 => Some(Script { is_file: body.starts_with("#!"), text: body, rest }),
        _ => Some(Script { text: format!("{}\n{documents}", line.trim()), is_file: false, rest }),
    })
}

/// The line that ends a word's document, and whether tabs are taken off its lines.
fn marker(word: &str) -> Option<(String, bool)> {
    let rest = word.trim_start_matches(|it: char| it.is_ascii_digit()).strip_prefix("<<")?;
    let end = rest.strip_prefix('-').unwrap_or(rest).replace(['"', '\'', '\\'], "");
    (!end.is_empty() && !end.contains('<')).then(|| (end, rest.starts_with('-')))
}

/// With their quotes.
fn words(line: &str) -> Vec<&str> {
    let (mut quote, mut is_escaped) = (None, false);
    let is_gap = |symbol: char| {
        match (symbol, quote) {
            _ if is_escaped => is_escaped = false,
            ('\\', None | Some('"')) => is_escaped = true,
            ('"' | '\'', None) => quote = Some(symbol),
            (_, None) => return symbol.is_whitespace(),
            (_, Some(open)) => quote = Some(open).filter(|open| *open != symbol),
        }
        false
    };
    line.split(is_gap).filter(|word| !word.is_empty()).collect()
}
