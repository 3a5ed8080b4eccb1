//! The commits on a remote that matter to one session.

use belljar_wire::{Error, ErrorCode, Result};

use super::mirror::Snapshot;
use super::{Access, Mirror};
use crate::session::record::SessionRecord;
use crate::session::refs::{self, Refs};

const SHORTEST_ID: usize = 7;

pub struct Tips {
    /// The session's own branch.
    pub own: Option<String>,
    pub pull_request: Option<String>,
    pub base: Option<String>,
    /// The branch that the work is meant for: the base, unless that is a tag or a commit.
    pub target_branch: Option<String>,
    snapshot: Snapshot,
}

impl Tips {
    pub async fn fetch(mirror: &Mirror, access: &Access, record: &SessionRecord) -> Result<Self> {
        let own = refs::branch(&record.branch);
        let pull_request = record.pull_request.map(|number| format!("refs/pull/{number}/head"));
        let spellings = record.base.as_deref().map(spellings).unwrap_or_default();
        let mut wanted = spellings.clone();
        wanted.extend(pull_request.iter().chain([&own]).cloned());
        let snapshot = mirror.refresh(access, &wanted).await?;

        let base_ref = match &record.base {
            Some(_) => spellings.into_iter().find(|name| snapshot.refs.contains_key(name)),
            None => snapshot.default_branch.as_deref().map(refs::branch),
        };
        let base_branch = base_ref.as_deref().and_then(|name| name.strip_prefix("refs/heads/"));
        let base = match (&base_ref, &record.base) {
            (Some(name), _) if base_branch.is_some() => snapshot.refs.get(name).cloned(),
            (Some(tag), _) => mirror.commit(tag).await?,
            (None, Some(id)) if could_be_id(id) => mirror.obtain(access, id).await?,
            (None, _) => None,
        };
        Ok(Self {
            own: snapshot.refs.get(&own).cloned(),
            pull_request: pull_request.and_then(|name| snapshot.refs.get(&name).cloned()),
            base,
            target_branch: base_branch.map(str::to_owned).or(snapshot.default_branch.clone()),
            snapshot,
        })
    }

    /// What the session's branch starts from and follows. An empty repository has nothing.
    pub fn upstream(&self) -> Option<&String> {
        self.own.as_ref().or(self.pull_request.as_ref()).or(self.base.as_ref())
    }

    /// Refuses to start from something else than what was asked for.
    pub fn check(&self, record: &SessionRecord) -> Result<()> {
        let missing =
            |what: String| Error::new(ErrorCode::CloneFailed, format!("it has no {what}"));
        let mut branches =
            self.snapshot.refs.keys().filter_map(|it| it.strip_prefix("refs/heads/"));
        match (record.pull_request, &record.base) {
            _ if self.own.is_some() => Ok(()),
            (Some(number), _) if self.pull_request.is_none() => {
                Err(missing(format!("pull request {number}")))
            }
            (_, Some(base)) if self.base.is_none() => {
                Err(missing(format!("branch, tag or commit {base}")))
            }
            _ if self.upstream().is_none() && branches.any(|name| !refs::is_sessions(name)) => {
                Err(missing("default branch".to_owned()).with_hint("name a branch with --base"))
            }
            _ => Ok(()),
        }
    }

    /// The branch on which a base that other sessions share can be built, and its commit.
    pub fn shared_branch(&self) -> Option<(&str, &String)> {
        let mut branches = self.target_branch.iter().chain(&self.snapshot.default_branch);
        let branch = branches.find(|branch| !refs::is_sessions(branch))?;
        Some((branch, self.snapshot.refs.get(&refs::branch(branch))?))
    }

    pub fn default_branch(&self) -> Option<&str> {
        self.snapshot.default_branch.as_deref()
    }

    /// Whether the remote has a tag that is not among these refs.
    pub fn has_tags_beyond(&self, known: &Refs) -> bool {
        self.snapshot.refs.keys().any(|name| refs::is_tag(name) && !known.contains_key(name))
    }

    /// Whether this ref of a checkout tracks a branch that the remote does not have.
    pub fn is_gone(&self, name: &str) -> bool {
        let branch = name.strip_prefix(&refs::tracking("")).filter(|branch| *branch != "HEAD");
        branch.is_some_and(|branch| !self.snapshot.listed.contains_key(&refs::branch(branch)))
    }

    /// All of them, under the names that they have in a checkout.
    pub fn for_checkout(&self, own_branch: &str) -> Refs {
        let branches = [Some(own_branch), self.target_branch.as_deref(), self.default_branch()];
        let tip = |name| (refs::tracking(name), self.snapshot.refs.get(&refs::branch(name)));
        let others = [(refs::BASE, &self.base), (refs::PULL_REQUEST, &self.pull_request)];
        let others = others.map(|(name, commit)| (name.to_owned(), commit.as_ref()));
        let all = branches.into_iter().flatten().map(tip).chain(others);
        all.filter_map(|(name, commit)| Some((name, commit?.clone()))).collect()
    }
}

/// The refs that `--base` may mean, the likeliest first.
fn spellings(base: &str) -> Vec<String> {
    let mut names = vec![refs::branch(base), format!("refs/tags/{base}")];
    names.extend(base.strip_prefix("origin/").map(refs::branch));
    if base.starts_with("refs/heads/") || refs::is_tag(base) {
        names.push(base.to_owned());
    }
    names
}

fn could_be_id(text: &str) -> bool {
    text.len() >= SHORTEST_ID && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
