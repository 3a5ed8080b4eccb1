//! Which of the user's settings a sandbox may see.

use super::syntax::{Entry, entries};

/// They say how Git behaves and looks, and not how it signs, logs in or reaches a server.
const SECTIONS: &str = "add advice alias am apply author blame branch checkout clean color column \
    commit committer core diff feature fetch filter format grep i18n index init log merge notes \
    pack pretty pull push rebase rerere revert stash status submodule tag user versionsort worktree";
/// These name programs, keys and files that stay on the host, so Git would fail on them.
const LEFT_OUT: &str = "askpass editor external forcesignannotated fsmonitor \
    gitproxy gpgsign hookspath ignorerevsfile orderfile pager showsignature signaturefile \
    signingkey sshcommand template templatedir verifysignatures";
const SECRET_WORDS: &str = "token passw secret bearer authorization extraheader api_key apikey \
    api-key credential oauth --user";
const KEY_PREFIXES: &str = "ghp_ gho_ github_pat_ glpat- sk- sk_ xoxb- xoxp-";
/// A random key is at least this long.
const SHORTEST_KEY: usize = 20;

/// For a setting outside any repository.
pub fn is_preference(entry: &Entry) -> bool {
    SECTIONS.split(' ').any(|section| section == entry.key.section)
        && !LEFT_OUT.split(' ').any(|name| name == entry.key.name)
        && !may_hold_credential(entry)
}

/// A repository's configuration without the keys that may hold a credential.
pub fn without_credentials(text: &str) -> String {
    // Written anew, since a comment can hold one too.
    let kept = entries(text).into_iter().filter(|entry| !may_hold_credential(entry));
    kept.map(|entry| entry.key.setting(entry.value.as_deref())).collect()
}

fn may_hold_credential(Entry { key, value, .. }: &Entry) -> bool {
    // A branch can be about tokens.
    if matches!(
        (&*key.section, &*key.name),
        ("branch", "merge") | ("remote", "fetch") | ("user", "name" | "email")
    ) {
        return false;
    }
    let subsection = key.subsection.as_deref().filter(|name| name.contains("://"));
    let text =
        format!("{} {}", subsection.unwrap_or_default(), value.as_deref().unwrap_or_default());
    let lower = format!("{} {} {text}", key.section, key.name).to_lowercase();
    has_form_of_credential(&text) || SECRET_WORDS.split(' ').any(|it| lower.contains(it))
}

/// Whether a text holds a login or a key, whatever it is called.
pub fn has_form_of_credential(text: &str) -> bool {
    let has_login = text.match_indices("://").any(|(at, _)| {
        let authority = text[at + 3..].split(['/', ' ']).next().unwrap_or_default();
        authority
            .split_once('@')
            .is_some_and(|(user, _)| user.contains(':') || !text[..at].ends_with("ssh"))
    });
    let is_random = |word: &str| {
        word.len() >= SHORTEST_KEY
            && word.contains(|it: char| it.is_ascii_digit())
            && word.contains(|it: char| it.is_ascii_alphabetic())
    };
    // Stores such as Nix's put a digest in the path of each program.
    let mut words = text.split(' ').filter(|word| !word.starts_with('/'));
    let has_key =
        words.any(|word| word.split(|it: char| !it.is_ascii_alphanumeric()).any(is_random));
    let has_curl_login = text.contains("curl ") && text.contains(" -u");
    let has_prefix = text
        .split(|it: char| !it.is_ascii_alphanumeric() && !"-_".contains(it))
        .any(|word| KEY_PREFIXES.split(' ').any(|it| word.starts_with(it)));
    has_login || has_key || has_curl_login || has_prefix
}
