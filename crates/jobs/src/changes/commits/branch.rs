//! Moves the host's checked-out branch and its index, through Git.

use std::path::Path;

use belljar_storage::history::Move;
use belljar_wire::{Error, ErrorCode, Result};

use super::GitRef;
use super::repository::Repository;

pub(in crate::changes) struct Branch {
    pub(super) repository: Repository,
    pub step: Move,
}

impl Branch {
    /// Nothing, if it has been moved already. It is a conflict if it cannot be.
    pub fn check(step: Move, workspace: &Path) -> Result<Option<Self>> {
        let repository = Repository::at(&step.host, &step.git_folder, workspace);
        let branch = Self { repository, step };
        let name = branch.step.name.trim_start_matches("refs/heads/");
        let refusal = |problem: String| {
            Error::new(ErrorCode::Conflict, format!("nothing was put back, since {problem}"))
                .with_hint("--force puts back only the files, as changes for you to commit")
        };
        if branch.is_at(branch.step.to.as_deref())? {
            return Ok(None);
        } else if !branch.is_at(branch.step.from.as_deref())? {
            return Err(refusal(format!("you have moved or left {name}")));
        }
        match branch.read_trees("-min") {
            Ok(()) => Ok(Some(branch)),
            Err(error) => Err(refusal(format!("Git cannot move the index: {}", error.message()))),
        }
    }

    /// Where it is to go, unless that is before its first commit.
    pub fn target(&self) -> Option<GitRef> {
        let (repository, name) = (self.repository.shown.clone(), self.step.name.clone());
        Some(GitRef { repository, name, id: self.step.to.clone()? })
    }

    /// The index goes first: if the branch then fails to move, another try finishes the work.
    pub fn shift(&self, reason: &str) -> Result<()> {
        let Move { from, to, .. } = &self.step;
        if !self.is_at(from.as_deref())? {
            return Err(Error::new(ErrorCode::Conflict, "your branch moved meanwhile"));
        }
        self.read_trees("-mi").map_err(in_the_way)?;
        let git = self.repository.git()?.args(["update-ref", "-m", reason]);
        let git = match to {
            Some(to) => git.args(["HEAD", to]),
            None => git.args(["-d", "HEAD"]),
        };
        git.args([from.as_deref().unwrap_or_default()]).run_blocking().map(drop).map_err(in_the_way)
    }

    fn is_at(&self, commit: Option<&str>) -> Result<bool> {
        let git = self.repository.git()?.args(["rev-parse", "--quiet", "--verify", "HEAD"]);
        Ok(git.answer_blocking()?.1.trim_ascii() == commit.unwrap_or_default().as_bytes()
            && self.repository.checked_out()? == self.step.name)
    }

    /// A branch without commits has the empty tree.
    fn read_trees(&self, flags: &str) -> Result<()> {
        let git = || self.repository.git();
        let empty = || git()?.args(["hash-object", "-t", "tree", "--stdin"]).text_blocking();
        let [from, to] =
            [&self.step.from, &self.step.to].map(|it| it.clone().map_or_else(empty, Ok));
        git()?.args(["read-tree", flags, &from?, &to?]).run_blocking().map(drop)
    }
}

/// It was tried just before, so another Git has taken a lock or changed something since.
fn in_the_way(error: Error) -> Error {
    error.context("cannot move your branch").with_code(ErrorCode::Conflict)
}
