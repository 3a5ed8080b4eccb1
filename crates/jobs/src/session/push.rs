use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::record::SessionRecord;
use super::refs::{self, Refs};
use super::remote::{Mirror, Quarantine};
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
    /// Pushes the session's branch, and nothing else, from the host. It never forces.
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

        let update = format!("{commit}:{}", refs::branch(branch));
        let arguments =
            ["push", "--porcelain", "--no-follow-tags", "--", access.repository.as_str(), &update];
        let report = access.run(|| quarantine.git(&mirror), &arguments).await.map_err(explain)?;
        checkout.set_refs(&Refs::from([(refs::tracking(branch), commit.clone())])).await?;
        let pushed = !report.lines().any(|line| line.starts_with("=\t"));
        Ok(Pushed { pushed, branch: branch.clone(), commit })
    }
}

/// Finds the remote's reason in the report of a rejected push.
fn explain(error: Error) -> Error {
    let report = error.output().unwrap_or_default();
    let rejection = report.lines().find_map(|line| line.strip_prefix("!\t")?.split_once('\t'));
    let Some((_, verdict)) = rejection else { return error };
    let explained = if verdict.contains("fetch first") || verdict.contains("non-fast-forward") {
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
