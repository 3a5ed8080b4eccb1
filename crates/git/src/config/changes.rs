//! What a workload has changed in its copy of a repository's configuration, and which of that the
//! host's own file may get.

use std::collections::BTreeMap;

use super::syntax::{Key, entries, set};

/// Each edit reads the whole text. Beyond these, changes stay in the copy.
const MOST_EDITS: usize = 200;
const MOST_VALUES: usize = 100;

/// Every value of each key. In a change, no value means that the key was removed.
pub type Settings = BTreeMap<Key, Vec<Option<String>>>;

pub fn between(old: &str, new: &str) -> Settings {
    let (old, mut new) = (settings(old), settings(new));
    for key in old.keys() {
        new.entry(key.clone()).or_default();
    }
    new.retain(|key, values| old.get(key) != Some(values));
    new
}

pub fn apply(text: &str, changes: &Settings) -> String {
    changes.iter().take(MOST_EDITS).fold(text.to_owned(), |text, (key, new)| set(&text, key, new))
}

/// The host's text with the changes that cannot start a program, and the changes that are left.
pub fn carry(host: &str, changes: &Settings) -> (String, Settings) {
    let before = settings(host);
    let differs = |(key, values): &(Key, Vec<_>)| before.get(key).unwrap_or(&Vec::new()) != values;
    let (mut taken, mut left): (Settings, Settings) =
        changes.clone().into_iter().filter(differs).partition(|(key, new)| is_harmless(key, new));
    // Git takes the name of a remote that has no address for a path, and would run the hooks there.
    let has_address = |remote: &str| {
        let url = Key::new("remote", Some(remote), "url");
        remote == "." || taken.get(&url).or(before.get(&url)).is_some_and(|it| !it.is_empty())
    };
    let is_adrift = |key: &Key, values: &[Option<String>]| match (&*key.section, &*key.name) {
        ("branch", "remote" | "pushremote") | ("remote", "pushdefault") => {
            !values.iter().flatten().all(|remote| has_address(remote))
        }
        ("remote", _) => !values.is_empty() && !key.subsection.as_deref().is_some_and(has_address),
        _ => false,
    };
    let adrift: Vec<_> = taken.iter().filter(|(key, new)| is_adrift(key, new)).collect();
    let adrift: Vec<_> = adrift.into_iter().map(|(key, _)| key.clone()).collect();
    left.extend(adrift.iter().filter_map(|key| taken.remove_entry(key)));

    let text = if taken.len() <= MOST_EDITS { apply(host, &taken) } else { host.to_owned() };
    // An odd end, such as a backslash, could give the new lines another meaning.
    if between(host, &text) == taken {
        return (text, left);
    }
    left.extend(taken);
    (host.to_owned(), left)
}

/// The addresses that `new` replaces or overrides, so that a push from the host goes elsewhere.
pub fn redirected(old: &str, new: &str) -> Vec<Key> {
    let before = settings(old);
    let was_known = |key: &Key| before.contains_key(&Key { name: "url".into(), ..key.clone() });
    let changed = between(old, new).into_keys();
    changed.filter(|key| matches!(&*key.name, "url" | "pushurl") && was_known(key)).collect()
}

fn settings(text: &str) -> Settings {
    let mut settings = Settings::new();
    entries(text).into_iter().for_each(|it| settings.entry(it.key).or_default().push(it.value));
    settings
}

/// Git gains keys with each release, so only those that are known to be harmless pass.
fn is_harmless(key: &Key, values: &[Option<String>]) -> bool {
    let is_fit = match (&*key.section, key.subsection.is_some(), &*key.name) {
        ("remote", true, "url" | "pushurl") | ("submodule", true, "url") => is_on_a_server,
        ("user" | "author" | "committer", false, "name" | "email")
        | ("remote", true, "fetch" | "prune" | "gh-resolved")
        | ("remote", false, "pushdefault")
        | ("branch", true, "remote" | "pushremote" | "merge" | "rebase" | "description")
        | ("branch", true, "vscode-merge-base" | "gh-merge-base")
        | ("submodule", true, "active")
        | ("pull", false, "rebase" | "ff")
        | ("push", false, "default" | "autosetupremote")
        | ("fetch", false, "prune")
        | ("merge", false, "ff" | "conflictstyle")
        | ("rebase", false, "autostash" | "autosquash" | "updaterefs")
        | ("rerere", false, "enabled")
        | ("lfs", false, "repositoryformatversion")
        | ("lfs", true, "access" | "locksverify") => is_word,
        ("remote", true, "tagopt") => |value: &str| matches!(value, "--tags" | "--no-tags"),
        _ => return false,
    };
    key.subsection.as_deref().is_none_or(is_word)
        && values.len() <= MOST_VALUES
        && values.iter().all(|value| value.as_deref().is_some_and(is_fit))
}

/// One line, which no program would take for an option.
fn is_word(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('-') && !text.contains(char::is_control)
}

/// Any other scheme names a helper program, and a repository on this machine has hooks.
fn is_on_a_server(url: &str) -> bool {
    let (scheme, authority) = match url.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.split('/').next().unwrap_or_default()),
        None if url.contains("::") => return false,
        None => ("ssh", url.split_once(':').map_or("", |(authority, _)| authority)),
    };
    let host = authority.rsplit('@').next().and_then(|it| it.split(':').next()).unwrap_or_default();
    let is_plain = |symbol: char| symbol.is_ascii_alphanumeric() || "-._@:".contains(symbol);
    let is_this_machine = host.to_lowercase().contains("localhost")
        || host.starts_with(['0', '.'])
        || host.starts_with("127.")
        || host.bytes().all(|byte| byte.is_ascii_digit());
    [url, host].into_iter().all(is_word)
        && !authority.starts_with('-')
        && authority.chars().all(is_plain)
        && (matches!(scheme, "https" | "http" | "git") || scheme == "ssh" && !is_this_machine)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "\u{feff}# mine\r\n[core] bare ; why\r\n[branch \"Old\"]\n\tremote = origin\n\
                        [remote \"origin\"]\n\turl = /srv/a.git";

    fn carried(added: &str) -> String {
        let (text, _) = carry(HOST, &between(HOST, &format!("{HOST}\n{added}")));
        text.strip_prefix(HOST).unwrap().trim().to_owned()
    }

    #[test]
    fn an_edit_leaves_the_rest_of_the_file_as_it_was() {
        let (text, left) = carry(HOST, &between(HOST, &HOST.replace("Old", "New")));
        let kept = HOST.replace("[branch \"Old\"]\n\tremote = origin\n", "");
        assert_eq!(text, format!("{kept}\n[branch \"New\"]\n\tremote = origin\n"));
        assert!(left.is_empty());
        assert_eq!(carried("[user]name=\"a\\\" [core] #\""), "[user]\n\tname = \"a\\\" [core] #\"");
    }

    #[test]
    fn a_remote_passes_only_if_it_is_on_a_server() {
        let remote = |url: &str| carried(&format!("[remote \"r\"]\nurl = {url}\nfetch = a:b"));
        for url in ["https://example.com/a", "git@example.com:a/b.git", "ssh://example.com:22/a"] {
            assert!(remote(url).contains(url), "{url}");
        }
        let local = ["./a", "/a", "a", "./a:b", "file:///a", "localhost:a", "ssh://me@127.0.0.1/a"];
        let programs = ["ext::sh", "own://a", "a::https://example.com", "-oX:a", "ssh://-oX/a", ""];
        for url in local.into_iter().chain(programs) {
            assert_eq!(remote(url), "", "{url}");
        }
    }

    #[test]
    fn nothing_passes_that_starts_a_program_or_leads_to_one() {
        for added in [
            "[core]\nfsmonitor = x",
            "[alias]\nname = !x",
            "[include]\npath = x",
            "[remote \"origin\"]\nuploadpack = x",
            "[branch \"a\"]\nremote = folder",
            "[branch \"a\"]\nmergeOptions = -s x",
            "[remote]\npushDefault = folder",
            "[submodule \"a\"]\nupdate = !x",
            "[user]\nname = \"a\\n[core]\\npager = x\"",
        ] {
            assert_eq!(carried(added), "", "{added}");
        }
        let open_ended = "[a]\nb = c\\";
        assert_eq!(carry(open_ended, &between("", "[user]\nname = x")).0, open_ended);
    }
}
