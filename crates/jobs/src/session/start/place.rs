//! Puts a checkout on the session's branch.

use belljar_sandbox::{Files, Sandbox};
use belljar_wire::{Error, ErrorCode, Result};

use super::Start;
use super::base::Warm;
use crate::session::checkout::{Checkout, script};
use crate::session::record::SessionRecord;
use crate::session::refs::Refs;
use crate::session::remote::{Access, Mirror, Repository, Tips};
use crate::session::submodules::Submodules;
use crate::session::{lfs, rescue};

const IDENTITY_FILE: &str = ".git/belljar-identity";

/// A mirror that is up to date for one session.
pub struct Source {
    pub mirror: Mirror,
    pub tips: Tips,
}

impl Source {
    pub async fn fetch(mirror: Mirror, access: &Access, record: &SessionRecord) -> Result<Self> {
        let tips = Tips::fetch(&mirror, access, record).await?;
        tips.check(record).map(|()| Self { mirror, tips })
    }

    async fn deliver(&self, checkout: &Checkout, branch: &str, known: &Refs) -> Result<()> {
        checkout.deliver_tips(&self.mirror, &self.tips, branch, known).await
    }
}

impl Start<'_> {
    /// For a sandbox in any state: empty, half checked out, or with a repository of its own.
    pub(super) async fn place(&mut self, sandbox: &Sandbox, source: &Source) -> Result<()> {
        // A first checkout overwrites files, so nobody may write any meanwhile.
        let sandbox =
            &if self.is_first_checkout() { sandbox.reserve().await? } else { sandbox.clone() };
        let (checkout, branch) = (Checkout::of(sandbox), self.record.branch.clone());
        let (upstream, clone_failed) = (source.tips.upstream(), self.clone_failed());
        if self.is_unfinished() {
            sandbox.stop().await?;
            checkout.text(script!("unlock"), &[]).await.map_err(&clone_failed)?;
        }
        let origin = checkout.prepare(&source.mirror).await;
        let origin = Repository::parse(&origin.map_err(&clone_failed)?).map(|origin| origin.id());
        if !self.record.is_checked_out && origin != Ok(self.access.repository.id()) {
            let message = format!("the sandbox {} holds another repository", sandbox.name());
            return Err(Error::new(ErrorCode::Conflict, message).with_hint("use another name"));
        }
        let known = checkout.remote_refs().await.map_err(&clone_failed)?;
        source.deliver(&checkout, &branch, &known).await.map_err(&clone_failed)?;
        if self.is_unfinished() {
            // Its files are from a start that was cut short, unless someone has been in the sandbox since.
            let mut bundles = Vec::new();
            rescue::save(sandbox, &self.record, &mut bundles).await?;
            self.started.warnings.extend(bundles.iter().map(|path| {
                format!("the files of an unfinished start were saved in {}", path.display())
            }));
        }
        self.switch(&checkout, upstream.map_or("", String::as_str)).await?;

        if let Some(commit) = upstream {
            let allowed = &self.record.allowed_submodules;
            let overwrites = self.is_first_checkout();
            let submodules = Submodules { access: &self.access, allowed, overwrites };
            let report = submodules.update(&checkout, &source.mirror, commit).await;
            self.record.submodules = report.map_err(&clone_failed)?;
        }
        self.started.commit = checkout.head(&branch).await?.commit;
        self.finish(sandbox).await
    }

    /// For a sandbox that has just been forked from a base.
    pub(super) async fn advance(
        &mut self,
        sandbox: &Sandbox,
        source: &Source,
        warm: Warm,
    ) -> Result<()> {
        let sandbox = &sandbox.reserve().await?;
        let (checkout, branch) = (Checkout::of(sandbox), self.record.branch.clone());
        source.deliver(&checkout, &branch, &warm.base.refs).await.map_err(self.clone_failed())?;
        match checkout.text(script!("advance"), &[&branch, &warm.base.commit, &warm.commit]).await {
            // Set-up changed a file that the session's commit changes too, so it must run again.
            Err(error) if error.code() == ErrorCode::Conflict => {
                self.switch(&checkout, &warm.commit).await?;
            }
            advanced => {
                advanced.map_err(self.clone_failed())?;
                self.record.last_setup = warm.has_same_inputs.then_some(warm.base.setup);
            }
        }
        self.record.submodules = warm.base.submodules;
        if warm.commit != warm.base.commit {
            let brought = lfs::bring(&checkout, &source.mirror, &self.access, &warm.commit).await;
            self.started.warnings.extend(brought.map_err(self.clone_failed())?);
        }
        (self.started.warm, self.started.commit) = (true, Some(warm.commit));
        self.finish(sandbox).await
    }

    /// For a session that was checked out before. It says whether the checkout is still there.
    pub(super) async fn return_to_branch(&mut self, sandbox: &Sandbox) -> Result<bool> {
        let (checkout, branch) = (Checkout::of(sandbox), &self.record.branch);
        let head = match checkout.head(branch).await {
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(false),
            head => head.map_err(self.clone_failed())?,
        };
        let obstacle = match (&head.checked_out, &head.commit) {
            (Some(current), _) if current == branch => None,
            (Some(_), None) => return Ok(false),
            // A rebase or a bisection may be under way, or commits may be on no branch.
            (None, _) => Some("HEAD is detached".to_owned()),
            (Some(_), Some(_)) => {
                let switched =
                    checkout.run_alone(checkout.command(script!("switch"), &[branch, ""])).await;
                switched.err().map(|error| error.to_string())
            }
        };
        let warning = obstacle.map(|why| format!("the checkout is not on {branch}: {why}"));
        self.started.warnings.extend(warning);
        self.started.commit = head.commit;
        Ok(true)
    }

    /// Gives the commits that programs make in the checkout the session's identity.
    pub(super) async fn identify(&self, sandbox: &Sandbox) -> Result<()> {
        let mut identity = sandbox.record().caller.git.clone();
        (identity.name, identity.email) = self.record.identity(sandbox);
        Files::of(sandbox)?.write(IDENTITY_FILE, identity.as_config()).await
    }

    async fn switch(&mut self, checkout: &Checkout, commit: &str) -> Result<()> {
        let (branch, name) = (self.record.branch.as_str(), checkout.sandbox().name());
        let mut switched =
            checkout.run_alone(checkout.command(script!("switch"), &[branch, commit])).await;
        if switched.is_ok() && self.is_first_checkout() {
            switched = checkout.run(checkout.command(script!("check-files"), &[])).await;
        }
        let is_blocked = switched.as_ref().is_err_and(|error| error.code() == ErrorCode::Conflict);
        if is_blocked && self.is_first_checkout() {
            switched = checkout
                .run(checkout.command(script!("switch"), &[branch, commit, "--force"]))
                .await;
        }
        match switched {
            Err(error) if error.code() == ErrorCode::Conflict && !self.is_first_checkout() => {
                let error = error.context(format_args!("cannot check out {branch} in {name}"));
                Err(error.with_hint("commit or move those files first"))
            }
            switched => switched.map(drop).map_err(self.clone_failed()),
        }
    }

    fn is_first_checkout(&self) -> bool {
        self.record.is_own_sandbox && !self.record.is_checked_out
    }

    fn is_unfinished(&self) -> bool {
        self.is_first_checkout() && !self.started.created
    }

    async fn finish(&mut self, sandbox: &Sandbox) -> Result<()> {
        self.identify(sandbox).await?;
        sandbox.flush_files().await?;
        self.record.is_checked_out = true;
        self.record.save(sandbox)
    }
}
