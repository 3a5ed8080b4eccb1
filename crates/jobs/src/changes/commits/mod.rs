//! Carries a sandbox's commits to the host as commits. Its repository is read only as files, into
//! a scratch repository, and the host's is changed only by Git.

mod branch;
mod carry;
mod departures;
mod fetch;
mod lfs;
mod merge;
mod quarantine;
mod reconcile;
mod repository;
mod tips;
mod tree;
mod trees;
mod view;

use std::fmt;
use std::path::{Path, PathBuf};

use belljar_base::{blocking, text::printable};
use belljar_storage::Baseline;
use belljar_storage::history::Move;
use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub(super) use self::branch::Branch;
use self::merge::{Merge, check_at_rest};
use self::quarantine::Quarantine;
use self::repository::Repository;
pub(super) use self::repository::git_state;
use self::tips::Tips;
pub(super) use self::tips::only_packed;
use super::difference::{Comparison, parents};
use super::scratch::Scratch;
use super::turn::Turn;
use super::{Changes, Diff, as_text};

/// A commit that the sandbox has, and the host's own branches and tags have not.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Commit {
    /// Its Git folder, from the top of the workspace. For a linked worktree it is absolute.
    #[serde(serialize_with = "as_text")]
    pub repository: PathBuf,
    /// Its full hash.
    pub id: String,
    /// The first line of its message.
    pub subject: String,
}

/// A ref on the host that holds a sandbox's commits.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct GitRef {
    /// Its Git folder, from the top of the workspace. For a linked worktree it is absolute.
    #[serde(serialize_with = "as_text")]
    pub repository: PathBuf,
    /// Such as `refs/heads/belljar/fix`.
    pub name: String,
    /// The full hash that it points to.
    pub id: String,
}

/// What is to happen in each repository. Making it changes nothing on the host.
pub(super) struct Import(Vec<Step>);

struct Step {
    repository: Repository,
    tips: Tips,
    incoming: Option<Incoming>,
    /// The host gets all that the sandbox's refs and index stand for.
    is_final: bool,
}

struct Incoming {
    quarantine: Quarantine,
    updates: Vec<fetch::Update>,
    merge: Option<Merge>,
}

/// How far an import goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    Fetch,
    /// The sandbox keeps its repository, so one whose refs cannot be read is passed over.
    Flatten,
    Merge,
    /// The merge is for the sandbox to have, and not the host.
    Sync {
        writes_markers: bool,
    },
}

impl Goal {
    fn refusal(self, problem: &str) -> Error {
        let done = if self == Self::Merge { "applied" } else { "synced" };
        Error::new(ErrorCode::Conflict, format!("nothing was {done}, since {problem}"))
    }
}

impl Changes {
    /// The commits that go with a diff, the newest first.
    pub async fn commits(&self, diff: &Diff) -> Result<Vec<Commit>> {
        let comparisons: Vec<_> = diff.comparisons().iter().collect();
        let repositories = Repository::find(&comparisons);
        if repositories.is_empty() || !self.sandbox.record().spec.is_overlay() {
            return Ok(Vec::new());
        }
        let scratch = Scratch::new(&self.sandbox.host().store).await?;
        blocking(move || {
            let mut commits = Vec::new();
            for repository in repositories {
                let tips = Tips::read(&repository)?;
                if !tips.is_empty() {
                    commits
                        .extend(Quarantine::admit(&scratch.path, &repository, &tips)?.log(&tips)?);
                }
            }
            Ok(commits)
        })
        .await
    }

    /// Brings the sandbox's commits to the host's branch `belljar/NAME`, and its other branches,
    /// tags and stashes to `refs/belljar/NAME/`. The sandbox keeps running, and the host's working
    /// tree, index and own branches stay as they are.
    pub async fn fetch(&self) -> Result<Vec<GitRef>> {
        let lock = self.sandbox.lock().await?;
        let record = self.held_record()?;
        let turn = Turn::take(record.volumes.held().map(|(.., host)| host).collect()).await?;
        let (compared, name) = (self.compare().await?, self.sandbox.name().to_owned());
        let scratch = Scratch::new(&self.sandbox.host().store).await?;
        blocking(move || {
            let _held = (lock, turn);
            let comparisons: Vec<_> = compared.iter().map(|(_, it)| it).collect();
            Import::plan(&comparisons, &name, &scratch, Goal::Fetch, &record.volumes.baseline)?
                .fetch()
        })
        .await
    }
}

impl Import {
    pub fn plan(
        all: &[&Comparison],
        sandbox: &str,
        scratch: &Scratch,
        goal: Goal,
        baseline: &Baseline,
    ) -> Result<Self> {
        let mut steps = Vec::new();
        for repository in Repository::find(all) {
            if goal == Goal::Flatten && repository.has_changed_reftable {
                continue;
            }
            let tips = Tips::read(&repository)?;
            let is_final = goal == Goal::Merge && tips.has_repository;
            let is_sync = matches!(goal, Goal::Sync { .. });
            if is_sync {
                check_at_rest(&repository, (&repository.sandbox, "the sandbox's"), goal)?;
            }
            let mut incoming = None;
            if !tips.is_empty() {
                let quarantine = Quarantine::admit(&scratch.path, &repository, &tips)?;
                let updates = match is_sync {
                    true => Vec::new(),
                    false => fetch::plan(&quarantine, &tips, sandbox, is_final)?,
                };
                let merge = (is_final || is_sync)
                    .then(|| Merge::plan((&quarantine, &tips), sandbox, goal, baseline));
                incoming =
                    Some(Incoming { merge: merge.transpose()?.flatten(), quarantine, updates });
            }
            steps.push(Step { repository, tips, incoming, is_final });
        }
        Ok(Self(steps))
    }

    /// Makes `wanted`, which is part of the workspace's differences, lead to the merged files.
    pub fn reconcile(
        &self,
        wanted: &mut Comparison,
        whole: &Comparison,
        scratch: &Scratch,
    ) -> Result<()> {
        self.merges().try_for_each(|merge| reconcile::reconcile(merge, wanted, whole, scratch))
    }

    /// Makes `wanted` lead to the refs, index and objects that a synced sandbox has.
    pub fn carry_over(&self, wanted: &mut Comparison, scratch: &Scratch) -> Result<()> {
        let host = wanted.host.clone();
        let mut own = self.0.iter().filter(|step| step.repository.root == host);
        own.try_for_each(|step| carry::carry_over(step, wanted, scratch))
    }

    /// Its files may have conflict markers in them.
    pub fn check_no_open_merge(&self) -> Result<()> {
        let is_open = |Step { repository, .. }: &Step| {
            repository.held.text(&repository.own.join("MERGE_HEAD")).is_ok_and(|it| it.is_some())
        };
        if !self.0.iter().any(is_open) {
            return Ok(());
        }
        let refusal = Goal::Merge.refusal("the sandbox's Git is in the middle of a merge");
        Err(refusal
            .with_hint("finish it or abort it, or take the files as they are with --markers"))
    }

    /// The paths in which the commits conflict.
    pub fn conflicts(&self) -> impl Iterator<Item = PathBuf> {
        self.merges().flat_map(|(_, merge)| merge.conflicts.clone())
    }

    /// Sends the objects, and sets the refs that keep them.
    pub fn fetch(&self) -> Result<Vec<GitRef>> {
        self.0.iter().try_for_each(|step| lfs::fetch(&step.repository))?;
        let mut refs = Vec::new();
        for Incoming { quarantine, updates, merge } in self.incoming() {
            refs.extend(fetch::send(quarantine, updates, merge.as_ref().map(|it| &it.result))?);
        }
        Ok(refs)
    }

    /// Moves the host's branches, once their files are written.
    pub fn merge(&self, sandbox: &str) -> Result<()> {
        self.branches().try_for_each(|branch| branch.shift(&format!("belljar apply {sandbox}")))
    }

    pub fn moves(&self) -> Vec<Move> {
        self.branches().map(|branch| branch.step).collect()
    }

    /// The refs that [`fetch`](Self::fetch) and [`merge`](Self::merge) set.
    pub fn foreseen(&self) -> (Vec<GitRef>, Vec<GitRef>) {
        let mut fetched = Vec::new();
        for Incoming { quarantine, updates, .. } in self.incoming() {
            let named =
                |(name, id)| GitRef { repository: quarantine.repository.shown.clone(), name, id };
            fetched.extend(updates.iter().cloned().map(named));
        }
        (fetched, self.branches().filter_map(|branch| branch.target()).collect())
    }

    /// Marks as taken the refs, index and objects that the sandbox has no more need of.
    pub fn release(&self, comparison: &Comparison, taken: &mut [bool]) {
        let mut is_spare = vec![false; taken.len()];
        for Step { repository, .. } in self.0.iter().filter(|step| step.is_final) {
            repository.state_in(comparison).for_each(|index| is_spare[index] = true);
        }
        for (index, parent) in parents(&comparison.differences).into_iter().enumerate().rev() {
            taken[index] |= is_spare[index];
            if let Some(parent) = parent {
                is_spare[parent] &= taken[index];
            }
        }
    }

    fn branches(&self) -> impl Iterator<Item = Branch> {
        self.merges().filter_map(|(quarantine, merge)| merge.branch(&quarantine.repository))
    }

    fn incoming(&self) -> impl Iterator<Item = &Incoming> {
        self.0.iter().filter_map(|step| step.incoming.as_ref())
    }

    fn merges(&self) -> impl Iterator<Item = (&Quarantine, &Merge)> {
        self.incoming().filter_map(|it| Some((&it.quarantine, it.merge.as_ref()?)))
    }
}

/// For each difference of each comparison, whether the host's Git has all that it stands for.
pub(super) fn fetched(all: &[&Comparison]) -> Result<Vec<Vec<bool>>> {
    let mut marks: Vec<_> = all.iter().map(|it| vec![false; it.differences.len()]).collect();
    for repository in Repository::find(all) {
        let tips = Tips::read(&repository)?;
        if !fetch::is_done(&repository, &tips)? {
            continue;
        }
        for (comparison, marks) in all.iter().zip(&mut marks) {
            repository.state_in(comparison).for_each(|index| marks[index] = true);
        }
        if let Some((head, top)) = tips.head.as_ref().zip(repository.checkout.as_ref()) {
            let tree = tree::Tree::read(repository.git()?, Some(head), top)?;
            tree.mark_committed(&repository, all[0], top, &mut marks[0])?;
        }
    }
    Ok(marks)
}

fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}

fn place(repository: &Path) -> String {
    match repository.is_absolute() || repository == Path::new(".git") {
        true => String::new(),
        false => format!(" (in {})", repository.display()),
    }
}

fn write_line(formatter: &mut fmt::Formatter<'_>, id: &str, text: &str, at: &Path) -> fmt::Result {
    let line = printable(&format!("{} {text}{}", short(id), place(at)));
    formatter.write_str(&line.replace('\n', " "))
}

/// One line that is safe for a terminal.
impl fmt::Display for Commit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_line(formatter, &self.id, &self.subject, &self.repository)
    }
}

/// One line that is safe for a terminal, with a name that Git accepts.
impl fmt::Display for GitRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.strip_prefix("refs/heads/").unwrap_or(&self.name);
        write_line(formatter, &self.id, name, &self.repository)
    }
}
