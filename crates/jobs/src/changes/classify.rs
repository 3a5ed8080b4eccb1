//! Marks the differences that are summarised, and those that could make the host run code.
//! Only the host's files decide: a sandbox cannot hide a change by ignoring it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use belljar_base::host_path::read_untrusted;
use belljar_provider::{Sources, run_by_host, settings_depth};
use belljar_spec::Caller;
use belljar_storage::Kind;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Reason;
use super::difference::{Comparison, Difference, Group, leading, parents};

/// Files in a Git folder that say what to run, or where more of the repository is.
const CONFIGURATION: [&str; 6] =
    ["hooks", "config", "config.worktree", "commondir", "gitdir", "alternates"];

/// What the host's Git would make of a folder.
pub(super) struct Rules {
    /// The top of the checkout, which may lie above the workspace.
    top: PathBuf,
    /// The ignore files that are not in the tree, the strongest first.
    excludes: Vec<Gitignore>,
    by_folder: HashMap<PathBuf, Gitignore>,
    /// Every path beneath a folder asks about it again.
    is_folder_ignored: HashMap<OsString, bool>,
    /// The hooks, includes and settings that the host has, and where they lead if they are links.
    named: Sources,
}

impl Rules {
    /// `repository` is the Git folder of a linked worktree.
    pub fn read(workspace: &Path, repository: Option<&Path>) -> Self {
        let top = workspace.ancestors().find(|folder| folder.join(".git").exists());
        let top = top.unwrap_or(workspace).to_owned();
        let repository = repository.map_or_else(|| top.join(".git"), PathBuf::from);
        let config = belljar_git::config::read(&repository.join("config"));
        let caller = Caller::current();
        let global = match belljar_git::config::last(&config, "core.excludesfile") {
            Some(file) => ignore_file(&top, &top.join(caller.expand(file.as_ref()))),
            None => GitignoreBuilder::new(&top).build_global().0,
        };
        Self {
            excludes: vec![ignore_file(&top, &repository.join("info/exclude")), global],
            by_folder: HashMap::new(),
            is_folder_ignored: HashMap::new(),
            named: run_by_host(workspace, &caller.home, &[]),
            top,
        }
    }

    pub fn classify(&mut self, comparison: &mut Comparison) {
        let Comparison { host, prefix, differences, .. } = comparison;
        let is_git_folder = host.join("HEAD").is_file() && host.join("objects").is_dir();
        // For each difference, whether it lies in a folder that a file replaces.
        let mut is_displaced: Vec<bool> = Vec::with_capacity(differences.len());
        let mut last_group: Option<(PathBuf, Group)> = None;
        for (index, parent) in parents(differences).into_iter().enumerate() {
            let (difference, above) = (&differences[index], parent.map(|it| &differences[it]));
            is_displaced.push(parent.zip(above).is_some_and(|(parent, above)| {
                is_displaced[parent] || above.removes_folder() && above.new.is_some()
            }));
            let summary = match &last_group {
                _ if prefix.is_absolute() => Some(Group { depth: 0, reason: Reason::Git }),
                // The file cannot be applied without them.
                _ if is_displaced[index] => above.and_then(|above| above.summary),
                Some((top, group)) if difference.path.starts_with(top) => Some(*group),
                _ => self.summary(host, difference),
            };
            last_group = summary.map(|group| (leading(&difference.path, group.depth), group));
            let guard = above.and_then(|above| above.guard).or_else(|| {
                let group = |depth: Option<usize>, reason| Some(Group { depth: depth?, reason });
                let git = named_depth(&self.named.git, host, difference)
                    .or_else(|| guard_depth(difference, is_git_folder));
                let settings = named_depth(&self.named.settings, host, difference)
                    .or_else(|| settings_depth(&difference.path, is_link(difference)));
                group(git, Reason::GitConfiguration)
                    .or(group(settings.filter(|_| !is_git_folder), Reason::Settings))
            });
            (differences[index].summary, differences[index].guard) = (summary, guard);
        }
    }

    fn summary(&mut self, host: &Path, difference: &Difference) -> Option<Group> {
        let (mut path, length) = (host.to_owned(), difference.path.iter().count());
        let ends_in_folder = difference.new.or(difference.old).is_some_and(|it| it.is_folder());
        for (name, depth) in difference.path.iter().zip(1..) {
            path.push(name);
            if is_dot_git(name) {
                return Some(Group { depth, reason: Reason::Git });
            }
            if self.ignores(&path, depth < length || ends_in_folder) {
                return Some(Group { depth, reason: Reason::Ignored });
            }
        }
        None
    }

    fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        if !is_folder {
            return self.matches(path, false);
        }
        self.is_folder_ignored.get(path.as_os_str()).copied().unwrap_or_else(|| {
            let is_ignored = self.matches(path, true);
            self.is_folder_ignored.insert(path.into(), is_ignored);
            is_ignored
        })
    }

    fn matches(&mut self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.top)) {
            let read = || ignore_file(folder, &folder.join(".gitignore"));
            let found = self
                .by_folder
                .entry(folder.to_owned())
                .or_insert_with(read)
                .matched(path, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        let mut matches = self.excludes.iter().map(|file| file.matched(path, is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}

/// Also of a link on the way to what is named, which would lead the host elsewhere.
fn named_depth(named: &[PathBuf], host: &Path, difference: &Difference) -> Option<usize> {
    let inside = named.iter().filter_map(|path| path.strip_prefix(host).ok());
    inside.filter(|named| !named.as_os_str().is_empty()).find_map(|named| {
        let is_detour = is_link(difference) && named.starts_with(&difference.path);
        let top = if is_detour { &difference.path } else { named };
        difference.path.starts_with(top).then(|| top.iter().count())
    })
}

fn guard_depth(difference: &Difference, is_git_folder: bool) -> Option<usize> {
    let names: Vec<_> = difference.path.iter().collect();
    let start = match is_git_folder {
        true => 0,
        false => 1 + names.iter().position(|name| is_dot_git(name))?,
    };
    let is_plain_folder =
        [difference.old, difference.new].iter().flatten().all(|it| it.is_folder());
    if start == names.len() {
        return (!is_plain_folder).then_some(start);
    }
    // A branch may have any name.
    let is_own = !matches!(names[start].to_str(), Some("refs" | "logs"));
    let is_configuration =
        |name: &&OsStr| CONFIGURATION.iter().any(|it| name.eq_ignore_ascii_case(it));
    let found = names[start..].iter().position(is_configuration).filter(|_| is_own);
    found.map(|at| start + at + 1).or(is_link(difference).then_some(names.len()))
}

fn is_link(difference: &Difference) -> bool {
    difference.new.is_some_and(|new| new.kind == Kind::Link)
}

/// The host's filesystem may not tell cases apart.
fn is_dot_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

fn ignore_file(top: &Path, file: &Path) -> Gitignore {
    let Some(text) = read_untrusted(file) else { return Gitignore::empty() };
    let mut builder = GitignoreBuilder::new(top);
    for line in text.trim_start_matches('\u{feff}').lines() {
        // As in Git, a pattern that makes no sense matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
