//! The text of a configuration file.

use std::fmt;
use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// In lower case, as `name` is.
    pub section: String,
    pub subsection: Option<String>,
    pub name: String,
}

pub struct Entry {
    pub key: Key,
    /// A name alone means true.
    pub value: Option<String>,
    /// Where it stands in the text, and where the header above it does.
    span: Range<usize>,
    header: Range<usize>,
}

impl Key {
    pub fn new(section: &str, subsection: Option<&str>, name: &str) -> Self {
        Self { section: section.into(), subsection: subsection.map(Into::into), name: name.into() }
    }

    /// The lines that give it a value, under a header of their own.
    pub fn setting(&self, value: Option<&str>) -> String {
        self.header() + &self.line(value)
    }

    pub(super) fn is_beside(&self, other: &Self) -> bool {
        (&self.section, &self.subsection) == (&other.section, &other.subsection)
    }

    fn header(&self) -> String {
        let subsection = self.subsection.as_deref().map(|name| format!(" {}", quote(name)));
        format!("[{}{}]\n", self.section, subsection.unwrap_or_default())
    }

    fn line(&self, value: Option<&str>) -> String {
        let is_plain = |symbol: char| symbol.is_alphanumeric() || "+-./:@_*".contains(symbol);
        match value {
            Some(value) if value.chars().all(is_plain) => format!("\t{} = {value}\n", self.name),
            Some(value) => format!("\t{} = {}\n", self.name, quote(value)),
            None => format!("\t{}\n", self.name),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subsection = self.subsection.as_ref().map(|name| format!(".{name}"));
        write!(formatter, "{}{}.{}", self.section, subsection.unwrap_or_default(), self.name)
    }
}

pub fn entries(text: &str) -> Vec<Entry> {
    let (mut rest, mut entries) = (text.trim_start_matches('\u{feff}'), Vec::new());
    let (mut current, mut header) = (Key::default(), 0..0);
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        if let Some(inner) = rest.strip_prefix('[') {
            let (title, after) = take_until(inner, ']');
            let (section, subsection) =
                title.split_once(' ').map_or((&*title, None), |(first, name)| (first, Some(name)));
            current = Key::new(&section.to_lowercase(), subsection, "");
            rest = after.strip_prefix('\n').unwrap_or(after);
            header = start..text.len() - rest.len();
            continue;
        }
        let is_name = |symbol: char| symbol.is_ascii_alphanumeric() || symbol == '-';
        let (name, after) = rest.split_at(rest.find(|it| !is_name(it)).unwrap_or(rest.len()));
        let raw = after.trim_start_matches([' ', '\t']).strip_prefix('=');
        let (value, following) = raw.map(|raw| take_until(raw, '\n')).unzip();
        rest = following.unwrap_or_else(|| after.split_once('\n').map_or("", |(_, rest)| rest));
        if !name.is_empty() {
            let key = Key { name: name.to_lowercase(), ..current.clone() };
            let span = start..text.len() - rest.len();
            entries.push(Entry { key, value, span, header: header.clone() });
        }
    }
    entries
}

/// The text in which `key` has these values and no others. Comments and all else stay in place.
pub(super) fn set(text: &str, key: &Key, values: &[Option<String>]) -> String {
    let mut text = text.to_owned();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let all = entries(&text);
    let lines: String = values.iter().map(|value| key.line(value.as_deref())).collect();
    let own = || all.iter().filter(|entry| entry.key == *key);
    let mut edits: Vec<_> = own().map(|entry| (entry.span.clone(), String::new())).collect();
    match (edits.last_mut(), all.iter().rfind(|entry| entry.key.is_beside(key))) {
        _ if values.is_empty() => {
            let is_alone =
                |own: &&Entry| !all.iter().any(|it| it.header == own.header && it.key != *key);
            edits.extend(own().filter(is_alone).map(|entry| (entry.header.clone(), String::new())));
        }
        (Some((_, last)), _) => *last = lines,
        (None, Some(neighbour)) => edits.push((neighbour.span.end..neighbour.span.end, lines)),
        (None, None) => edits.push((text.len()..text.len(), key.header() + &lines)),
    }
    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    edits.dedup();
    edits.into_iter().for_each(|(span, new)| text.replace_range(span, &new));
    text
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// The text before `end`, without its quotes, escapes, comment and outer spaces; and what follows.
fn take_until(raw: &str, end: char) -> (String, &str) {
    let (mut value, mut length, mut is_quoted, mut symbols) =
        (String::new(), 0, false, raw.chars());
    while let Some(symbol) = symbols.next() {
        match symbol {
            '\n' => break,
            '\r' if symbols.as_str().starts_with('\n') => continue,
            '"' => is_quoted = !is_quoted,
            '\\' if symbols.as_str().starts_with("\r\n") => drop(symbols.nth(1)),
            '\\' => value.extend(symbols.next().and_then(|escaped| match escaped {
                '\n' => None,
                'n' => Some('\n'),
                't' => Some('\t'),
                'b' => Some('\u{8}'),
                other => Some(other),
            })),
            _ if is_quoted => value.push(symbol),
            _ if symbol == end => break,
            '#' | ';' => {
                symbols.find(|symbol| *symbol == '\n');
                break;
            }
            ' ' | '\t' => {
                value.extend((!value.is_empty()).then_some(symbol));
                continue;
            }
            _ => value.push(symbol),
        }
        length = value.len();
    }
    value.truncate(length);
    (value, symbols.as_str())
}
