//! `.env` files. Nothing in them is expanded: `$HOME` stays those five characters.

use std::path::Path;

use belljar_base::text::read_settings;
use belljar_wire::{Error, Result};

use super::Pair;

pub fn read(path: &Path) -> Result<Vec<Pair>> {
    // An error never quotes the line, which may hold a secret.
    parse(&read_settings(path)?)
        .map_err(|(line, problem)| Error::invalid(format!("{}:{line}: {problem}", path.display())))
}

fn parse(text: &str) -> Result<Vec<Pair>, (usize, &'static str)> {
    let (mut pairs, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let line_number = || text[..text.len() - rest.len()].split('\n').count();
        let after = if rest.starts_with('#') {
            split_line(rest).1
        } else {
            let (pair, after) = assignment(rest).map_err(|problem| (line_number(), problem))?;
            pairs.push(pair);
            after
        };
        rest = after.trim_start();
    }
    Ok(pairs)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn skip_blanks(text: &str) -> &str {
    text.trim_start_matches(|symbol: char| symbol.is_whitespace() && symbol != '\n')
}

fn assignment(text: &str) -> Result<(Pair, &str), &'static str> {
    let exported = text.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
    let text = exported.map(skip_blanks).filter(|rest| !rest.starts_with('=')).unwrap_or(text);
    let is_in_name = |symbol: char| symbol.is_alphanumeric() || "_.-".contains(symbol);
    let (name, rest) = text.split_at(text.find(|symbol| !is_in_name(symbol)).unwrap_or(text.len()));
    let pair = |value| Pair { name: name.to_owned(), value };
    let Some(value) = skip_blanks(rest).strip_prefix('=').filter(|_| !name.is_empty()) else {
        let rest = end_of_line(rest).filter(|_| !name.is_empty());
        return rest.map(|rest| (pair(None), rest)).ok_or("expected NAME=VALUE");
    };
    if skip_blanks(value).starts_with(['"', '\'']) {
        let (value, rest) = quoted(skip_blanks(value)).ok_or("a quote is never closed")?;
        return Ok((pair(Some(value)), end_of_line(rest).ok_or("text follows the closing quote")?));
    }
    let (value, rest) = split_line(value);
    let comment = value.match_indices('#').find(|(at, _)| value[..*at].ends_with([' ', '\t']));
    let value = &value[..comment.map_or(value.len(), |(at, _)| at)];
    Ok((pair(Some(value.trim().to_owned())), rest))
}

/// What follows this line, if nothing but a comment is left on it.
fn end_of_line(text: &str) -> Option<&str> {
    let (line, rest) = split_line(skip_blanks(text));
    (line.is_empty() || line.starts_with('#')).then_some(rest)
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let mut symbols = text.chars();
    let (quote, mut value) = (symbols.next()?, String::new());
    loop {
        match symbols.next()? {
            symbol if symbol == quote => return Some((value, symbols.as_str())),
            '\\' if quote == '"' => match symbols.next()? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                't' => value.push('\t'),
                literal @ ('"' | '\\' | '$') => value.push(literal),
                other => value.extend(['\\', other]),
            },
            symbol => value.push(symbol),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_comments_and_export_are_understood() {
        let text = "# top\n\nexport A=1 # one\n B = two words \nC='#x\\n'\nD=\"a\\n\\\"b\nc\" # d\n\
                    E=\nF=a#b=$HOME\nG\nexport=e";
        let pairs = parse(text).unwrap();
        let pairs: Vec<_> = pairs.iter().map(|pair| (&*pair.name, pair.value.as_deref())).collect();
        let expected = [
            ("A", Some("1")),
            ("B", Some("two words")),
            ("C", Some("#x\\n")),
            ("D", Some("a\n\"b\nc")),
            ("E", Some("")),
            ("F", Some("a#b=$HOME")),
            ("G", None),
            ("export", Some("e")),
        ];
        assert_eq!(pairs, expected);
    }

    #[test]
    fn an_error_names_its_line() {
        assert_eq!(parse("A=1\n\nB=\"open\nC=3"), Err((3, "a quote is never closed")));
        assert_eq!(parse("A=1\nnot a pair"), Err((2, "expected NAME=VALUE")));
    }
}
