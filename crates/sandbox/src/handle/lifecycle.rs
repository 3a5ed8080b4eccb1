//! Creating, starting, changing, stopping and removing a sandbox.

use std::path::Path;

use belljar_provider::remote;
use belljar_spec::{Caller, SandboxSpec};
use belljar_storage::events::{EventLog, StartCause, What};
use belljar_storage::{Folder, Lock, Record, release};
use belljar_wire::activity::StopCause;
use belljar_wire::{Call, Error, Result};

use super::{Backing, Sandbox, host_folders};
use crate::Host;
use crate::keeper::{self, KeeperCall};

impl Sandbox {
    /// Starts it, unless it is running. Callers at the same time share one start.
    pub async fn start(&self) -> Result<()> {
        self.start_for(StartCause::Requested).await
    }

    pub(super) async fn start_for(&self, cause: StartCause) -> Result<()> {
        self.start_because(cause, self.lock().await?.as_ref()).await
    }

    /// Ends every process, with SIGTERM and then SIGKILL. Its files and logs stay.
    pub async fn stop(&self) -> Result<()> {
        let _lock = self.lock().await?;
        self.stop_because(StopCause::Requested, None).await
    }

    /// Changes the options that `changes` sets; lists and variables are added to. Labels, allowed
    /// hosts and secrets change at once, and the rest at the next start.
    pub async fn update(&self, changes: SandboxSpec) -> Result<()> {
        self.change(changes, None).await
    }

    /// As `update`, but it keeps only its files: it inherits from `caller`, and has just these options.
    pub async fn replace_options(&self, spec: SandboxSpec, caller: Caller) -> Result<()> {
        self.change(spec, Some(caller)).await
    }

    /// From its next start, it has no host folder at `inside`, if it had one.
    pub async fn unmount(&self, inside: &Path) -> Result<()> {
        let _lock = self.lock().await?;
        let mut record = Record::clone(&*self.reload()?);
        let mut spec = record.spec.clone();
        spec.read.retain(|mapping| mapping.inside != inside);
        spec.write.retain(|mapping| mapping.inside != inside);
        record.spec.check_remote_update(&spec)?;
        record.spec = spec;
        self.save(record)?;
        Ok(())
    }

    async fn change(&self, changes: SandboxSpec, afresh: Option<Caller>) -> Result<()> {
        let lock = self.lock().await?;
        let mut record = Record::clone(&*self.reload()?);
        let kept = if afresh.is_some() { SandboxSpec::new() } else { record.spec.clone() };
        record.caller = afresh.unwrap_or(record.caller);
        let changes = changes.resolve(&record.caller)?;
        let mut spec = kept.overlaid_with(&changes)?;
        if spec.provider != record.spec.provider {
            return Err(Error::invalid("a sandbox's provider cannot be changed")
                .with_hint("create another sandbox"));
        }
        self.host().admit(&spec)?;
        record.spec.check_remote_update(&spec)?;
        belljar_provider::check(&spec, &record.caller)?;
        host_folders::prepare(&mut spec, &record.caller)?;
        record.volumes = self.volumes_for(&spec, lock.as_ref()).await?;
        self.supply_new_secrets(&changes).await?;
        record.spec = spec;
        self.save(record)?;
        if !changes.allow_host.is_empty() {
            self.note(What::HostsAllowed { hosts: changes.allow_host });
        }
        self.call_keeper::<()>(&KeeperCall::Reload, None).await.map(drop)
    }

    /// Stops it and deletes its private files and logs. A host workspace is left as it is.
    /// If it holds changes back, the answer is a conflict.
    pub async fn remove(&self) -> Result<()> {
        match &self.shared.backing {
            Backing::Folder { folder, .. } => {
                let lock = folder.lock().await?;
                let (known, found) = (self.record(), folder.load()?);
                // It has gone already, and another has its name.
                if known.is_temporary && known.created_at_ms != found.created_at_ms {
                    return Ok(());
                }
                self.stop_if_unchanged(Some(&lock)).await?;
                destroy(self.host(), folder, &lock).await?;
                release(&self.host().store, &self.record().volumes).await
            }
            Backing::Memory(keeper) => {
                let Some(guest) = keeper.guest() else { return Ok(()) };
                keeper.gate.settle().await;
                let _ = guest.call::<()>(&Call::Shutdown).await;
                guest.kill();
                // Otherwise a caller that exits next would leave the launcher as an orphan.
                guest.ended().await;
                Ok(())
            }
        }
    }

    /// The lock for starting, stopping and changing it. A sandbox in memory needs none.
    pub async fn lock(&self) -> Result<Option<Lock>> {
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

    /// For a job that had to stop it.
    pub async fn start_under(&self, lock: Option<&Lock>) -> Result<()> {
        self.start_because(StartCause::Maintenance, lock).await
    }

    pub(super) async fn start_because(&self, cause: StartCause, lock: Option<&Lock>) -> Result<()> {
        self.reload()?;
        let was_running = self.is_kept()?;
        let _admitted = if was_running { None } else { self.admit_start(cause)? };
        let _supplied = if was_running { None } else { self.supply_secrets(lock).await? };
        if !was_running {
            let (host, name) = (self.host().clone(), self.name().to_owned());
            (host.hooks.before_start)(host, name, self.record()).await?;
            self.reload()?;
            self.announce_copies()?;
        }
        match &self.shared.backing {
            Backing::Memory(keeper) => drop(keeper.start(None).await?),
            Backing::Folder { folder, .. } => {
                let data = folder.data();
                tokio::select! {
                    started = self.start_in(folder, cause, lock) => started?,
                    never = remote::show_waits(&data) => match never {},
                }
            }
        }
        if was_running && !self.awaits_copies() {
            return Ok(());
        }
        let copied = self.make_copies().await;
        if let Err(error) = &copied {
            self.stop_because(StopCause::Failed, Some(error.to_string())).await?;
        }
        copied
    }

    async fn start_in(
        &self,
        folder: &Folder,
        cause: StartCause,
        lock: Option<&Lock>,
    ) -> Result<()> {
        let (log, was_running) = (EventLog::of(folder), self.is_running()?);
        if !was_running {
            // If its keeper died too, nobody has recorded that.
            log.stopped(StopCause::Died, self.cause_of_stop());
            // First, so that it comes before the events of the guest.
            log.started(cause);
        }
        match self.call_keeper::<()>(&KeeperCall::Start, lock).await {
            // It may have been stopping by itself.
            Ok(_) => log.started(cause),
            Err(error) if was_running => return Err(error),
            Err(error) => {
                log.stopped(StopCause::Failed, Some(error.to_string()));
                return Err(error);
            }
        }
        Ok(())
    }

    /// For a job that must have its files at rest.
    pub async fn stop_under(&self, _lock: Option<&Lock>) -> Result<()> {
        self.stop_because(StopCause::Maintenance, None).await
    }

    async fn stop_because(&self, cause: StopCause, detail: Option<String>) -> Result<()> {
        let cause = if self.is_running() == Ok(false) { StopCause::Died } else { cause };
        self.end_processes().await?;
        self.folder().into_iter().for_each(|it| EventLog::of(it).stopped(cause, detail.clone()));
        Ok(())
    }

    async fn end_processes(&self) -> Result<()> {
        self.call_keeper::<()>(&KeeperCall::Stop, None).await?;
        if let Some(remote) = self.remote()? {
            Box::pin(remote.stop()).await?;
        }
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
    pub fn is_running(&self) -> Result<bool> {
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
    pub fn without_starting(&self) -> Self {
        Self { may_start: false, ..self.clone() }
    }
}

/// Ends a sandbox's processes and its keeper, then deletes its folder.
pub async fn destroy(host: &Host, folder: &Folder, _lock: &Lock) -> Result<()> {
    let _no_keeper = keeper::dismiss(folder).await?;
    let _no_guest = Lock::shared(&folder.running_lock()).await?;
    let elsewhere = remote::remove(&host.store, folder, |spec| host.binary(spec)).await;
    let log = EventLog::of(folder);
    log.stopped(StopCause::Requested, None);
    log.append(&What::Removed, &Default::default());
    host.store.discard(folder.path()).await?;
    belljar_storage::forget_unused_secrets(&host.store).await.and(elsewhere)
}
