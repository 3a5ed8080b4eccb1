//! Names a sandbox's commits in the host's repository, and never loses one that had a name there.

use std::collections::BTreeMap;

use belljar_wire::{Error, ErrorCode, Result};

use super::quarantine::Quarantine;
use super::repository::Repository;
use super::tips::{Tips, is_ref_name};
use super::{GitRef, lfs, short};

/// A ref's full name, and its hash.
pub(super) type Update = (String, String);

/// The branch for a sandbox's commits. Git refuses some names with dots.
pub(super) fn branch_of(sandbox: &str) -> String {
    match is_ref_name(&format!("refs/{sandbox}")) {
        true => format!("belljar/{sandbox}"),
        false => format!("belljar/{}", sandbox.replace('.', "-")),
    }
}

/// With `adopts`, new branches and tags get their own names on the host too.
pub(super) fn plan(
    quarantine: &Quarantine,
    tips: &Tips,
    sandbox: &str,
    adopts: bool,
) -> Result<Vec<Update>> {
    let (own, host) = (branch_of(sandbox), &quarantine.host_refs);
    let mut updates = BTreeMap::new();
    for (name, id) in &tips.refs {
        let whole = format!("refs/{name}");
        let is_head = tips.head.is_some() && tips.branch.as_ref() == Some(&whole);
        if !(is_head && host.contains_key(&whole)) {
            updates.insert(format!("refs/{own}/{name}"), id.clone());
        }
        // The host's own branch may have no commit yet, and only a merge may give it one.
        if adopts && is_free(host, &whole) && quarantine.repository.checked_out()? != whole {
            updates.insert(whole, id.clone());
        }
    }
    // The sandbox has left the branch that it worked on, or has followed the host to another.
    let branches: Vec<_> = tips.refs.iter().filter(|it| it.0.starts_with("heads/")).collect();
    let only = branches.first().filter(|_| branches.len() == 1).map(|(_, id)| *id);
    if let Some(id) = tips.head.as_ref().or(only) {
        let name = format!("refs/heads/{own}");
        match host.get(&name) {
            Some(old) if old != id && is_checked_out(&quarantine.repository, &name)? => {
                if !quarantine.is_ancestor(id, old)? {
                    let message = format!("{own} is checked out, so it cannot take new commits");
                    return Err(Error::new(ErrorCode::Conflict, message)
                        .with_hint("switch to another branch, or rename this one"));
                }
            }
            _ => drop(updates.insert(name, id.clone())),
        }
    }
    for (name, id) in updates.clone() {
        if let Some(old) = host.get(&name).filter(|old| **old != id)
            && !(name.contains("/heads/") && quarantine.is_ancestor(old, &id)?)
        {
            updates.insert(format!("refs/{own}/earlier/{}", short(old)), old.clone());
        }
    }
    Ok(updates.into_iter().collect())
}

/// Each ref moves only from where it was when the plan was made, and all move or none.
pub(super) fn send(
    quarantine: &Quarantine,
    updates: &[Update],
    also: Option<&String>,
) -> Result<Vec<GitRef>> {
    let Quarantine { repository, host_refs, .. } = quarantine;
    let wanted = updates.iter().map(|(_, id)| id).chain(also);
    quarantine.transfer(wanted, quarantine.git(), repository.git()?)?;
    let command = |(name, id): &Update| match host_refs.get(name) {
        Some(old) => format!("update {name} {id} {old}\n"),
        None => format!("create {name} {id}\n"),
    };
    let git = repository.git()?.args(["update-ref", "--no-deref", "-m", "belljar fetch"]);
    let commands = format!("start\n{}commit\n", updates.iter().map(command).collect::<String>());
    git.args(["--stdin"]).input(commands).run_blocking()?;
    let named = |(name, id): Update| GitRef { repository: repository.shown.clone(), name, id };
    Ok(updates.iter().cloned().map(named).collect())
}

/// Whether the host's refs lead to all that the sandbox's do, and it has its Git LFS objects.
pub(super) fn is_done(repository: &Repository, tips: &Tips) -> Result<bool> {
    if !lfs::unfetched(repository)?.is_empty() {
        return Ok(false);
    } else if tips.is_empty() {
        return Ok(true);
    }
    let git = repository.git()?.args(["rev-list", "--objects", "-1", "--stdin", "--not", "--all"]);
    let walked = git.input(tips.ids().map(|id| format!("{id}\n")).collect()).run_blocking();
    Ok(walked.is_ok_and(|beyond| beyond.is_empty()))
}

/// A branch or tag whose name is not the host's, nor a folder of its refs, nor inside one of them.
/// Nor may it pass for another, as a tag `main` or a branch `origin/main` would.
fn is_free(host: &BTreeMap<String, String>, name: &str) -> bool {
    let Some(plain) = name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/tags/")) else {
        return false;
    };
    let folder = format!("{name}/");
    let is_taken = |kind: &&str| host.contains_key(&format!("refs/{kind}/{plain}"));
    !matches!(plain.split('/').next(), Some("belljar" | "refs" | "HEAD"))
        && !["heads", "tags", "remotes"].iter().any(is_taken)
        && !name.match_indices('/').any(|(end, _)| host.contains_key(&name[..end]))
        && !host.range(folder.clone()..).next().is_some_and(|it| it.0.starts_with(&folder))
}

fn is_checked_out(repository: &Repository, name: &str) -> Result<bool> {
    let git = repository.git()?.args(["for-each-ref", "--format=%(worktreepath)", name]);
    Ok(!git.text_blocking()?.is_empty())
}
