//! The names of refs and objects.

use std::collections::BTreeMap;

use belljar_wire::{Error, Result};

/// Each ref's full name, with its object's id.
pub type Refs = BTreeMap<String, String>;

/// Makes `git for-each-ref` print what [`parse`] reads.
pub const FORMAT: &str = "--format=%(objectname) %(refname)";
/// In a checkout, the commit that `--base` last led to.
pub const BASE: &str = "refs/belljar/base";
/// In a checkout, the head of the pull request that `--pr` named.
pub const PULL_REQUEST: &str = "refs/belljar/pull-request";
const SESSION_PREFIX: &str = "belljar/";
const LONGEST_NAME: usize = 250;
const SHA1_LENGTH: usize = 40;
const SHA256_LENGTH: usize = 64;

pub fn branch(name: &str) -> String {
    format!("refs/heads/{name}")
}

pub fn tracking(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

pub fn default_for(session: &str) -> String {
    format!("{SESSION_PREFIX}{session}")
}

pub fn is_sessions(branch: &str) -> bool {
    branch.starts_with(SESSION_PREFIX)
}

pub fn is_tag(name: &str) -> bool {
    name.starts_with("refs/tags/")
}

pub fn is_id(text: &str) -> bool {
    matches!(text.len(), SHA1_LENGTH | SHA256_LENGTH)
        && text.bytes().all(|it| it.is_ascii_hexdigit())
}

pub fn object_format(id: Option<&String>) -> &'static str {
    if id.is_some_and(|id| id.len() == SHA256_LENGTH) { "sha256" } else { "sha1" }
}

/// Reads lines of an id and a name, and leaves out any other.
pub fn parse(listing: &str) -> Refs {
    let pairs = listing.lines().filter_map(|line| line.split_once([' ', '\t']));
    let valid = pairs.filter(|(id, name)| is_id(id) && is_name(name));
    valid.map(|(id, name)| (name.to_owned(), id.to_owned())).collect()
}

/// Input for `git pack-objects --revs`.
pub fn revisions<'a>(
    wanted: impl IntoIterator<Item = &'a String>,
    had: impl IntoIterator<Item = &'a String>,
) -> String {
    let wanted = wanted.into_iter().map(|id| format!("{id}\n"));
    wanted.chain(had.into_iter().map(|id| format!("^{id}\n"))).collect()
}

/// The rules of `git check-ref-format`, and nothing that reads as an option.
pub fn is_name(name: &str) -> bool {
    let is_special = |symbol: char| symbol.is_ascii_control() || " ~^:?*[\\".contains(symbol);
    let is_part =
        |part: &str| !(part.is_empty() || part.starts_with('.') || part.ends_with(".lock"));
    name.split('/').all(is_part)
        && !(name.contains(is_special) || name.contains("..") || name.contains("@{"))
        && !(name.starts_with('-') || name.ends_with('.') || name == "@")
}

/// Checks what the user gave for `option`.
pub fn check(option: &str, name: &str) -> Result<()> {
    let is_full = option == "--branch" && name.starts_with("refs/");
    if is_name(name) && name.len() <= LONGEST_NAME && name != "HEAD" && !is_full {
        return Ok(());
    }
    let shown: String = name.chars().take(LONGEST_NAME).collect();
    Err(Error::invalid(format!("{shown:?} cannot be the name of a branch"))
        .with_hint(format!("give {option} a name that Git allows, such as fix/login")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(8),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_name_is_allowed_exactly_when_git_allows_it(
            name in r"(a|b|é|/|\.|\.lock|@|\{|-|\+| |~|\*){1,5}",
        ) {
            let mut git = std::process::Command::new("git");
            let allowed = git.args(["check-ref-format", &branch(&name)]).status().unwrap().success();
            prop_assert_eq!(is_name(&name), allowed && !name.starts_with('-') && name != "@");
        }
    }
}
