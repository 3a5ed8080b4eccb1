//! Quotes and variables in a Dockerfile's own texts.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use belljar_base::text::printable;
use belljar_wire::{Error, ErrorCode, Result};

use super::dockerfile::unsupported;
use super::patterns::glob;

/// The kernel's limit for one variable.
const LONGEST: usize = 128 << 10;
const DEEPEST: usize = 32;

pub struct Variables {
    pub values: BTreeMap<String, String>,
    pub escape: char,
}

struct Scanner<'a> {
    variables: &'a Variables,
    rest: Peekable<Chars<'a>>,
    depth: usize,
}

impl Variables {
    pub fn word(&self, text: &str) -> Result<String> {
        self.scan(text.trim()).word(|_| false)
    }

    /// Quotes mean nothing in it.
    pub fn document(&self, text: &str) -> Result<String> {
        self.scan(text).quoted(None)
    }

    /// `NAME[=VALUE] ...`, all with the values from before the instruction.
    pub fn pairs(&self, text: &str) -> Result<Vec<(String, Option<String>)>> {
        let (mut scanner, mut pairs) = (self.scan(text), Vec::new());
        loop {
            while scanner.rest.next_if(|it| it.is_whitespace()).is_some() {}
            if scanner.rest.peek().is_none() {
                return Ok(pairs);
            }
            let name = scanner.word(|it| it == '=' || it.is_whitespace())?;
            if name.is_empty() {
                return Err(Error::invalid("a name is empty"));
            }
            let value = scanner.rest.next_if_eq(&'=').map(|_| scanner.word(char::is_whitespace));
            pairs.push((name, value.transpose()?));
        }
    }

    /// `NAME=VALUE ...`, or `NAME VALUE`.
    pub fn settings(&self, text: &str) -> Result<Vec<(String, String)>> {
        let mut scanner = self.scan(text);
        let first = scanner.word(|it| it == '=' || it.is_whitespace())?;
        if scanner.rest.peek().is_some_and(|it| it.is_whitespace()) {
            return Ok(vec![(first, self.word(&scanner.rest.collect::<String>())?)]);
        }
        let no_value = |name: &str| Error::invalid(format!("{} has no value", printable(name)));
        let pairs = self.pairs(text)?.into_iter();
        pairs
            .map(|(name, value)| value.ok_or_else(|| no_value(&name)).map(|it| (name, it)))
            .collect()
    }

    fn scan<'a>(&'a self, text: &'a str) -> Scanner<'a> {
        Scanner { variables: self, rest: text.chars().peekable(), depth: 0 }
    }
}

impl Scanner<'_> {
    /// Reads up to a symbol outside quotes that `ends` it.
    fn word(&mut self, ends: fn(char) -> bool) -> Result<String> {
        let mut word = String::new();
        while let Some(symbol) = self.rest.next_if(|symbol| !ends(*symbol)) {
            match symbol {
                '\'' => {
                    word.extend(std::iter::from_fn(|| self.rest.next_if(|it| *it != '\'')));
                    self.rest.next().ok_or_else(|| unclosed('\''))?;
                }
                '"' => word += &self.quoted(Some('"'))?,
                '$' => word += &self.variable()?,
                _ if symbol == self.variables.escape => word.extend(self.rest.next()),
                _ => word.push(symbol),
            }
            check_length(&word, LONGEST)?;
        }
        Ok(word)
    }

    fn quoted(&mut self, end: Option<char>) -> Result<String> {
        let (mut text, escape) = (String::new(), self.variables.escape);
        while let Some(symbol) = self.rest.next_if(|symbol| Some(*symbol) != end) {
            let is_special = |it: &char| [Some('$'), Some(escape), end].contains(&Some(*it));
            match symbol {
                '$' => text += &self.variable()?,
                _ if symbol == escape => text.push(self.rest.next_if(is_special).unwrap_or(escape)),
                _ => text.push(symbol),
            }
            check_length(&text, 16 * LONGEST)?;
        }
        end.filter(|_| self.rest.next().is_none()).map_or(Ok(text), |end| Err(unclosed(end)))
    }

    /// What follows a `$`.
    fn variable(&mut self) -> Result<String> {
        let is_braced = self.rest.next_if_eq(&'{').is_some();
        let is_in_name = |it: &char| it.is_alphanumeric() || *it == '_';
        let name: String = std::iter::from_fn(|| self.rest.next_if(is_in_name)).collect();
        let value = self.variables.values.get(&name).map(String::as_str);
        if !is_braced {
            return Ok(if name.is_empty() { "$" } else { value.unwrap_or_default() }.to_owned());
        }
        let minds_empty = self.rest.next_if_eq(&':').is_some();
        let operator = self.rest.next().ok_or_else(|| unclosed('{'))?;
        if operator == '}' && !minds_empty {
            return Ok(value.unwrap_or_default().to_owned());
        }
        let is_greedy = "#%".contains(operator) && self.rest.next_if_eq(&operator).is_some();
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(Error::invalid("its variables are nested too deeply"));
        }
        let operand = self.word(|it| it == '}')?;
        self.rest.next().ok_or_else(|| unclosed('{'))?;
        self.depth -= 1;
        Ok(match (operator, value.filter(|it| !(minds_empty && it.is_empty()))) {
            ('-' | '?', Some(value)) => value.to_owned(),
            ('-', None) | ('+', Some(_)) => operand,
            ('+', None) => String::new(),
            ('?', None) => {
                let why = if operand.is_empty() { "it is not set" } else { &operand };
                return Err(Error::invalid(printable(&format!("{name}: {why}"))));
            }
            ('#' | '%', value) if !minds_empty => {
                trim(value.unwrap_or_default(), &operand, operator == '#', is_greedy)?
            }
            _ => return Err(unsupported(&format!("this form of ${{{name}…}}"))),
        })
    }
}

/// Takes the shortest or the longest match of `pattern` off the start or the end.
fn trim(value: &str, pattern: &str, at_start: bool, is_greedy: bool) -> Result<String> {
    let pattern = glob(pattern, false)?.compile_matcher();
    let cuts = (0..=value.len()).filter(|at| value.is_char_boundary(*at));
    let parts =
        cuts.map(|at| value.split_at(at)).map(|(a, b)| if at_start { (a, b) } else { (b, a) });
    let mut left = parts.filter(|(taken, _)| pattern.is_match(taken)).map(|(_, left)| left);
    let left = if at_start == is_greedy { left.next_back() } else { left.next() };
    Ok(left.unwrap_or(value).to_owned())
}

fn check_length(text: &str, most: usize) -> Result<()> {
    let too_long = || Error::new(ErrorCode::LimitExceeded, "a value in it grows too long");
    if text.len() > most { Err(too_long()) } else { Ok(()) }
}

fn unclosed(opening: char) -> Error {
    Error::invalid(format!("a {opening} is not closed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables() -> Variables {
        let values = [("A", "a b"), ("EMPTY", ""), ("V", "v1.2.3")];
        Variables { values: values.map(|(k, v)| (k.into(), v.into())).into(), escape: '\\' }
    }

    #[test]
    fn a_word_means_what_it_does_to_a_shell() {
        let words = r#"$A/${A}x "$A\$A\n" '$A' \$A $ ${NO:-${V}} ${EMPTY-x} ${EMPTY:-x} ${A:+y}${NO+y}
            ${V#v} ${V#*.} ${V##*.} ${V%.*} ${V%%.*} ${V%x}"#;
        for word in words.split_whitespace() {
            let mut shell = std::process::Command::new("sh");
            shell.envs(&variables().values).arg("-c").arg(format!("X={word}; printf %s \"$X\""));
            let expected = String::from_utf8(shell.output().unwrap().stdout).unwrap();
            assert_eq!(variables().word(word).unwrap(), expected, "{word}");
        }
        for wrong in ["'a", "\"a", "${A", "${A:1}", "${NO:?}", &"${A:-".repeat(100_000)] {
            assert!(variables().word(wrong).is_err());
        }
    }

    #[test]
    fn settings_are_read_in_both_forms() {
        let read = |text| format!("{:?}", variables().settings(text).unwrap());
        assert_eq!(read(r#"X=$A  "y z"="1 2" A="#), r#"[("X", "a b"), ("y z", "1 2"), ("A", "")]"#);
        assert_eq!(read("X  one $V=2"), r#"[("X", "one v1.2.3=2")]"#);
        assert!(variables().settings("X=1 Y").is_err());
    }
}
