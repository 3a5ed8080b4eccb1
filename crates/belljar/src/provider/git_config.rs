//! Reads single values from Git's configuration. Running Git would take longer than starting a
//! sandbox, and the host must never run it on a workload's repository.

use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::host_path::read_untrusted;

const DEFAULT_NAME: &str = "Belljar";
const DEFAULT_EMAIL: &str = "belljar@localhost";
const DEEPEST_INCLUDE: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub name: String,
    pub email: String,
}

impl Identity {
    pub fn as_config(&self) -> String {
        let quote = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', " ");
        format!(
            "[user]\n\tname = \"{}\"\n\temail = \"{}\"\n",
            quote(&self.name),
            quote(&self.email)
        )
    }
}

/// The user's name and email, from where Git looks outside a repository.
pub(super) fn identity(home: &Path) -> Identity {
    let from = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let xdg = from("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git/config");
    let files =
        from("GIT_CONFIG_GLOBAL").map_or(vec![xdg, home.join(".gitconfig")], |one| vec![one]);
    let files = [PathBuf::from("/etc/gitconfig")].into_iter().chain(files);
    let entries: Vec<_> = files.flat_map(|file| read_with_includes(&file, home, 0)).collect();
    let pick = |variable, key, default: &str| {
        let found = env::var(variable).ok().or_else(|| last(&entries, key));
        found.filter(|value| !value.is_empty()).unwrap_or_else(|| default.to_owned())
    };
    Identity {
        name: pick("GIT_AUTHOR_NAME", "user.name", DEFAULT_NAME),
        email: pick("GIT_AUTHOR_EMAIL", "user.email", DEFAULT_EMAIL),
    }
}

/// Keys are `section.name`, in lower case. Includes are not followed.
pub(crate) fn read(file: &Path) -> Vec<(String, String)> {
    parse(&read_untrusted(file).unwrap_or_default())
}

pub(crate) fn last(entries: &[(String, String)], key: &str) -> Option<String> {
    entries.iter().rfind(|(found, _)| found == key).map(|(_, value)| value.clone())
}

fn read_with_includes(file: &Path, home: &Path, depth: usize) -> Vec<(String, String)> {
    let expand = |(key, value): (String, String)| {
        if key != "include.path" || depth == DEEPEST_INCLUDE {
            return vec![(key, value)];
        }
        let path =
            value.strip_prefix("~/").map_or(file.with_file_name(&value), |rest| home.join(rest));
        read_with_includes(&path, home, depth + 1)
    };
    read(file).into_iter().flat_map(expand).collect()
}

fn parse(text: &str) -> Vec<(String, String)> {
    let (mut section, mut entries) = (String::new(), Vec::new());
    for mut line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((name, rest)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (section, line) = (name.trim().to_lowercase(), rest);
        }
        if let Some((name, value)) = line.split_once('=') {
            entries.push((format!("{section}.{}", name.trim().to_lowercase()), unquote(value)));
        }
    }
    entries
}

fn unquote(raw: &str) -> String {
    let (mut value, mut is_quoted, mut symbols) = (String::new(), false, raw.chars());
    while let Some(symbol) = symbols.next() {
        match symbol {
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(symbols.next()),
            '#' | ';' if !is_quoted => break,
            _ => value.push(symbol),
        }
    }
    value.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_identity_reads_back() {
        let identity = Identity { name: "a \"b\" #c\\".into(), email: "a@example.com".into() };
        let text =
            format!("[User]\r\n Name = old ; comment\r\n{}# name = no", identity.as_config());
        assert_eq!(last(&parse(&text), "user.name"), Some(identity.name));
        assert_eq!(parse(&text)[0], ("user.name".into(), "old".into()));
    }
}
