use belljar_wire::{ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::checkout::script;
use super::record::SessionRecord;
use super::remote::{Access, Mirror, Tips};
use super::submodules::Submodules;
use super::{Session, failed};

/// What [`Session::sync`] did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Synced {
    /// Whether the session's branch moved.
    pub updated: bool,
    /// How many commits came in.
    pub commits: u64,
    /// The branch's tip. An empty repository has none.
    pub commit: Option<String>,
    /// The submodules that were left out, or as they are.
    pub warnings: Vec<String>,
}

impl Session {
    /// Updates the checkout's view of the remote, and changes neither its branch nor its files.
    pub async fn fetch(&self) -> Result<()> {
        let (record, _turn) = self.begin_work().await?;
        let fetched = Box::pin(self.fetch_tips(&self.access(&record)?, &record)).await;
        fetched.map(drop).map_err(failed(ErrorCode::PullFailed, "fetch"))
    }

    /// Merges what is new on the remote's copy of the branch or, until there is one, on what the
    /// branch started from. If that conflicts with a commit or an edit, nothing changes.
    /// Commits that [`push`](Self::push) would replace, as after an amend, are not merged back.
    pub async fn sync(&self) -> Result<Synced> {
        self.merge_remote(false).await
    }

    /// As [`sync`](Self::sync), and then merges what is new on the base.
    pub async fn sync_with_base(&self) -> Result<Synced> {
        self.merge_remote(true).await
    }

    async fn merge_remote(&self, with_base: bool) -> Result<Synced> {
        let (mut record, _turn) = self.begin_work().await?;
        let pull_failed = failed(ErrorCode::PullFailed, format!("sync {}", record.branch));
        Box::pin(self.merge(&mut record, with_base)).await.map_err(pull_failed)
    }

    async fn merge(&self, record: &mut SessionRecord, with_base: bool) -> Result<Synced> {
        let (checkout, access) = (self.checkout(), self.access(record)?);
        let (mirror, tips) = self.fetch_tips(&access, record).await?;
        let base = record.base.as_deref().or(tips.default_branch()).unwrap_or_default();
        let replaceable = self.replaceable(record, &tips).await?;
        // No push of the session's takes a commit out of another branch.
        let needs_base = with_base && tips.target_branch.as_ref() != Some(&record.branch);
        let sources = [
            (&tips.own, format!("origin/{}", record.branch), false),
            (
                &tips.pull_request,
                format!("pull request {}", record.pull_request.unwrap_or(0)),
                false,
            ),
            (&tips.base, format!("origin/{}", base.trim_start_matches("origin/")), needs_base),
        ];
        let is_wanted = |commit: &String| {
            Some(commit) == tips.upstream() || with_base && Some(commit) == tips.base.as_ref()
        };
        let (mut commits, mut warnings) = (0, Vec::new());
        for (commit, name, is_needed) in sources {
            let Some(commit) = commit.as_ref().filter(|commit| is_wanted(commit)) else { continue };
            let mut arguments = vec![record.branch.as_str(), commit, &name];
            arguments
                .extend((replaceable == Some(commit) && !is_needed).then_some("--replaceable"));
            let command = checkout.command(script!("merge"), &arguments);
            let count = checkout.run_alone(self.as_author(command, record)).await?;
            if count == b"replaced\n" {
                continue;
            }
            commits += u64::from(String::from_utf8_lossy(&count).trim().parse().unwrap_or(0u32));

            let allowed = &record.allowed_submodules;
            let submodules = Submodules { access: &access, allowed, overwrites: false };
            let report = submodules.update(&checkout, &mirror, commit).await?;
            warnings = report.warnings;
            if !report.mirrors.is_subset(&record.submodules.mirrors) {
                record.submodules.mirrors.extend(report.mirrors);
                record.save(&self.sandbox)?;
            }
        }
        let commit = checkout.head(&record.branch).await?.commit;
        Ok(Synced { updated: commits > 0, commits, commit, warnings })
    }

    /// The tip of the remote's copy of the branch, if a push may replace it.
    async fn replaceable<'a>(
        &self,
        record: &SessionRecord,
        tips: &'a Tips,
    ) -> Result<Option<&'a String>> {
        let Some(tip) = &tips.own else { return Ok(None) };
        let keeps_others = match record.pushed_over(tip) {
            Some(over) => {
                self.checkout().text(script!("holds"), &[&record.branch, over]).await? == "yes\n"
            }
            None => false,
        };
        Ok(self.may_replace(record, tip, keeps_others).await?.then_some(tip))
    }

    async fn fetch_tips(&self, access: &Access, record: &SessionRecord) -> Result<(Mirror, Tips)> {
        let checkout = self.checkout();
        let mirror = Mirror::for_sandbox(&self.sandbox, &access.repository).await?;
        let tips = Tips::fetch(&mirror, access, record).await?;
        let known = checkout.remote_refs().await?;
        checkout.deliver_tips(&mirror, &tips, &record.branch, &known).await?;
        Ok((mirror, tips))
    }
}
