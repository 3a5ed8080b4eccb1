//! Makes sandboxes, and removes them by name.

use std::ffi::OsString;
use std::path::Path;

use belljar_base::{locked, name};
use belljar_spec::{Caller, Provider, SandboxSpec};
use belljar_storage::events::StartCause;
use belljar_storage::{Lock, Record};
use belljar_wire::{Capability, Error, ErrorCode, Result};
use futures_util::future::BoxFuture;

use super::{Backing, Sandbox, destroy, host_folders, image};
use crate::keeper::{Duties, Keeper, MakeResident};
use crate::{FallbackLimits, Hooks, Host, KeeperCall};

/// What `get_or_create` did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It made the sandbox.
    Created,
    /// It found the sandbox.
    Existing,
}

impl Sandbox {
    pub async fn create(host: &Host, name: &str, mut record: Record) -> Result<Self> {
        host.store.folder(name)?;
        host.admit(&record.spec)?;
        let furnished = image::furnish(host, &mut record).await?;
        host_folders::prepare(&mut record.spec, &record.caller)?;
        let fallback = host.fallback_limits.fill(&mut record.spec);
        host.binary(&record.spec)?;
        record.volumes.check_apart_from(host.store.root())?;
        let image = image::attach(host, &mut record).await?;
        let (folder, lock) = host.store.create(name, &record).await?;
        drop(image);
        let started = async {
            let sandbox = Self::open(host, name)?;
            if let Some(remote) = sandbox.remote()? {
                remote.fetch_image().await?;
            }
            if record.is_temporary {
                sandbox.own(&lock).await?;
            }
            sandbox.start_first(fallback, &lock).await?;
            if let Some(furnished) = furnished {
                (furnished.set_up)(name.to_owned()).await?;
            }
            Ok(sandbox)
        };
        let started = started.await;
        if started.is_err() {
            // The first error is the one that says what is wrong.
            let _ = destroy(host, &folder, &lock).await;
        }
        started
    }

    /// Has the keeper end it when this handle and its clones have gone.
    pub(super) async fn own(&self, lock: &Lock) -> Result<()> {
        if let Backing::Folder { ownership, .. } = &self.shared.backing {
            let owned = self.call_keeper::<()>(&KeeperCall::Own, Some(lock)).await?;
            *locked(ownership) = owned.map(|((), connection)| connection.into());
        }
        Ok(())
    }

    /// Its first start, which drops each of the `taken` limits that the host refuses.
    async fn start_first(&self, mut taken: FallbackLimits, lock: &Lock) -> Result<()> {
        loop {
            let error = match self.start_because(StartCause::Created, Some(lock)).await {
                Err(error) if error.code() == ErrorCode::CapabilityUnavailable => error,
                started => return started,
            };
            let mut record = Record::clone(&self.record());
            match error.capability() {
                Some(Capability::Memory) if taken.memory.take().is_some() => {
                    record.spec.memory = None;
                }
                Some(Capability::Pids) if taken.pids.take().is_some() => record.spec.pids = None,
                _ => return Err(error),
            }
            self.save(record)?;
        }
    }

    async fn create_in_memory(host: &Host, name: &str, mut record: Record) -> Result<Self> {
        host.admit(&record.spec)?;
        host_folders::prepare(&mut record.spec, &record.caller)?;
        let image = image::attach(host, &mut record).await?;
        let named_binary = Some(host.binary(&record.spec)?);
        let keeper =
            Keeper::new(name, Host { named_binary, ..host.clone() }, None, record, start_by_name);
        let sandbox = Self::new(host, name, Backing::Memory(keeper));
        if let Some(image) = image {
            let _ = sandbox.shared.image.set(image);
        }
        sandbox.start_because(StartCause::Created, None).await.map(|()| sandbox)
    }

    pub async fn temporary(host: &Host, spec: SandboxSpec) -> Result<Self> {
        Self::create(host, &name::random("tmp")?, new_record(host, spec, true)?).await
    }

    pub async fn in_memory(host: &Host, spec: SandboxSpec) -> Result<Self> {
        Self::in_memory_if_possible(host, new_record(host, spec, true)?).await
    }

    pub(super) async fn in_memory_if_possible(host: &Host, record: Record) -> Result<Self> {
        let name = name::random("tmp")?;
        // Another terminal can answer only a sandbox that has a folder.
        let needs_folder = !record.volumes.is_empty()
            || record.spec.asks()
            || record.spec.devcontainer.is_some()
            || !belljar_provider::fits_in_memory(&record.spec);
        if record.spec.chosen_provider() == Provider::Native && !needs_folder {
            Self::create_in_memory(host, &name, record).await
        } else {
            Self::create(host, &name, record).await
        }
    }

    pub async fn get_or_create(
        host: &Host,
        name: &str,
        spec: SandboxSpec,
    ) -> Result<(Self, Origin)> {
        let caller = Caller::current();
        // Once, because a file that the options name may be a pipe.
        let wanted = spec.resolve(&caller)?;
        // Where a client starts its servers in `/` or the home folder, no project is meant.
        let project = std::env::current_dir()
            .ok()
            .filter(|here| wanted.workspace.is_none() && !caller.home.starts_with(here));
        Self::find_or_make(host, name, wanted, project.as_deref()).await
    }

    /// Starts it if it has the `wanted` options, and its workspace is private or holds `project`.
    pub async fn start_as(&self, wanted: &SandboxSpec, project: Option<&Path>) -> Result<()> {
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
        check_still_narrow(name, &record.spec)?;
        self.start_because(StartCause::Requested, lock.as_ref()).await
    }

    /// `wanted` is resolved. The workspace of a sandbox that exists must hold `project`.
    pub async fn find_or_make(
        host: &Host,
        name: &str,
        wanted: SandboxSpec,
        project: Option<&Path>,
    ) -> Result<(Self, Origin)> {
        loop {
            let existing = match Self::open(host, name) {
                Err(error) if error.code() == ErrorCode::NotFound => {
                    match Self::create(host, name, new_record(host, wanted.clone(), false)?).await {
                        Err(error)
                            if error.code() == ErrorCode::AlreadyExists
                                && Self::open(host, name).is_ok() =>
                        {
                            continue;
                        }
                        created => return Ok((created?, Origin::Created)),
                    }
                }
                opened => opened?,
            };
            match existing.start_as(&wanted, project).await {
                // Its maker failed, or it was removed meanwhile.
                Err(_) if !host.store.folder(name)?.path().exists() => {}
                started => return started.map(|()| (existing, Origin::Existing)),
            }
        }
    }

    pub async fn force_remove(host: &Host, name: &str) -> Result<()> {
        let folder = host.store.folder(name)?;
        let lock = folder.lock().await?;
        let has_layers = folder.load().map_or(true, |record| record.volumes.has_layers());
        destroy(host, &folder, &lock).await?;
        if has_layers { belljar_storage::collect(&host.store).await } else { Ok(()) }
    }
}

pub fn new_record(host: &Host, spec: SandboxSpec, is_temporary: bool) -> Result<Record> {
    let caller = Caller::current();
    let spec = belljar_provider::remote::with_defaults(
        host.with_project(spec.resolve(&caller)?, &caller)?.with_defaults()?,
    )?;
    belljar_provider::check(&spec, &caller)?;
    let volumes = belljar_provider::overlays(&spec)?;
    Ok(Record { volumes, ..Record::new(spec, caller, is_temporary) })
}

/// As any caller would, so that it waits for whoever has the sandbox's lock.
fn start_by_name(host: Host, name: String) -> BoxFuture<'static, Result<()>> {
    Box::pin(async move { Sandbox::open(&host, &name)?.start_for(StartCause::Port).await })
}

/// Becomes a keeper, or its standby. Call it before any thread exists.
pub fn keep(arguments: &[OsString], hooks: Hooks, launch: fn() -> !, resident: MakeResident) -> ! {
    let duties = Duties { hooks, start: start_by_name, resident };
    crate::keeper::keep(arguments, duties, launch)
}

/// Refuses to go on with a sandbox that its project has been narrowed since.
fn check_still_narrow(name: &str, spec: &SandboxSpec) -> Result<()> {
    let Some(option) = spec.first_missing_from_project()? else { return Ok(()) };
    let message = format!("the sandbox {name} exists, without the {option} of its belljar.toml");
    let hint = format!("add it with `belljar update {name} {option}`, or remove the sandbox");
    Err(Error::new(ErrorCode::Conflict, message).with_hint(hint))
}
