//! Joins a sandbox's checked-out commit to the host's. Git works out the result in quarantine, and
//! its files reach the host as any others do, with the same guards.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use belljar_storage::Kind;
use belljar_wire::{Error, ErrorCode, Result};

use super::GitRef;
use super::fetch::branch_of;
use super::quarantine::Quarantine;
use super::repository::Repository;
use super::tips::Tips;
use super::tree::{Blob, EXECUTABLE, Files, PLAIN, Tree};
use crate::changes::conflict::conflict;
use crate::changes::difference::{Comparison, Version};

/// Git has stopped halfway while one of these exists.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge/onto", "rebase-apply/next"];

pub(super) struct Merge {
    /// The host's branch, or `HEAD` if it is detached.
    target: String,
    /// The host's commit, if it has any.
    ours: Option<String>,
    theirs: String,
    result: String,
    top: PathBuf,
    sandbox: String,
}

impl Merge {
    pub fn plan(quarantine: &Quarantine, tips: &Tips, sandbox: &str) -> Result<Option<Self>> {
        let Quarantine { repository, host_refs, .. } = quarantine;
        let Some((theirs, top)) = tips.head.clone().zip(repository.checkout.clone()) else {
            return Ok(None);
        };
        check_at_rest(repository)?;
        let target = repository.checked_out()?;
        if let Some(branch) = &tips.branch
            && *branch != target
            && let Some(hosts) = host_refs.get(branch)
            && let Some(ours) = host_refs.get("HEAD")
            && !quarantine.is_ancestor(hosts, ours)?
        {
            let branch = branch.trim_start_matches("refs/heads/");
            let problem = format!("the sandbox is on your branch {branch}, and you are not");
            return Err(refusal(&problem).with_hint("switch to it, or use `belljar fetch`"));
        }
        let (ours, sandbox) = (host_refs.get("HEAD").cloned(), sandbox.to_owned());
        let mut merge = Self { target, ours, result: theirs.clone(), theirs, top, sandbox };
        match &merge.ours {
            Some(ours) if quarantine.is_ancestor(&merge.theirs, ours)? => {
                merge.result = ours.clone();
            }
            Some(ours) if !quarantine.is_ancestor(ours, &merge.theirs)? => {
                merge.result = merge.commit(quarantine, ours)?;
            }
            _ => {}
        }
        if merge.moves() {
            merge.try_index(quarantine)?;
        }
        Ok(Some(merge))
    }

    pub fn result(&self) -> &String {
        &self.result
    }

    /// Where both sides' files are as committed, Git's result takes the place of a conflict.
    pub fn reconcile(
        &self,
        quarantine: &Quarantine,
        workspace: &mut Comparison,
        taken: &[bool],
        since_ms: Option<u64>,
    ) -> Result<()> {
        let read = |commit| Tree::read(quarantine.git(), commit, &self.top).map(|tree| tree.0);
        let (ours, theirs) = (read(self.ours.as_ref())?, read(Some(&self.theirs))?);
        let (result, layer) = (read(Some(&self.result))?, quarantine.path("merged"));
        let unseen = since_ms.map(|since| self.unseen(quarantine, since, &ours, &result));
        let unseen = unseen.transpose()?.unwrap_or_default();
        let mut held = Files::open(&workspace.held)?;
        let mut host = Files::open(std::slice::from_ref(&workspace.host))?;
        for (it, _) in workspace.differences.iter_mut().zip(taken).filter(|(_, taken)| **taken) {
            let [ours, theirs, result] = [&ours, &theirs, &result].map(|tree| tree.get(&it.path));
            let is_blend = result != ours && result != theirs;
            if !(it.is_conflict || is_blend) || ours.or(theirs).is_none() {
                continue;
            }
            // The host has the result already if an apply was cut short.
            let is_committed = held.has(&it.path, theirs)?
                && (host.has(&it.path, ours)? || host.has(&it.path, result)?);
            it.is_conflict = match (result, &mut it.new) {
                _ if !is_committed || unseen.contains(&it.path) => true,
                _ if result == theirs => false,
                (Some(blob @ Blob { mode: PLAIN | EXECUTABLE, .. }), Some(new))
                    if new.kind == Kind::File =>
                {
                    stage(quarantine, blob, &layer.join(&it.path), new)?;
                    false
                }
                _ => true,
            };
        }
        let is_untouched = |path: &Path| {
            workspace.differences.binary_search_by(|it| (*it.path).cmp(path)).is_err()
        };
        let mut undone = Vec::new();
        for path in unseen.iter().filter(|path| is_untouched(path)) {
            if !host.has(path, result.get(path))? {
                undone.push(path.display().to_string());
            }
        }
        let problem = "nothing was applied, since the sandbox's commits undo yours in";
        let hint = "have the sandbox commit them with `git add -A`, or merge anyway with --force";
        conflict(problem, undone.into_iter()).map_err(|error| error.with_hint(hint))?;
        // Git may carry an edit to a path that the sandbox never wrote, such as the host's new name.
        let mut stranded = Vec::new();
        for (path, blob) in &result {
            if ![&ours, &theirs].iter().any(|tree| tree.get(path) == Some(blob))
                && is_untouched(path)
                && !host.has(path, Some(blob))?
            {
                stranded.push(path.display().to_string());
            }
        }
        let problem = "nothing was applied, since the merge changes files that the sandbox has not";
        conflict(problem, stranded.into_iter()).map_err(|error| self.by_hand(error))?;
        if layer.exists() {
            workspace.held.insert(0, layer);
        }
        Ok(())
    }

    /// The index goes first: if the branch then fails to move, another apply finishes the work.
    pub fn finish(&self, quarantine: &Quarantine) -> Result<Option<GitRef>> {
        let repository = &quarantine.repository;
        if !self.moves() {
            return Ok(None);
        }
        let (old, git) = (self.ours.as_deref().unwrap_or_default(), || repository.git());
        let now = git()?.args(["rev-parse", "--quiet", "--verify", "HEAD"]).answer_blocking()?.1;
        if now.trim_ascii() != old.as_bytes() || repository.checked_out()? != self.target {
            return Err(Error::new(ErrorCode::Conflict, "your branch moved during the apply"));
        }
        git()?.args(["read-tree", "-mi"]).args(self.trees(quarantine)?).run_blocking()?;
        let reason = format!("belljar apply {}", self.sandbox);
        git()?.args(["update-ref", "-m", &reason, "HEAD", &self.result, old]).run_blocking()?;
        let (name, id) = (self.target.clone(), self.result.clone());
        Ok(Some(GitRef { repository: repository.shown.clone(), name, id }))
    }

    /// Where the host's branch is to go, if it moves.
    pub fn update(&self) -> Option<super::fetch::Update> {
        self.moves().then(|| (self.target.clone(), self.result.clone()))
    }

    /// The paths that the host has committed meanwhile, and that Git would overwrite. A sandbox sees
    /// the host's branch move under its own index and files, so a commit on top proves nothing.
    fn unseen(
        &self,
        quarantine: &Quarantine,
        since_ms: u64,
        ours: &BTreeMap<PathBuf, Blob>,
        result: &BTreeMap<PathBuf, Blob>,
    ) -> Result<BTreeSet<PathBuf>> {
        let Some(commit) = &self.ours else { return Ok(BTreeSet::new()) };
        let read = |commit| Tree::read(quarantine.git(), commit, &self.top).map(|tree| tree.0);
        let base = quarantine.git().args(["merge-base", commit, &self.theirs]).text_blocking()?;
        // A reflog counts whole seconds. Without one, all of the host's files may be new.
        let then = format!("HEAD@{{{} +0000}}", (since_ms / 1000).saturating_sub(1));
        let git = quarantine.repository.git()?.args(["rev-parse", "--quiet", "--verify", &then]);
        let start = git.text_blocking().ok();
        let (base, start) = (read(Some(&base))?, read(start.as_ref())?);
        let is_unseen = |path: &&PathBuf| {
            let [start, base, ours, result] = [&start, &base, ours, result].map(|it| it.get(*path));
            start != ours && base == ours && result != ours
        };
        Ok(ours.keys().chain(result.keys()).filter(is_unseen).cloned().collect())
    }

    fn moves(&self) -> bool {
        self.ours.as_ref() != Some(&self.result)
    }

    /// From what, and to what, the index changes. A branch without commits has the empty tree.
    fn trees(&self, quarantine: &Quarantine) -> Result<[String; 2]> {
        let empty = || quarantine.git().args(["mktree"]).text_blocking();
        Ok([self.ours.clone().map_or_else(empty, Ok)?, self.result.clone()])
    }

    /// What the user has staged stays staged, so it must not be in the merge's way.
    fn try_index(&self, quarantine: &Quarantine) -> Result<()> {
        let (repository, trees) = (&quarantine.repository, self.trees(quarantine)?);
        let compare = ["diff-index", "--cached", "--quiet", "--ignore-submodules=dirty", &trees[0]];
        if repository.git()?.args(compare).answer_blocking()?.0 {
            return Ok(());
        }
        let staged = repository.git()?.args(["ls-files", "-z", "--stage", "--full-name"]);
        let staged = staged.run_blocking()?;
        let copy = || {
            let git = quarantine.git().env("GIT_INDEX_FILE", quarantine.path("index"));
            git.env("GIT_WORK_TREE", quarantine.path("refs"))
        };
        copy().args(["update-index", "-z", "--index-info"]).input_bytes(staged).run_blocking()?;
        let tried = copy().args(["read-tree", "-min"]).args(&trees).run_blocking();
        tried.map(drop).map_err(|error| {
            let problem = format!("what you have staged is in the way: {}", error.message());
            refusal(&problem).with_hint("commit it or unstage it")
        })
    }

    fn commit(&self, quarantine: &Quarantine, ours: &str) -> Result<String> {
        let git = quarantine.git().args(["merge-tree", "--write-tree", "-z", "--name-only"]);
        let merged = git.args(["--no-messages", ours, &self.theirs]).answer_blocking();
        let (is_clean, listed) = merged.map_err(|error| {
            self.by_hand(refusal(&format!("Git cannot merge the commits: {}", error.message())))
        })?;
        let listed = String::from_utf8_lossy(&listed);
        let mut rows = listed.split_terminator('\0');
        let tree = rows.next().unwrap_or_default();
        if !is_clean {
            let paths = rows.map(|path| self.top.join(path).display().to_string());
            let problem = "nothing was applied, since your commits and the sandbox's conflict in";
            let named = conflict(problem, paths).err();
            return Err(self.by_hand(named.unwrap_or_else(|| refusal("the commits conflict"))));
        }
        let mut git = quarantine.git();
        for (key, fallback) in [("name", "Belljar"), ("email", "belljar@localhost")] {
            let value = quarantine.repository.setting(&format!("user.{key}"))?;
            git = git.args(["-c", &format!("user.{key}={}", value.as_deref().unwrap_or(fallback))]);
        }
        let message = format!("Merge branch '{}'", branch_of(&self.sandbox));
        git.args(["commit-tree", "-p", ours, "-p", &self.theirs, "-m", &message, tree])
            .text_blocking()
    }

    fn by_hand(&self, error: Error) -> Error {
        let (name, branch) = (&self.sandbox, branch_of(&self.sandbox));
        error.with_hint(format!("run `belljar fetch {name}`, then `git merge {branch}`"))
    }
}

/// Writes a merged file to `path`, and makes `version` describe it.
fn stage(quarantine: &Quarantine, blob: &Blob, path: &Path, version: &mut Version) -> Result<()> {
    let failed = |cause| Error::io("write", path, cause);
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
    let git = quarantine.git().args(["cat-file", "blob", &blob.id]);
    git.output_file(File::create(path).map_err(failed)?).run_blocking()?;
    version.size = path.metadata().map_err(failed)?.len();
    if (blob.mode ^ version.mode) & 0o100 != 0 {
        let runs = if blob.mode == EXECUTABLE { (version.mode & 0o444) >> 2 } else { 0 };
        version.mode = version.mode & !0o111 | runs;
    }
    Ok(())
}

fn check_at_rest(repository: &Repository) -> Result<()> {
    for (view, side) in [(&repository.host, "your"), (&repository.sandbox, "the sandbox's")] {
        for path in UNFINISHED.map(|name| repository.own.join(name)) {
            if view.text(&path).map_err(|cause| Error::io("read", &path, cause))?.is_some() {
                let problem = format!("{side} Git is in the middle of a merge or a rebase");
                return Err(refusal(&problem).with_hint("finish it or abort it"));
            }
        }
    }
    Ok(())
}

fn refusal(problem: &str) -> Error {
    Error::new(ErrorCode::Conflict, format!("nothing was applied, since {problem}"))
}
