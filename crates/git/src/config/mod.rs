//! Reads single values from Git's configuration. Running Git would take longer than starting a
//! sandbox, and the host must never run it on a workload's repository.

pub mod changes;
pub mod sharing;
mod syntax;

use std::collections::VecDeque;
use std::env;
use std::path::{Path, PathBuf};

use belljar_base::host_path::read_untrusted;
use serde::{Deserialize, Serialize};

pub use self::syntax::{Entry, Key, entries};

const DEFAULT_NAME: &str = "Belljar";
const DEFAULT_EMAIL: &str = "belljar@localhost";
/// Git's own limit.
pub const DEEPEST_INCLUDE: usize = 10;
/// Bounds the reading of a configuration that a workload has written.
const MOST_INCLUDES: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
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

/// What a configuration leads Git to, whichever of its conditions hold.
#[derive(Default)]
pub struct Reach {
    /// Each included file, with the file that includes it.
    pub includes: Vec<(PathBuf, PathBuf)>,
    /// Each `core.hooksPath`, with the file that sets it. A relative one starts from a checkout.
    pub hooks: Vec<(PathBuf, PathBuf)>,
}

impl Reach {
    pub fn of(files: &[PathBuf], home: &Path) -> Self {
        let mut reach = Self::default();
        let mut pending: VecDeque<_> = files.iter().map(|file| (file.clone(), 0)).collect();
        while let Some((file, depth)) = pending.pop_front() {
            for (key, value) in read(&file) {
                if key == "core.hookspath" {
                    reach.hooks.push((expand(&value, home), file.clone()));
                } else if key == "include.path"
                    || key.starts_with("includeif") && key.ends_with(".path")
                {
                    let included = (file.with_file_name(expand(&value, home)), file.clone());
                    if depth < DEEPEST_INCLUDE
                        && reach.includes.len() < MOST_INCLUDES
                        && !reach.includes.contains(&included)
                    {
                        pending.push_back((included.0.clone(), depth + 1));
                        reach.includes.push(included);
                    }
                }
            }
        }
        reach
    }
}

/// Every file that Git may read outside a repository, in this environment or in a plain one.
pub fn outer_files(home: &Path) -> Vec<PathBuf> {
    let usual = ["/etc/gitconfig".into(), home.join(".config/git/config"), home.join(".gitconfig")];
    let xdg = variable("XDG_CONFIG_HOME").map(|folder| folder.join("git/config"));
    let named = [variable("GIT_CONFIG_SYSTEM"), variable("GIT_CONFIG_GLOBAL"), xdg];
    let is_usable = |file: &PathBuf| file.is_absolute() && file.to_str().is_some();
    usual.into_iter().chain(named.into_iter().flatten()).filter(is_usable).collect()
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Replaces a leading `~` or `~USER`.
pub fn expand(path: &str, home: &Path) -> PathBuf {
    let Some(rest) = path.strip_prefix('~') else { return path.into() };
    let (user, rest) = rest.split_once('/').unwrap_or((rest, ""));
    let accounts = if user.is_empty() { None } else { read_untrusted("/etc/passwd".as_ref()) };
    let mut lines = accounts.iter().flat_map(|text| text.lines());
    let line = lines.find(|line| line.split(':').next() == Some(user));
    line.and_then(|line| line.split(':').nth(5)).map_or(home, Path::new).join(rest)
}

/// The user's own files, in the order in which Git reads them.
pub fn global_files(home: &Path) -> Vec<PathBuf> {
    let usual = || vec![own_folder(home).join("config"), home.join(".gitconfig")];
    variable("GIT_CONFIG_GLOBAL").map_or_else(usual, |one| vec![one])
}

/// Where Git looks for the user's `config`, `ignore` and `attributes`.
pub fn own_folder(home: &Path) -> PathBuf {
    variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git")
}

/// The user's name and email, from where Git looks outside a repository.
pub fn identity(home: &Path) -> Identity {
    let files = [PathBuf::from("/etc/gitconfig")].into_iter().chain(global_files(home));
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
pub fn read(file: &Path) -> Vec<(String, String)> {
    parse(&read_untrusted(file).unwrap_or_default())
}

pub fn last(entries: &[(String, String)], key: &str) -> Option<String> {
    entries.iter().rfind(|(found, _)| found == key).map(|(_, value)| value.clone())
}

fn read_with_includes(file: &Path, home: &Path, depth: usize) -> Vec<(String, String)> {
    let follow = |(key, value): (String, String)| {
        if key != "include.path" || depth == DEEPEST_INCLUDE {
            return vec![(key, value)];
        }
        read_with_includes(&file.with_file_name(expand(&value, home)), home, depth + 1)
    };
    read(file).into_iter().flat_map(follow).collect()
}

fn parse(text: &str) -> Vec<(String, String)> {
    let flat = |Entry { key, value, .. }| {
        let subsection = key.subsection.map(|name| format!(" {name}")).unwrap_or_default();
        Some((format!("{}{subsection}.{}", key.section, key.name).to_lowercase(), value?))
    };
    entries(text).into_iter().filter_map(flat).collect()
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

    #[test]
    fn values_are_read_as_git_reads_them() {
        let text = "[includeIf \"gitdir:~/[a]#/\"] path = one\\\r\n two \n[core]\nbare\n\
                    ; hooksPath = no \\\nhooksPath=\" a\\tb \" # c";
        let expected = [("includeif gitdir:~/[a]#/.path", "one two"), ("core.hookspath", " a\tb ")];
        assert_eq!(parse(text), expected.map(|(key, value)| (key.to_owned(), value.to_owned())));
    }
}
