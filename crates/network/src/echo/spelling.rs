//! The ways in which a server may write a text: as it is, or escaped for a URL, JSON or HTML.

use std::borrow::Cow;
use std::sync::LazyLock;

/// The most bytes that a spelling takes for each byte of its character.
pub(super) const MOST_GROWTH: usize = 8;

/// Encoders differ in which characters they escape, so each character is matched on its own.
#[derive(Clone)]
pub(super) struct Spellings {
    plain: String,
    /// They match in either case.
    escapes: Vec<String>,
}

/// How the start of some bytes compares with a text.
#[derive(Default)]
pub(super) struct Likeness {
    /// How many of them spell all of it.
    pub length: Option<usize>,
    /// Whether they end in the middle of a spelling of it.
    pub is_unfinished: bool,
}

impl Spellings {
    pub fn of(symbol: char) -> Cow<'static, Self> {
        static ASCII: LazyLock<Vec<Spellings>> =
            LazyLock::new(|| ('\0'..='\x7f').map(Spellings::new).collect());
        ASCII.get(symbol as usize).map_or_else(|| Cow::Owned(Self::new(symbol)), Cow::Borrowed)
    }

    fn new(symbol: char) -> Self {
        let plain = symbol.to_string();
        let mut escapes = escapes_of(&plain);
        if !symbol.is_ascii() {
            // Many servers read a header as Latin-1.
            let misread: String = plain.bytes().map(char::from).collect();
            escapes.extend(escapes_of(&misread));
            escapes.push(misread);
        }
        let special: &[&str] = match symbol {
            ' ' => &["+"],
            '"' => &["\\\"", "\\\\\\\"", "&quot;"],
            '\\' => &["\\\\", "\\\\\\\\"],
            '\'' => &["\\'", "&apos;", "&#039;"],
            '&' => &["&amp;"],
            '<' => &["&lt;"],
            '>' => &["&gt;"],
            // Base64 for URLs has `_` and `-` in place of these two.
            '/' => &["\\/", "\\\\/", "\\\\\\/", "_"],
            '+' => &["-"],
            _ => &[],
        };
        escapes.extend(special.iter().map(|it| (*it).to_owned()));
        Self { plain, escapes }
    }

    pub fn all(&self) -> impl Iterator<Item = &[u8]> {
        [&self.plain].into_iter().chain(&self.escapes).map(String::as_bytes)
    }
}

/// With those for a URL in a URL, and for JSON in JSON.
fn escapes_of(text: &str) -> Vec<String> {
    let url = |mark| text.bytes().map(|byte| format!("{mark}{byte:02x}")).collect();
    let json = |mark| text.encode_utf16().map(|unit| format!("{mark}u{unit:04x}")).collect();
    let html = |write: fn(u32) -> String| text.chars().map(u32::from).map(write).collect();
    vec![
        url("%"),
        url("%25"),
        json("\\"),
        json("\\\\"),
        html(|code| format!("&#{code};")),
        html(|code| format!("&#x{code:x};")),
    ]
}

pub(super) fn compare(text: &str, bytes: &[u8]) -> Likeness {
    let mut is_unfinished = false;
    // There can be several, since `%`, `\` and `&` also begin their own escapes.
    let (mut ends, mut next_ends) = (vec![0], Vec::new());
    for symbol in text.chars() {
        let spellings = Spellings::of(symbol);
        for start in ends.drain(..) {
            for (index, spelling) in spellings.all().enumerate() {
                let shared = spelling.len().min(bytes.len() - start);
                let (wanted, found) = (&spelling[..shared], &bytes[start..start + shared]);
                let is_escape = index > 0;
                if !(wanted == found || is_escape && wanted.eq_ignore_ascii_case(found)) {
                    continue;
                }
                if shared < spelling.len() {
                    is_unfinished = true;
                } else if !next_ends.contains(&(start + shared)) {
                    next_ends.push(start + shared);
                }
            }
        }
        std::mem::swap(&mut ends, &mut next_ends);
        if ends.is_empty() {
            break;
        }
    }
    Likeness { length: ends.into_iter().max(), is_unfinished }
}
