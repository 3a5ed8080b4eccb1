//! Makes and finds sandboxes.

use std::env;
use std::path::{Path, PathBuf};

use belljar_wire::{Error, ErrorCode, Result};

use crate::keeper::locate_binary;
use crate::provider::Caller;
use crate::sandbox::FallbackLimits;
use crate::store::{Record, Store};
use crate::{Provider, Sandbox, SandboxInfo, SandboxSpec, name};

/// The sandboxes in one state folder.
#[derive(Clone, Debug)]
pub struct Belljar {
    pub(crate) store: Store,
    binary: Option<PathBuf>,
    pub(crate) guard: crate::serving::Guard,
    pub(crate) fallback_limits: FallbackLimits,
}

/// What [`Belljar::get_or_create`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It made the sandbox.
    Created,
    /// It found the sandbox.
    Existing,
}

impl Belljar {
    /// Uses the state folder `BELLJAR_HOME`, else `$XDG_STATE_HOME/belljar`, else
    /// `~/.local/state/belljar`.
    pub fn new() -> Result<Self> {
        let from = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let shared = || from("XDG_STATE_HOME").filter(|path| path.is_absolute());
        let home = || env::home_dir().map(|home| home.join(".local/state"));
        let root = from("BELLJAR_HOME").or_else(|| Some(shared().or_else(home)?.join("belljar")));
        Self::at(root.ok_or_else(|| {
            Error::invalid("there is no home folder to keep state in").with_hint("set BELLJAR_HOME")
        })?)
    }

    /// Uses this state folder. It is made when it is first needed.
    pub fn at(state: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            store: Store::new(state.as_ref())?,
            binary: None,
            guard: Default::default(),
            fallback_limits: FallbackLimits::default(),
        })
    }

    /// Names the `belljar` binary that starts sandboxes. By default it is `BELLJAR_BIN`, else the
    /// one beside this program, else the one on `PATH`.
    pub fn with_binary(self, binary: impl Into<PathBuf>) -> Self {
        Self { binary: Some(binary.into()), ..self }
    }

    /// Makes and starts a sandbox that lasts until it is removed. After an error nothing is left.
    pub async fn create(&self, name: &str, spec: SandboxSpec) -> Result<Sandbox> {
        self.store.folder(name)?;
        Sandbox::create(self, name, new_record(self, spec, false)?).await
    }

    /// Makes and starts a sandbox that is removed when its last handle is dropped, or when this
    /// program ends in any way. One that holds changes back is kept instead.
    pub async fn temporary(&self, spec: SandboxSpec) -> Result<Sandbox> {
        Sandbox::create(self, &name::random("tmp")?, new_record(self, spec, true)?).await
    }

    /// As [`temporary`](Self::temporary), but quicker where the provider can keep the private files
    /// in memory. Such a sandbox is not listed, and cannot start again once it has stopped.
    pub async fn in_memory(&self, spec: SandboxSpec) -> Result<Sandbox> {
        let (name, record) = (name::random("tmp")?, new_record(self, spec, true)?);
        if record.spec.chosen_provider() == Provider::Native && record.volumes.is_empty() {
            Sandbox::create_in_memory(self, &name, record).await
        } else {
            Sandbox::create(self, &name, record).await
        }
    }

    /// Finds a sandbox, without starting it.
    pub fn open(&self, name: &str) -> Result<Sandbox> {
        Sandbox::open(self, name)
    }

    /// Finds or makes a sandbox, and starts it. An option that differs from what the sandbox has is
    /// a [`Conflict`](ErrorCode::Conflict). So is a sandbox that works in another project than the
    /// current folder's, unless `spec` names its workspace.
    pub async fn get_or_create(&self, name: &str, spec: SandboxSpec) -> Result<(Sandbox, Origin)> {
        let caller = Caller::current();
        // Once, because a file that the options name may be a pipe.
        let wanted = spec.resolve(&caller)?;
        // Where a client starts its servers in `/` or the home folder, no project is meant.
        let project = env::current_dir()
            .ok()
            .filter(|here| wanted.workspace.is_none() && !caller.home.starts_with(here));
        self.find_or_make(name, wanted, project.as_deref()).await
    }

    /// `wanted` is resolved. The workspace of a sandbox that exists must hold `project`.
    pub(crate) async fn find_or_make(
        &self,
        name: &str,
        wanted: SandboxSpec,
        project: Option<&Path>,
    ) -> Result<(Sandbox, Origin)> {
        loop {
            let existing = match self.open(name) {
                Err(error) if error.code() == ErrorCode::NotFound => {
                    match self.create(name, wanted.clone()).await {
                        Err(error)
                            if error.code() == ErrorCode::AlreadyExists
                                && self.open(name).is_ok() =>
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
                Err(_) if !self.store.folder(name)?.path().exists() => {}
                started => return started.map(|()| (existing, Origin::Existing)),
            }
        }
    }

    /// Every sandbox, by name. One whose record cannot be read is an error in its place.
    pub fn list(&self) -> Result<Vec<Result<SandboxInfo>>> {
        let described = self.store.names()?.into_iter().map(|name| self.open(&name)?.summary());
        let is_gone = |error: &Error| error.code() == ErrorCode::NotFound;
        Ok(described.filter(|info| !info.as_ref().is_err_and(is_gone)).collect())
    }

    /// Removes a sandbox whatever would be lost, even if its record cannot be read.
    pub async fn force_remove(&self, name: &str) -> Result<()> {
        let folder = self.store.folder(name)?;
        let lock = folder.lock().await?;
        let has_layers = folder.load().map_or(true, |record| record.volumes.has_layers());
        crate::sandbox::destroy(self, &folder, &lock).await?;
        if has_layers { crate::volume::collect(&self.store).await } else { Ok(()) }
    }

    pub(crate) fn binary(&self, spec: &SandboxSpec) -> Result<PathBuf> {
        self.binary.clone().map_or_else(|| locate_binary(&spec.writable_host_paths()), Ok)
    }
}

pub(crate) fn new_record(
    belljar: &Belljar,
    spec: SandboxSpec,
    is_temporary: bool,
) -> Result<Record> {
    let caller = Caller::current();
    let spec = belljar.with_project(spec.resolve(&caller)?, &caller)?.with_defaults()?;
    spec.check(&caller)?;
    let volumes = crate::provider::overlays(&spec)?;
    Ok(Record { volumes, ..Record::new(spec, caller, is_temporary) })
}
