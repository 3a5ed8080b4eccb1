use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::checkout::script;
use super::record::{Pushes, SessionRecord};
use super::refs::{self, Refs};
use super::remote::{Access, Mirror, Quarantine};
use super::{Session, failed};

/// What [`Session::push`] did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Pushed {
    /// Whether the remote's branch changed.
    pub pushed: bool,
    /// The session's branch.
    pub branch: String,
    /// Its tip, here and on the remote.
    pub commit: String,
}

impl Session {
    /// Pushes the session's branch, and nothing else, from the host. After an amend or a rebase it
    /// replaces the remote's commits, with a lease, if it pushed them itself or, on a `belljar/`
    /// branch, if it has had them.
    pub async fn push(&self) -> Result<Pushed> {
        let (record, _turn) = self.begin_work().await?;
        self.push_branch(&record).await
    }

    pub(super) async fn push_branch(&self, record: &SessionRecord) -> Result<Pushed> {
        let pushed = Box::pin(self.send(record)).await;
        pushed.map_err(failed(ErrorCode::PushFailed, format!("push {}", record.branch)))
    }

    async fn send(&self, record: &SessionRecord) -> Result<Pushed> {
        let (checkout, access, branch) = (self.checkout(), self.access(record)?, &record.branch);
        let commit = checkout.head(branch).await?.commit.ok_or_else(|| {
            Error::new(ErrorCode::PushFailed, "it has no commits")
                .with_hint("make one with `belljar session commit`")
        })?;
        let mirror = Mirror::for_sandbox(&self.sandbox, &access.repository).await?;
        if !mirror.exists() {
            mirror.refresh(&access, &[]).await?;
        }
        let common = mirror.among(checkout.remote_refs().await?.values()).await?;

        let quarantine = Quarantine::new(&self.sandbox.host().store).await?;
        let revisions = refs::revisions([&commit], &common);
        checkout.export(&revisions, "", &quarantine.incoming(), record.transfer_limit()).await?;
        let admitted = quarantine.admit_pack(&mirror, &commit).await;
        admitted.map_err(|error| error.context("the sandbox's objects failed Git's checks"))?;

        let limit = record.transfer_limit();
        super::lfs::push(&checkout, &mirror, &access, &quarantine, &commit, limit).await?;

        let push = Push { access: &access, mirror: &mirror, quarantine: &quarantine, branch };
        let report = match push.run(&commit, None).await {
            Err(error) if is_behind(&error) => match self.lease(record, &push, &commit).await? {
                Some(lease) => push.run(&commit, Some(&lease)).await,
                None => Err(error),
            },
            report => report,
        };
        let report = report.map_err(explain)?;
        let pushed = !report.lines().any(|line| line.starts_with("=\t"));
        if pushed {
            let over = match (push.former_tip(&report).await?, record.pushes.get(branch)) {
                (Some(former), Some(own)) if former == own.tip => own.over.clone(),
                (former, _) => former,
            };
            let mut record = record.clone();
            record.pushes.insert(branch.clone(), Pushes { tip: commit.clone(), over });
            record.save(&self.sandbox)?;
        }
        checkout.set_refs(&Refs::from([(refs::tracking(branch), commit.clone())])).await?;
        Ok(Pushed { pushed, branch: branch.clone(), commit })
    }

    /// The remote's tip, if `commit` may replace it.
    async fn lease(
        &self,
        record: &SessionRecord,
        push: &Push<'_>,
        commit: &str,
    ) -> Result<Option<String>> {
        let name = refs::branch(push.branch);
        let mut remote = push.mirror.refresh(push.access, std::slice::from_ref(&name)).await?;
        let Some(tip) = remote.refs.remove(&name) else { return Ok(None) };
        let keeps_others = match record.pushed_over(&tip) {
            Some(over) => push.contains(commit, over).await,
            None => false,
        };
        Ok(self.may_replace(record, &tip, keeps_others).await?.then_some(tip))
    }

    /// Whether a push may replace the remote's `tip`. With `keeps_others`, the branch has what the
    /// session [pushed over](SessionRecord::pushed_over). The sandbox could lie about what it has
    /// had, so its word counts only on a branch that is meant for sessions.
    pub(super) async fn may_replace(
        &self,
        record: &SessionRecord,
        tip: &str,
        keeps_others: bool,
    ) -> Result<bool> {
        let branch = &record.branch;
        Ok(match record.pushes.get(branch).filter(|own| own.tip == tip) {
            Some(own) if own.over.is_none() || keeps_others => true,
            _ if refs::is_sessions(branch) => {
                self.checkout().text(script!("once-held"), &[branch, tip]).await? == "yes\n"
            }
            _ => false,
        })
    }
}

struct Push<'a> {
    access: &'a Access,
    mirror: &'a Mirror,
    quarantine: &'a Quarantine,
    branch: &'a str,
}

impl Push<'_> {
    /// Returns Git's report. With a `lease` it forces, as long as that is the remote's tip.
    async fn run(&self, commit: &str, lease: Option<&str>) -> Result<String> {
        let name = refs::branch(self.branch);
        let lease = lease.map(|tip| format!("--force-with-lease={name}:{tip}"));
        let update = format!("{commit}:{name}");
        let mut arguments = vec!["push", "--porcelain", "--no-follow-tags"];
        arguments.extend(lease.as_deref());
        arguments.extend(["--", self.access.repository.as_str(), &update]);
        self.access.run(|| self.quarantine.git(self.mirror), &arguments).await
    }

    /// What the remote's branch had before a push. A new branch had nothing.
    async fn former_tip(&self, report: &str) -> Result<Option<String>> {
        let mut ranges =
            report.lines().filter_map(|line| line.split('\t').nth(2)?.split_once(".."));
        let Some((short, _)) = ranges.next() else { return Ok(None) };
        let git = self.quarantine.git(self.mirror);
        let ids = git.args(["rev-parse", &format!("--disambiguate={short}")]).text().await?;
        Ok(Some(ids.lines().next().unwrap_or(short).to_owned()))
    }

    async fn contains(&self, commit: &str, ancestor: &str) -> bool {
        let git = self.quarantine.git(self.mirror);
        git.args(["merge-base", "--is-ancestor", ancestor, commit]).run().await.is_ok()
    }
}

/// The remote's verdict in the report of a rejected push.
fn verdict(error: &Error) -> Option<&str> {
    let mut lines = error.output()?.lines();
    lines.find_map(|line| line.strip_prefix("!\t")?.split_once('\t')).map(|(_, verdict)| verdict)
}

fn is_behind(error: &Error) -> bool {
    let signs = ["fetch first", "non-fast-forward", "stale info"];
    verdict(error).is_some_and(|verdict| signs.iter().any(|sign| verdict.contains(sign)))
}

fn explain(error: Error) -> Error {
    let report = error.output().unwrap_or_default();
    let Some(verdict) = verdict(&error) else { return error };
    let explained = if is_behind(&error) {
        let message = "rejected: the remote branch has commits that the session lacks";
        Error::new(ErrorCode::PushFailed, format!("{message} (non-fast-forward)"))
            .with_hint("run `belljar session sync`, then push again")
    } else {
        let remarks = report.lines().filter_map(|line| line.strip_prefix("remote:")).map(str::trim);
        let remarks = remarks.filter(|remark| !remark.is_empty()).take(3);
        let parts: Vec<_> = [verdict].into_iter().chain(remarks).collect();
        Error::new(
            ErrorCode::PushFailed,
            parts.join("; ").replacen("[remote rejected]", "rejected", 1),
        )
    };
    explained.with_command("git", error.exit_code(), report)
}
