//! A rule has one spelling, is safe to print, and covers no more than it says.
#![no_main]

use belljar_spec::addresses::{Scope, scope};
use belljar_spec::parse_rule;

libfuzzer_sys::fuzz_target!(|given: &str| {
    let rule = match parse_rule(given) {
        Ok(rule) => rule,
        Err(error) => return assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    };
    assert!(rule.to_string().bytes().all(|byte| byte.is_ascii_graphic()));
    assert_eq!(parse_rule(&rule.to_string()).as_ref(), Ok(&rule));
    assert!(rule.address().is_none_or(|address| scope(address) != Scope::Forbidden));
    assert!(!rule.covers(&format!("x{}", rule.host.trim_start_matches("*."))));
});
