//! Marks the differences that are summarised, and those that could make the host run code.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use belljar_provider::{Sources, run_by_host, settings_depth};
use belljar_spec::Caller;
use belljar_storage::{Kind, Role};
use belljar_wire::{Error, Result};

use super::Reason;
use super::clutter::{is_dot_git, summarise};
use super::difference::{Comparison, Difference, Group, parents};

/// Files in a Git folder that say what to run, or where more of the repository is.
const CONFIGURATION: [&str; 6] =
    ["hooks", "config", "config.worktree", "commondir", "gitdir", "alternates"];

/// The workspace comes first.
pub(super) fn classify(compared: &mut [(Role, Comparison)]) -> Result<()> {
    let missing = || Error::invalid("the sandbox's record names no overlay");
    let (_, workspace) = compared.first().ok_or_else(missing)?;
    let named = run_by_host(&workspace.host, &Caller::current().home, &[]);
    compared.iter_mut().for_each(|(_, comparison)| guard(comparison, &named));
    summarise(compared)
}

/// `named` has the host's hooks, includes and settings, and where they lead if they are links.
fn guard(Comparison { host, differences, .. }: &mut Comparison, named: &Sources) {
    let is_git_folder = host.join("HEAD").is_file() && host.join("objects").is_dir();
    for (index, parent) in parents(differences).into_iter().enumerate() {
        let difference = &differences[index];
        let guard = parent.and_then(|parent| differences[parent].guard).or_else(|| {
            let group = |depth: Option<usize>, reason| Some(Group { depth: depth?, reason });
            let git = named_depth(&named.git, host, difference)
                .or_else(|| guard_depth(difference, is_git_folder));
            let settings = named_depth(&named.settings, host, difference)
                .or_else(|| settings_depth(&difference.path, is_link(difference)));
            group(git, Reason::GitConfiguration)
                .or(group(settings.filter(|_| !is_git_folder), Reason::Settings))
        });
        differences[index].guard = guard;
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
