//! Reads ignore files as Git does. The `ignore` crate's patterns are another dialect.

use std::path::Path;
use std::str::Chars;

use belljar_base::host_path::read_untrusted;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Patterns start from `top`.
pub(super) fn read(top: &Path, file: &Path, ignores_case: bool) -> Gitignore {
    let Some(text) = read_untrusted(file) else { return Gitignore::empty() };
    let mut builder = GitignoreBuilder::new(top);
    let _ = builder.case_insensitive(ignores_case);
    // As in Git, a pattern that makes no sense matches nothing.
    for line in text.trim_start_matches('\u{feff}').lines().filter_map(translate) {
        let _ = builder.add_line(None, &line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn translate(line: &str) -> Option<String> {
    let (mut rest, mut glob) = (line.chars(), String::new());
    while let Some(next) = rest.next() {
        match next {
            '\\' => glob.extend([next, rest.next()?]),
            '{' | '}' => glob.extend(['\\', next]),
            '[' => glob += &class(&mut rest)?,
            _ => glob.push(next),
        }
    }
    Some(glob)
}

/// Spells out what follows a `[`, since the crate knows neither names nor escapes there.
fn class(rest: &mut Chars<'_>) -> Option<String> {
    let is_negated = eat(rest, "!") || eat(rest, "^");
    let (mut members, mut range_start) = (Vec::new(), None);
    let literal = |rest: &mut Chars<'_>| {
        eat(rest, "\\");
        rest.next()
    };
    while members.is_empty() || !eat(rest, "]") {
        let text = rest.as_str();
        let named = text.strip_prefix("[:").and_then(|it| it.split_once(']'));
        if let Some((name, after)) = named.and_then(|(it, on)| Some((it.strip_suffix(':')?, on))) {
            members.extend(('\u{1}'..='\u{7f}').filter(named_class(name)?));
            (*rest, range_start) = (after.chars(), None);
        } else if let Some(start) = range_start.take()
            && !text.starts_with("-]")
            && eat(rest, "-")
        {
            members.extend((start..=literal(rest)?).take(256));
        } else {
            range_start = Some(literal(rest)?);
            members.extend(range_start);
        }
    }
    // As alternatives, each member can be escaped, and a negated class can leave out the slash.
    let is_member = |it: &char| *it != '/' && members.contains(it) != is_negated;
    let mut choices: Vec<_> =
        ('\u{1}'..='\u{7f}').filter(is_member).map(|it| format!("\\{it}")).collect();
    let others: String = members.iter().filter(|it| !it.is_ascii()).collect();
    if is_negated {
        choices.push(format!("[!\u{1}-\u{7f}{others}]"));
    } else if !others.is_empty() {
        choices.push(format!("[{others}]"));
    }
    (!choices.is_empty()).then(|| format!("{{{}}}", choices.join(",")))
}

fn named_class(name: &str) -> Option<fn(&char) -> bool> {
    Some(match name {
        "alnum" => char::is_ascii_alphanumeric,
        "alpha" => char::is_ascii_alphabetic,
        "blank" => |it| matches!(it, ' ' | '\t'),
        "cntrl" => char::is_ascii_control,
        "digit" => char::is_ascii_digit,
        "graph" => char::is_ascii_graphic,
        "lower" => char::is_ascii_lowercase,
        "print" => |it| matches!(it, ' '..='~'),
        "punct" => char::is_ascii_punctuation,
        "space" => char::is_ascii_whitespace,
        "upper" => char::is_ascii_uppercase,
        "xdigit" => char::is_ascii_hexdigit,
        _ => return None,
    })
}

fn eat(rest: &mut Chars<'_>, prefix: &str) -> bool {
    rest.as_str().strip_prefix(prefix).map(|after| *rest = after.chars()).is_some()
}
