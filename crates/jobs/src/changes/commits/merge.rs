//! Joins a sandbox's checked-out commit to the host's. Git works out the result in quarantine, and
//! its files reach the host as any others do, with the same guards.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use belljar_storage::history::Move;
use belljar_storage::{Baseline, Dir, Intent};
use belljar_wire::{Error, Result};

use super::branch::Branch;
use super::fetch::branch_of;
use super::quarantine::Quarantine;
use super::repository::Repository;
use super::tips::Tips;
use super::view::View;
use super::{Goal, short, trees};
use crate::changes::conflict::conflict;

/// Git has stopped halfway while one of these exists.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge/onto", "rebase-apply/next"];

pub(super) struct Merge {
    /// The host's branch, or `HEAD` if it is detached.
    target: String,
    /// The host's commit, if it has any.
    pub ours: Option<String>,
    pub theirs: String,
    /// A commit or, if there are conflicts, a tree with their markers.
    pub result: String,
    /// The commit of the sandbox's base.
    pub start: Option<String>,
    /// Its other refs, and what was last fetched from it. Some may name no commit.
    pub other_tips: BTreeSet<String>,
    pub conflicts: Vec<PathBuf>,
    /// The sides of those, for `update-index -z --index-info`.
    pub stages: Vec<u8>,
    pub top: PathBuf,
    sandbox: String,
    goal: Goal,
}

impl Merge {
    pub fn plan(
        (quarantine, tips): (&Quarantine, &Tips),
        sandbox: &str,
        goal: Goal,
        baseline: &Baseline,
    ) -> Result<Option<Self>> {
        let Quarantine { repository, host_refs, .. } = quarantine;
        let fetched = host_refs.get(&format!("refs/heads/{}", branch_of(sandbox)));
        let is_under = |older: &str, newer: &str| quarantine.is_ancestor(older, newer) == Ok(true);
        // After an apply of files alone, a return to its first commit is a move too.
        let has_returned = |start: &&String| {
            fetched.is_some_and(|it| !is_under(it, start))
                && host_refs.get("HEAD").is_some_and(|ours| is_under(start, ours))
        };
        let head = tips.head.as_ref().or_else(|| tips.start.as_ref().filter(has_returned));
        let Some((theirs, top)) = head.cloned().zip(repository.checkout.clone()) else {
            return Ok(None);
        };
        check_at_rest(repository, (&repository.host, "your"), goal)?;
        check_at_rest(repository, (&repository.sandbox, "the sandbox's"), goal)?;
        let target = repository.checked_out()?;
        if let Some(branch) = &tips.branch
            && *branch != target
            && let Some(hosts) = host_refs.get(branch)
            && !is_adopted(host_refs, branch, sandbox)
            && let Some(ours) = host_refs.get("HEAD")
            && !quarantine.is_ancestor(hosts, ours)?
        {
            let branch = branch.trim_start_matches("refs/heads/");
            let problem = format!("the sandbox is on your branch {branch}, and you are not");
            return Err(goal.refusal(&problem).with_hint("switch to it, or use `belljar fetch`"));
        }
        let (ours, sandbox, result) =
            (host_refs.get("HEAD").cloned(), sandbox.to_owned(), theirs.clone());
        let (conflicts, stages) = Default::default();
        let stashes = tips.refs.iter().filter(|(name, _)| name.starts_with("stash/"));
        let untracked = stashes.map(|(_, id)| format!("{id}^3"));
        let other_tips = tips.refs.values().chain(fetched).cloned().chain(untracked).collect();
        let start = tips.start.clone();
        let mut merge = Self {
            target,
            ours,
            theirs,
            result,
            start,
            other_tips,
            conflicts,
            stages,
            top,
            sandbox,
            goal,
        };
        match merge.ours.clone() {
            Some(ours) if quarantine.is_ancestor(&merge.theirs, &ours)? => merge.result = ours,
            Some(ours) => {
                merge.check_start(quarantine, tips, &ours)?;
                if !quarantine.is_ancestor(&ours, &merge.theirs)? {
                    merge.commit(quarantine, &ours)?;
                }
            }
            None => {}
        }
        if merge.moves() {
            merge.check_base(repository, baseline)?;
        }
        if merge.moves() && goal == Goal::Merge {
            merge.try_index(quarantine)?;
        }
        Ok(Some(merge))
    }

    /// What it does to the host's branch, if anything.
    pub fn branch(&self, repository: &Repository) -> Option<Branch> {
        let step = Move {
            host: repository.root.clone(),
            git_folder: repository.common.clone(),
            name: self.target.clone(),
            from: self.ours.clone(),
            to: Some(self.result.clone()),
        };
        self.moves().then(|| Branch { repository: repository.clone(), step })
    }

    fn moves(&self) -> bool {
        self.ours.as_ref() != Some(&self.result)
    }

    /// A merge would bring back the commits under the sandbox's that the host has dropped or left.
    fn check_start(&self, quarantine: &Quarantine, tips: &Tips, ours: &str) -> Result<()> {
        let Some(start) = &tips.start else { return Ok(()) };
        // It may be gone from both sides.
        let shared = quarantine.git().args(["merge-base", start, &self.theirs]).text_blocking();
        let Ok(shared) = shared else { return Ok(()) };
        if quarantine.is_ancestor(&shared, ours)? {
            return Ok(());
        }
        let (name, branch, shared) = (&self.sandbox, branch_of(&self.sandbox), short(&shared));
        let problem = format!("the sandbox's commits stand on {shared}, which your branch lacks");
        Err(self.goal.refusal(&problem).with_hint(format!(
            "take only its own with `belljar fetch {name}`, then `git cherry-pick {shared}..{branch}`"
        )))
    }

    /// A sandbox without a snapshot sees the host's branch move under its own index, so its next
    /// commit takes the host's back.
    fn check_base(&self, repository: &Repository, baseline: &Baseline) -> Result<()> {
        let has_changed = |path: PathBuf| {
            let path = repository.root.join(path);
            let folder = path.parent().and_then(|it| Dir::open(it, Intent::AsPermitted).ok());
            let found = folder.zip(path.file_name()).and_then(|(dir, name)| dir.find(name).ok()?);
            found.is_some_and(|node| baseline.has_changed(&node))
        };
        let Repository { own, common, .. } = repository;
        let files = [own.join("HEAD"), common.join(&self.target), common.join("packed-refs")];
        if repository.has_stable_base() || !files.into_iter().any(has_changed) {
            return Ok(());
        }
        let problem = "your branch has moved under a sandbox that has no snapshot, whose commits may undo yours";
        Err(self.by_hand(self.goal.refusal(problem)))
    }

    /// What the user has staged stays staged, so it must not be in the merge's way.
    fn try_index(&self, quarantine: &Quarantine) -> Result<()> {
        let empty = || quarantine.git().args(["mktree"]).text_blocking();
        let trees = [self.ours.clone().map_or_else(empty, Ok)?, self.result.clone()];
        let repository = &quarantine.repository;
        let compare = ["diff-index", "--cached", "--quiet", "--ignore-submodules=dirty", &trees[0]];
        if repository.git()?.args(compare).answer_blocking()?.0 {
            return Ok(());
        }
        let staged = repository.git()?.args(["ls-files", "-z", "--stage", "--full-name"]);
        let staged = staged.run_blocking()?;
        let copy = || quarantine.git_on_index(&quarantine.path("index"));
        copy().args(["update-index", "-z", "--index-info"]).input_bytes(staged).run_blocking()?;
        let tried = copy().args(["read-tree", "-min"]).args(&trees).run_blocking();
        tried.map(drop).map_err(|error| {
            let problem = format!("what you have staged is in the way: {}", error.message());
            self.goal.refusal(&problem).with_hint("commit it or unstage it")
        })
    }

    fn commit(&mut self, quarantine: &Quarantine, ours: &str) -> Result<()> {
        let merged = trees::merge(quarantine, ours, &self.theirs);
        let (is_clean, listed) = merged.map_err(|error| {
            self.by_hand(
                self.goal.refusal(&format!("Git cannot merge the commits: {}", error.message())),
            )
        })?;
        let mut rows = listed.split(|byte| *byte == 0);
        let tree = &*String::from_utf8_lossy(rows.next().unwrap_or_default());
        if !is_clean {
            let mut paths: Vec<_> = rows.clone().filter_map(trees::path_in).collect();
            paths.dedup();
            self.stages = trees::stages_for_sandbox(&paths, rows, tree.len());
            self.conflicts = paths.iter().map(|it| self.top.join(OsStr::from_bytes(it))).collect();
            self.result = tree.to_owned();
            if self.goal == (Goal::Sync { writes_markers: true }) && !self.conflicts.is_empty() {
                return Ok(());
            }
            let refusal = self.goal.refusal("your commits and the sandbox's conflict in");
            let paths = self.conflicts.iter().map(|path| path.display().to_string());
            let (name, branch) = (&self.sandbox, branch_of(&self.sandbox));
            let hint = format!(
                "have the agent resolve them after `belljar sync {name} --markers`, or run \
                 `belljar fetch {name}`, then `git merge {branch}`"
            );
            return Err(conflict(refusal.message(), paths)
                .err()
                .unwrap_or(refusal)
                .with_hint(hint));
        }
        let mut git = quarantine.git();
        for (key, fallback) in [("name", "Belljar"), ("email", "belljar@localhost")] {
            let value = quarantine.repository.setting(&format!("user.{key}"))?;
            git = git.args(["-c", &format!("user.{key}={}", value.as_deref().unwrap_or(fallback))]);
        }
        let message = format!("Merge branch '{}'", branch_of(&self.sandbox));
        let git = git.args(["commit-tree", "-p", ours, "-p", &self.theirs, "-m", &message, tree]);
        git.text_blocking().map(|commit| self.result = commit)
    }

    fn by_hand(&self, error: Error) -> Error {
        let (name, branch) = (&self.sandbox, branch_of(&self.sandbox));
        error.with_hint(format!("run `belljar fetch {name}`, then `git merge {branch}`"))
    }
}

/// Whether the host has a branch only because an earlier apply gave it the sandbox's.
fn is_adopted(host_refs: &BTreeMap<String, String>, branch: &str, sandbox: &str) -> bool {
    let fetched = branch.replacen("refs", &format!("refs/{}", branch_of(sandbox)), 1);
    host_refs.get(&fetched) == host_refs.get(branch)
}

pub(super) fn check_at_rest(
    repository: &Repository,
    (view, side): (&View, &str),
    goal: Goal,
) -> Result<()> {
    for path in UNFINISHED.map(|name| repository.own.join(name)) {
        if view.text(&path).map_err(|cause| Error::io("read", &path, cause))?.is_some() {
            let problem = format!("{side} Git is in the middle of a merge or a rebase");
            return Err(goal.refusal(&problem).with_hint("finish it or abort it"));
        }
    }
    Ok(())
}
