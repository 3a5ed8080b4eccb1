//! Creating, starting, changing, stopping and removing a sandbox.

use std::path::Path;

use belljar_wire::{Call, Error, ErrorCode, Result};

use super::{Backing, Sandbox};
use crate::keeper::{self, Keeper, KeeperCall, locked};
use crate::provider::{limits, remote};
use crate::store::{Folder, Lock, Record};
use crate::{Belljar, SandboxSpec};

impl Sandbox {
    /// Starts it, unless it is running. Callers at the same time share one start.
    pub async fn start(&self) -> Result<()> {
        self.start_under(self.lock().await?.as_ref()).await
    }

    /// Ends every process, with SIGTERM and then SIGKILL. Its files and logs stay.
    pub async fn stop(&self) -> Result<()> {
        self.stop_under(self.lock().await?.as_ref()).await
    }

    /// Changes the options that `changes` sets; lists and variables are added to. Labels, allowed
    /// hosts and secrets change at once, and the rest at the next start.
    pub async fn update(&self, changes: SandboxSpec) -> Result<()> {
        let lock = self.lock().await?;
        let mut record = Record::clone(&*self.reload()?);
        let changes = changes.resolve(&record.caller)?;
        let spec = record.spec.overlaid_with(&changes)?;
        if spec.provider != record.spec.provider {
            return Err(Error::invalid("a sandbox's provider cannot be changed")
                .with_hint("create another sandbox"));
        }
        self.belljar().guard.check(&spec)?;
        record.spec.check_remote_update(&spec)?;
        spec.check(&record.caller)?;
        record.volumes = self.volumes_for(&spec, lock.as_ref()).await?;
        self.supply_new_secrets(&changes).await?;
        record.spec = spec;
        self.save(record)?;
        self.call_keeper::<()>(&KeeperCall::Reload, None).await.map(drop)
    }

    /// Stops it and deletes its private files and logs. A host workspace is left as it is.
    /// If it holds changes back, the answer is [`Conflict`](crate::ErrorCode::Conflict).
    /// A session with work that is neither pushed nor saved is refused.
    pub async fn remove(&self) -> Result<()> {
        let _reserved = Box::pin(crate::session::refuse_loss(self)).await?;
        match &self.shared.backing {
            Backing::Folder { folder, .. } => {
                let lock = folder.lock().await?;
                let (known, found) = (self.record(), folder.load()?);
                // It has gone already, and another has its name.
                if known.is_temporary && known.created_at_ms != found.created_at_ms {
                    return Ok(());
                }
                self.stop_if_unchanged(Some(&lock)).await?;
                destroy(self.belljar(), folder, &lock).await?;
                self.record().volumes.release(&self.belljar().store).await
            }
            Backing::Memory(keeper) => {
                let Some(guest) = keeper.guest() else { return Ok(()) };
                crate::network::settle(keeper).await;
                let is_empty = guest.call::<()>(&Call::Shutdown).await.is_ok();
                guest.kill();
                // With no program left, only cgroups would show that the kernel is still tidying up.
                if !is_empty || limits(&self.record().spec) != Default::default() {
                    guest.ended().await;
                }
                Ok(())
            }
        }
    }

    /// Starts it if it has the `wanted` options, and its workspace is private or holds `project`.
    pub(crate) async fn start_as(
        &self,
        wanted: &SandboxSpec,
        project: Option<&Path>,
    ) -> Result<()> {
        let (name, lock) = (self.name(), self.lock().await?);
        let record = self.reload()?;
        if let Some(option) = record.spec.first_difference(wanted)? {
            let message = format!("the sandbox {name} exists, and its {option} is different");
            let hint = format!("leave the option out, or change it with `belljar update {name}`");
            return Err(Error::new(ErrorCode::Conflict, message).with_hint(hint));
        }
        if let Some((own, here)) = record.spec.workspace.as_ref().zip(project)
            && !here.starts_with(own)
        {
            let (own, here) = (own.display(), here.display());
            let message = format!("the sandbox {name} works in {own}, and you are in {here}");
            let hint = format!("choose another name, or add --workspace {own} to work there");
            return Err(Error::new(ErrorCode::Conflict, message).with_hint(hint));
        }
        crate::project::check_still_narrow(name, &record.spec)?;
        self.start_under(lock.as_ref()).await
    }

    pub(crate) async fn create(belljar: &Belljar, name: &str, mut record: Record) -> Result<Self> {
        belljar.guard.check(&record.spec)?;
        let fallback = belljar.fallback_limits.fill(&mut record.spec);
        belljar.binary(&record.spec)?;
        record.volumes.check_apart_from(belljar.store.root())?;
        let (folder, lock) = belljar.store.create(name, &record).await?;
        let started = async {
            let sandbox = Self::open(belljar, name)?;
            sandbox.fetch_image().await?;
            if record.is_temporary
                && let Backing::Folder { ownership, .. } = &sandbox.shared.backing
            {
                let owned = sandbox.call_keeper::<()>(&KeeperCall::Own, Some(&lock)).await?;
                *locked(ownership) = owned.map(|((), connection)| connection.into());
            }
            sandbox.start_first(fallback, &lock).await.map(|()| sandbox)
        };
        let started = started.await;
        if started.is_err() {
            // The first error is the one that says what is wrong.
            let _ = destroy(belljar, &folder, &lock).await;
        }
        started
    }

    pub(crate) async fn create_in_memory(
        belljar: &Belljar,
        name: &str,
        record: Record,
    ) -> Result<Self> {
        belljar.guard.check(&record.spec)?;
        let binary = belljar.binary(&record.spec)?;
        let keeper = Keeper::new(name, belljar.store.clone(), None, binary, record);
        let sandbox = Self::new(belljar, name, Backing::Memory(keeper));
        sandbox.start_under(None).await.map(|()| sandbox)
    }

    /// The lock for starting, stopping and changing it. A sandbox in memory needs none.
    pub(crate) async fn lock(&self) -> Result<Option<Lock>> {
        let Some(folder) = self.folder() else { return Ok(None) };
        loop {
            let lock = folder.lock().await?;
            if !self.is_kept_out() {
                return Ok(Some(lock));
            }
            drop(lock);
            self.wait_to_be_let_in().await?;
        }
    }

    pub(crate) async fn start_under(&self, lock: Option<&Lock>) -> Result<()> {
        self.reload()?;
        let was_running = self.is_kept()?;
        let _supplied = if was_running { None } else { self.supply_secrets(lock).await? };
        if !was_running {
            self.renew_baseline().await;
            self.announce_copies()?;
        }
        match &self.shared.backing {
            Backing::Memory(keeper) => drop(keeper.start(None).await?),
            Backing::Folder { .. } => drop(self.call_keeper::<()>(&KeeperCall::Start, lock).await?),
        }
        if was_running && !self.awaits_copies() {
            return Ok(());
        }
        let copied = self.make_copies().await;
        if copied.is_err() {
            self.stop_under(lock).await?;
        }
        copied
    }

    pub(crate) async fn stop_under(&self, _lock: Option<&Lock>) -> Result<()> {
        self.call_keeper::<()>(&KeeperCall::Stop, None).await?;
        self.stop_unkept().await?;
        match self.folder() {
            // A sandbox whose keeper was killed may still be on its way out.
            Some(folder)
                if !self.record().spec.is_remote()
                    || Lock::try_shared(&folder.keeper_lock())?.is_some() =>
            {
                Lock::shared(&folder.running_lock()).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// A remote guest that has lost its link counts, until it is found to have ended.
    pub(crate) fn is_running(&self) -> Result<bool> {
        let folder = self.folder().filter(|_| self.record().spec.is_remote());
        Ok(self.is_kept()? || folder.is_some_and(remote::was_running))
    }

    /// Whether a keeper has its guest.
    fn is_kept(&self) -> Result<bool> {
        match &self.shared.backing {
            Backing::Memory(keeper) => Ok(keeper.guest().is_some()),
            Backing::Folder { folder, .. } => folder.is_running(),
        }
    }

    /// A handle that never starts the sandbox, for work that is done under its lock.
    pub(crate) fn without_starting(&self) -> Self {
        Self { may_start: false, ..self.clone() }
    }
}

/// Ends a sandbox's processes and its keeper, then deletes its folder.
pub(crate) async fn destroy(belljar: &Belljar, folder: &Folder, _lock: &Lock) -> Result<()> {
    let _no_keeper = keeper::dismiss(folder).await?;
    let _no_guest = Lock::shared(&folder.running_lock()).await?;
    let elsewhere = remote::remove(&belljar.store, folder, |spec| belljar.binary(spec)).await;
    belljar.store.discard(folder.path()).await?;
    crate::serving::forget_unused_secrets(&belljar.store).await.and(elsewhere)
}
