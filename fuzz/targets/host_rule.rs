//! A rule has one spelling, is safe to print, and covers no more than it says.
#![no_main]

#[path = "../../crates/belljar/src/network/hosts/addresses.rs"]
mod addresses;
#[path = "../../crates/belljar/src/network/hosts/rules.rs"]
mod rules;
#[path = "../../crates/belljar/src/text.rs"]
mod text;

use addresses::{Scope, scope};

libfuzzer_sys::fuzz_target!(|given: &str| {
    let rule = match rules::parse_rule(given) {
        Ok(rule) => rule,
        Err(error) => return assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    };
    assert!(rule.to_string().bytes().all(|byte| byte.is_ascii_graphic()));
    assert_eq!(rules::parse_rule(&rule.to_string()).as_ref(), Ok(&rule));
    assert!(rule.address().is_none_or(|address| scope(address) != Scope::Forbidden));
    assert!(!rule.covers(&format!("x{}", rule.host.trim_start_matches("*."))));
});
