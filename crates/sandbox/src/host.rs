//! What the sandboxes of one state folder have in common.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_base::blocking;
use belljar_base::units::Size;
use belljar_provider::remote::is_mirrored;
use belljar_provider::{check_way_to_binary, locate_binary};
use belljar_spec::{Caller, Options, Provider, SandboxSpec};
use belljar_storage::events::StartCause;
use belljar_storage::images::Pinned;
use belljar_storage::{Folder, Record, Saved, Shelf, Store};
use belljar_wire::{Capability, Result};
use futures_util::future::BoxFuture;

/// Has the last word on what a server's clients may have.
pub trait Guard: Send + Sync {
    /// Decides on the options of a sandbox that is made or changed, once every path in them is real.
    fn admit(&self, options: &Options) -> Result<()>;

    /// Decides on a checkpoint that is restored or forked, by the rights that its sandbox had.
    fn admit_checkpoint(&self, rights: Option<Options>) -> Result<()>;

    /// Decides whether a stopped sandbox may start. Its keeper cannot ask, so with `Port` the question
    /// comes when a port is published, whether or not the sandbox runs.
    fn admit_start(&self, _name: &str, _cause: StartCause) -> Result<Admission> {
        Ok(Box::new(()))
    }

    /// Decides whether one more checkpoint may be stored.
    fn admit_storing(&self) -> BoxFuture<'_, Result<Admission>> {
        Box::pin(async { Ok(Box::new(()) as Admission) })
    }
}

/// It is dropped once what a [`Guard`] has admitted is done, or has failed.
pub type Admission = Box<dyn Send + Sync>;

#[derive(Clone)]
pub struct Host {
    pub store: Store,
    pub hooks: Hooks,
    /// The binary that starts sandboxes, if it has been named.
    pub named_binary: Option<PathBuf>,
    pub guard: Option<Arc<dyn Guard>>,
    pub fallback_limits: FallbackLimits,
    /// Whether new sandboxes get the options in the user's own `belljar.toml`.
    pub takes_user_defaults: bool,
}

/// What a sandbox must ask of the jobs above it. Those that get its record, the state folder and
/// its data may block.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// Whether removing it would lose work. In doubt, it would.
    pub holds_changes: fn(&Record, &Path, &Path) -> bool,
    /// Takes the snapshots of a start that happens now, and saves the record if that changes it.
    pub before_start: fn(Host, String, Arc<Record>) -> BoxFuture<'static, Result<()>>,
    /// What a job lets it reach beyond its options.
    pub rights: fn(&Folder) -> Result<Options>,
    /// What `--devcontainer` means for a new sandbox with these options.
    pub furnish: for<'a> fn(&'a Host, &'a SandboxSpec) -> BoxFuture<'a, Result<Furnished>>,
}

pub struct Furnished {
    /// With the image, the variables and the user.
    pub spec: SandboxSpec,
    pub image: Pinned,
    pub warnings: Vec<String>,
    /// Given the sandbox's name, once it runs. Its lock is held meanwhile.
    pub set_up: Box<dyn FnOnce(String) -> BoxFuture<'static, Result<()>> + Send>,
}

impl Host {
    pub fn new(store: Store, hooks: Hooks) -> Self {
        Self {
            store,
            hooks,
            named_binary: None,
            guard: None,
            fallback_limits: FallbackLimits::default(),
            takes_user_defaults: false,
        }
    }

    pub fn binary(&self, spec: &SandboxSpec) -> Result<PathBuf> {
        let located = || locate_binary(&spec.writable_host_paths());
        let binary = self.named_binary.clone().map_or_else(located, Ok)?;
        check_way_to_binary(&binary, spec).map(|()| binary)
    }

    /// Adds the options of its project to the resolved spec of a new sandbox.
    pub(crate) fn with_project(&self, spec: SandboxSpec, caller: &Caller) -> Result<SandboxSpec> {
        // What a server's clients are granted is for its policy alone to say.
        if self.guard.is_some() {
            return spec.narrowed_by_project();
        }
        let whole = spec.clone().over_project(caller, |file| self.store.trusted(file))?;
        if self.takes_user_defaults { whole.over_user_defaults(&spec, caller) } else { Ok(whole) }
    }

    /// The guard sees the very record that is used, since its name can pass to another at any time.
    pub fn checkpoint_to_use(&self, shelf: Shelf, name: &str) -> Result<Saved> {
        let saved = shelf.load(&self.store, name)?;
        if let Some(guard) = self.guard.as_ref().filter(|_| shelf == Shelf::User) {
            guard.admit_checkpoint(saved.rights.clone())?;
        }
        Ok(saved)
    }

    /// Before any layer is pinned, since the guard may collect some to make room.
    pub async fn admit_storing(&self) -> Result<Option<Admission>> {
        let Some(guard) = &self.guard else { return Ok(None) };
        guard.admit_storing().await.map(Some)
    }

    pub(crate) fn admit(&self, spec: &SandboxSpec) -> Result<()> {
        self.guard.as_ref().map_or(Ok(()), |guard| guard.admit(&spec.options()?))
    }

    /// Makes a stopped, temporary sandbox a lasting one if it holds changes, and says whether it does.
    /// The caller holds its lock.
    pub async fn keep_if_changed(&self, folder: &Folder) -> Result<bool> {
        let record = Arc::new(folder.load()?);
        let is_unknown = record.spec.is_remote() && !is_mirrored(folder);
        let is_kept = record.spec.is_overlay()
            && (is_unknown || self.holds_changes(folder, record.clone()).await);
        if is_kept {
            folder.save(&Record { is_temporary: false, ..Record::clone(&record) })?;
        }
        Ok(is_kept)
    }

    pub async fn holds_changes(&self, folder: &Folder, record: Arc<Record>) -> bool {
        let (hooks, state, data) = (self.hooks, self.store.root().to_owned(), folder.data());
        blocking(move || Ok((hooks.holds_changes)(&record, &state, &data))).await.unwrap_or(true)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(formatter)
    }
}

/// Limits that nobody asked for, and that therefore never keep a sandbox from being made.
#[derive(Clone, Copy, Debug, Default)]
pub struct FallbackLimits {
    pub(crate) memory: Option<Size>,
    pub(crate) pids: Option<u64>,
    disk: Option<Size>,
}

impl FallbackLimits {
    pub fn of(spec: &SandboxSpec) -> Self {
        Self { memory: spec.memory, pids: spec.pids, disk: spec.disk }
    }

    /// Returns those that `spec` took.
    pub(crate) fn fill(self, spec: &mut SandboxSpec) -> Self {
        let takes = |limit| spec.chosen_provider() == Provider::Native && spec.supports(limit);
        let memory = self.memory.filter(|_| spec.memory.is_none() && takes(Capability::Memory));
        let pids = self.pids.filter(|_| spec.pids.is_none() && takes(Capability::Pids));
        let disk = self.disk.filter(|_| spec.disk.is_none() && takes(Capability::Disk));
        spec.disk = spec.disk.or(disk);
        (spec.memory, spec.pids) = (spec.memory.or(memory), spec.pids.or(pids));
        Self { memory, pids, disk }
    }
}
