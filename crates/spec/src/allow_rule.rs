//! An entry in the list of allowed hosts: a whole host, or only some requests to it.

use std::fmt;

use belljar_wire::network::HostRule;
use belljar_wire::{Error, Result};
use percent_encoding::percent_decode_str;

use crate::parse_rule;

const METHODS: [&str; 8] = ["*", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const EVERY_PATH: &str = "/*";

/// `HOST[:PORT]`, or `METHOD HOST[:PORT][/PATH]`.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowRule {
    /// The host and its ports.
    pub host: HostRule,
    /// Without one, anything may be sent.
    pub requests: Option<Requests>,
}

/// A method and a pattern for the path.
#[derive(Clone, Debug, PartialEq)]
pub struct Requests {
    method: String,
    path: String,
}

impl AllowRule {
    /// Reads one as people write it.
    pub fn parse(text: &str) -> Result<Self> {
        let is_method = |word: &str| {
            METHODS.contains(&&*word.to_ascii_uppercase())
                || word.bytes().all(|byte| byte.is_ascii_uppercase())
        };
        let split = text.trim().split_once(char::is_whitespace);
        let Some((method, target)) = split.filter(|(word, _)| is_method(word)) else {
            return Ok(Self { host: parse_rule(text)?, requests: None });
        };
        let target = target.trim();
        let (host, path) = match target.find('/').filter(|_| !target.contains("://")) {
            Some(slash) => target.split_at(slash),
            None => (target, EVERY_PATH),
        };
        let host = parse_rule(host)?;
        if !path.bytes().all(|byte| byte.is_ascii_graphic() && !b"?#".contains(&byte)) {
            let error = Error::invalid("a rule's path has no query, space or other than ASCII");
            return Err(error.with_hint("write it as it is sent, with %20 for a space"));
        }
        if could_climb(path) {
            return Err(Error::invalid("a rule's path has no . or .. in it"));
        }
        let requests = Requests { method: method.to_ascii_uppercase(), path: path.to_owned() };
        Ok(Self { host, requests: Some(requests) })
    }

    /// Reads texts that may each hold several, with commas between.
    pub fn parse_all(texts: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        texts.iter().flat_map(|text| text.as_ref().split(',')).map(Self::parse).collect()
    }
}

impl Requests {
    /// `path` is as it was sent, without its query.
    pub fn include(&self, method: &str, path: &str) -> bool {
        (self.method == "*" || self.method == method)
            && matches(&self.path, path)
            && !could_climb(path)
    }
}

/// `*` stands for any text, slashes too.
fn matches(pattern: &str, path: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == path };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = path.strip_prefix(first).and_then(|path| path.strip_suffix(last));
    let follows =
        |inner| middle.split('*').try_fold(inner, |left: &str, it| Some(left.split_once(it)?.1));
    inner.and_then(follows).is_some()
}

/// Whether some server could read a `..` in it. They differ in what they decode, and how often.
fn could_climb(path: &str) -> bool {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let decoded = decode(&decode(path));
    let is_dots = |segment: &str| {
        let name = segment.split([';', '?', '#', '\0']).next().unwrap_or_default();
        matches!(name.trim(), "." | "..")
    };
    decode(&decoded) != decoded || decoded.split(['/', '\\']).any(is_dots)
}

impl fmt::Display for AllowRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.requests {
            Some(Requests { method, path }) => write!(formatter, "{method} {}{path}", self.host),
            None => self.host.fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn includes(rule: &str, method: &str, path: &str) -> bool {
        AllowRule::parse(rule).unwrap().requests.unwrap().include(method, path)
    }

    #[test]
    fn a_rule_has_one_spelling_and_a_wrong_one_is_refused() {
        let spell = |text| AllowRule::parse(text).map(|rule| rule.to_string());
        assert_eq!(spell(" get  API.test:8443/A/* ").unwrap(), "GET api.test:8443/A/*");
        assert_eq!(spell("* *.a.test").unwrap(), "* *.a.test/*");
        for wrong in
            ["two words", "a.test/b", "GET https://a.test/", "GET a.test/?q", "GET a.test/../b"]
        {
            assert!(spell(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_rule_includes_its_method_and_paths_and_none_that_could_lead_elsewhere() {
        let rule = "GET a.test/repos/*";
        for path in ["/repos/", "/repos/a/b", "/repos/a%2Fb", "/repos/a...b/.git"] {
            assert!(includes(rule, "GET", path) && !includes(rule, "POST", path), "{path}");
        }
        for rest in ["../x", "%2e%2E/x", "..%2fx", "%252e%252e/x", "%25252e./x", "..;/x", "..\\x"] {
            assert!(!includes(rule, "GET", &format!("/repos/{rest}")), "{rest}");
        }
        assert!(!includes(rule, "GET", "/repos") && !includes(rule, "GET", "/x/repos/a"));
        assert!(includes("* a.test/*/pulls/*/files", "PUT", "/a/b/pulls/1/files"));
        assert!(!includes("* a.test/*/pulls/*/files", "PUT", "/a/pulls/files"));
        assert!(includes("GET a.test/a", "GET", "/a") && !includes("GET a.test/a", "GET", "/ab"));
    }
}
