//! Pieces of TypeScript that stay what they are, whatever text goes into them.

use std::collections::HashSet;

use serde_json::Value;

use crate::tools::code_mode::functions::identifier;

/// TypeScript ends a line at each of these.
const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Type {
    pub text: String,
    /// It needs brackets inside another type.
    is_compound: bool,
}

impl Type {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_compound: false }
    }

    pub fn unknown() -> Self {
        Self::new("unknown")
    }

    pub fn literal(value: &Value) -> Self {
        let escape =
            |text: String, end: &char| text.replace(*end, &format!("\\u{:04x}", *end as u32));
        Self::new(LINE_ENDS.iter().fold(value.to_string(), escape))
    }

    pub fn union(members: Vec<Self>) -> Self {
        if members.contains(&Self::unknown()) {
            return Self::unknown();
        }
        Self::join(members, " | ", |member| member.text.clone()).unwrap_or(Self::new("never"))
    }

    pub fn intersection(mut members: Vec<Self>) -> Self {
        members.retain(|member| *member != Self::unknown());
        Self::join(members, " & ", Self::operand).unwrap_or_else(Self::unknown)
    }

    pub fn operand(&self) -> String {
        if self.is_compound { format!("({})", self.text) } else { self.text.clone() }
    }

    fn join(mut members: Vec<Self>, sign: &str, show: fn(&Self) -> String) -> Option<Self> {
        let mut seen = HashSet::new();
        members.retain(|member| seen.insert(member.clone()));
        if members.len() <= 1 {
            return members.pop();
        }
        let text = members.iter().map(show).collect::<Vec<_>>().join(sign);
        Some(Self { text, is_compound: true })
    }
}

pub fn property_name(name: &str) -> String {
    let is_bare =
        name.starts_with(|first: char| !first.is_ascii_digit()) && identifier(name) == name;
    if is_bare { name.to_owned() } else { Type::literal(&name.into()).text }
}

/// A documentation comment on lines of its own, or nothing if there is no text.
pub fn comment(text: &str, indent: &str) -> String {
    // The compiler obeys `@ts-expect-error` and its kin even there.
    let text = text.trim().replace("\r\n", "\n").replace("*/", "*\\/").replace("@ts-", "\\@ts-");
    match text.split(LINE_ENDS).collect::<Vec<_>>()[..] {
        [""] => String::new(),
        [line] => format!("{indent}/** {line} */\n"),
        ref lines => {
            let line = |line| format!("{}\n", format!("{indent} * {line}").trim_end());
            format!("{indent}/**\n{}{indent} */\n", lines.iter().map(line).collect::<String>())
        }
    }
}
