//! Makes and finds sandboxes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_base::name;
use belljar_jobs::{HOOKS, checkpoint, deploy, doctor, session, trust};
use belljar_sandbox::{EventOptions, Events, FallbackLimits, Host, Sandbox as Core, new_record};
use belljar_storage::events::EventLog;
use belljar_storage::{Ledger, Shelf, Store};

use crate::session::Session;
use crate::{Error, ErrorCode, Options, Origin, Result, Sandbox, SandboxInfo, SandboxSpec};

/// The sandboxes in one state folder.
#[derive(Clone, Debug)]
pub struct Belljar(Host);

impl Belljar {
    /// Uses the state folder `BELLJAR_HOME`, else `$XDG_STATE_HOME/belljar`, else
    /// `~/.local/state/belljar`.
    pub fn new() -> Result<Self> {
        Ok(Self(Host::new(Store::from_environment()?, HOOKS)))
    }

    /// Uses this state folder. It is made when it is first needed.
    pub fn at(state: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Host::new(Store::new(state.as_ref())?, HOOKS)))
    }

    /// Names the `belljar` binary that starts sandboxes. By default it is `BELLJAR_BIN`, else the
    /// one beside this program, else the one on `PATH`.
    pub fn with_binary(self, binary: impl Into<PathBuf>) -> Self {
        Self(Host { named_binary: Some(binary.into()), ..self.0 })
    }

    /// Has `guard` decide which options and checkpoints its sandboxes may have.
    pub fn with_guard(self, guard: Arc<dyn crate::Guard>) -> Self {
        Self(Host { guard: Some(guard), ..self.0 })
    }

    /// Gives the `memory` and `pids` of `limits` to each new sandbox that lacks its own, where the
    /// host can enforce them.
    pub fn with_fallback_limits(self, limits: &SandboxSpec) -> Self {
        Self(Host { fallback_limits: FallbackLimits::of(limits), ..self.0 })
    }

    /// Gives each new sandbox the options in the user's `~/.config/belljar/belljar.toml`, as the
    /// `belljar` command does. It has no effect under a [guard](Self::with_guard).
    pub fn with_user_defaults(self) -> Self {
        Self(Host { takes_user_defaults: true, ..self.0 })
    }

    /// A namespace of its own, inside this state folder, for one of a server's tenants. Its
    /// sandboxes can see nothing of this folder.
    pub fn of_tenant(&self, tenant: &str) -> Result<Self> {
        Ok(Self(Host { store: self.0.store.of_tenant(tenant)?, ..self.0.clone() }))
    }

    /// The tenants that have stored something, in order.
    pub fn tenants(&self) -> Result<Vec<String>> {
        self.0.store.tenants()
    }

    /// The real path of the state folder.
    pub fn state_folder(&self) -> &Path {
        self.0.store.root()
    }

    /// Makes and starts a sandbox that lasts until it is removed. After an error nothing is left.
    pub async fn create(&self, name: &str, spec: SandboxSpec) -> Result<Sandbox> {
        self.create_as(name, None, spec, false).await
    }

    /// As [`create`](Self::create), with the workspace and home folder of a checkpoint. No file is
    /// copied. It keeps the hidden paths, variables and secrets of the checkpoint's sandbox; every
    /// other option comes from `spec`.
    pub async fn create_from(
        &self,
        name: &str,
        checkpoint: &str,
        spec: SandboxSpec,
    ) -> Result<Sandbox> {
        self.create_as(name, Some(checkpoint), spec, false).await
    }

    /// Makes and starts a sandbox that is removed when its last handle is dropped, or when this
    /// program ends in any way. One that holds changes back is kept instead.
    pub async fn temporary(&self, spec: SandboxSpec) -> Result<Sandbox> {
        Core::temporary(&self.0, spec).await.map(Sandbox)
    }

    /// As [`temporary`](Self::temporary), from a checkpoint.
    pub async fn temporary_from(&self, checkpoint: &str, spec: SandboxSpec) -> Result<Sandbox> {
        self.create_as(&name::random("tmp")?, Some(checkpoint), spec, true).await
    }

    /// As [`temporary`](Self::temporary), but an overlay goes on with the changes that an earlier
    /// call has left for the same folder and options, unless a program is still using those.
    pub async fn resumable(&self, spec: SandboxSpec) -> Result<(Sandbox, Origin)> {
        Core::resumable(&self.0, spec).await.map(|(core, origin)| (Sandbox(core), origin))
    }

    /// As [`create`](Self::create), from a checkpoint or not, and temporary or not.
    pub async fn create_as(
        &self,
        name: &str,
        from: Option<&str>,
        spec: SandboxSpec,
        is_temporary: bool,
    ) -> Result<Sandbox> {
        name::check("a sandbox's name", name)?;
        match from {
            Some(from) => {
                checkpoint::fork(&self.0, Shelf::User, name, from, spec, is_temporary).await
            }
            None => Core::create(&self.0, name, new_record(&self.0, spec, is_temporary)?).await,
        }
        .map(Sandbox)
    }

    /// As [`temporary`](Self::temporary), but quicker where the provider can keep the private files
    /// in memory. Such a sandbox is not listed, and cannot start again once it has stopped.
    pub async fn in_memory(&self, spec: SandboxSpec) -> Result<Sandbox> {
        Core::in_memory(&self.0, spec).await.map(Sandbox)
    }

    /// Finds a sandbox, without starting it.
    pub fn open(&self, name: &str) -> Result<Sandbox> {
        Core::open(&self.0, name).map(Sandbox)
    }

    /// Finds or makes a sandbox, and starts it. An option that differs from what the sandbox has is
    /// a [`Conflict`](ErrorCode::Conflict). So is a sandbox that works in another project than the
    /// current folder's, unless `spec` names its workspace.
    pub async fn get_or_create(&self, name: &str, spec: SandboxSpec) -> Result<(Sandbox, Origin)> {
        Core::get_or_create(&self.0, name, spec).await.map(|(core, origin)| (Sandbox(core), origin))
    }

    /// The name of every sandbox, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        self.0.store.names()
    }

    /// As [`names`](Self::names), each with a stamp that stays the same until the sandbox is
    /// started, or its options or ports change. One that has just changed has none.
    pub fn stamps(&self) -> Result<Vec<(String, Option<crate::state::FolderStamp>)>> {
        self.0.store.stamps()
    }

    /// Every sandbox, by name. One whose record cannot be read is an error in its place.
    pub fn list(&self) -> Result<Vec<Result<SandboxInfo>>> {
        let described = self.names()?.into_iter().map(|name| self.open(&name)?.describe());
        let is_gone = |error: &Error| error.code() == ErrorCode::NotFound;
        Ok(described.filter(|info| !info.as_ref().is_err_and(is_gone)).collect())
    }

    /// The files that [`Sandbox::rights`] come from. Each is replaced when it changes, so a program
    /// can tell when to look again.
    pub fn record_files(&self, name: &str) -> Result<[PathBuf; 2]> {
        let folder = self.0.store.folder(name)?;
        Ok([folder.record_file(), session::record_file(&folder)])
    }

    /// Removes a sandbox whatever would be lost, even if its record cannot be read.
    pub async fn force_remove(&self, name: &str) -> Result<()> {
        Core::force_remove(&self.0, name).await
    }

    /// Accepts the options that widen a sandbox in each `belljar.toml` in or above `folder`, until
    /// they change. Returns them, to be shown to the user.
    pub fn trust(&self, folder: impl AsRef<Path>) -> Result<Vec<crate::Grant>> {
        trust::give(&self.0.store, folder.as_ref())
    }

    /// Undoes [`trust`](Self::trust), and returns the files that were trusted.
    pub fn revoke_trust(&self, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        trust::revoke(&self.0.store, folder.as_ref())
    }

    /// From now on, keeps a record of all sandboxes' milestones, and the sum of what they use.
    pub fn keep_history(&self) -> Result<()> {
        EventLog::of_all(&self.0.store).begin()
    }

    /// The events of all sandboxes since [`keep_history`](Self::keep_history), but for commands,
    /// tool calls and connections.
    pub fn events(&self, options: EventOptions) -> Result<Events> {
        Events::of_all(&self.0.store, options)
    }

    /// What all sandboxes have used since [`keep_history`](Self::keep_history), even removed ones.
    pub fn totals(&self) -> Result<crate::Totals> {
        Ledger::of(self.state_folder()).read()
    }

    /// Removes the sandboxes that have been stopped for their `delete_after`, and returns their names.
    pub async fn remove_expired(&self) -> Result<Vec<String>> {
        belljar_jobs::remove_expired(&self.0).await
    }

    /// Removes expired sandboxes and what crashes have left behind, and returns the names of the sandboxes among that.
    pub async fn prune(&self) -> Result<Vec<String>> {
        belljar_jobs::prune(&self.0).await
    }

    /// Removes the cached repositories and warm bases that no session uses, as `prune` does too.
    pub async fn prune_caches(&self) -> Result<()> {
        belljar_jobs::prune_caches(&self.0).await
    }

    /// About how much of the disk its images, checkpoints, warm bases and cached repositories take.
    pub fn shared_bytes(&self) -> Result<u64> {
        belljar_jobs::shared_bytes(&self.0)
    }

    /// Tries each capability of a provider in temporary sandboxes, which connect to nothing but
    /// servers of its own. Of `spec` it uses the provider and that provider's own options, such as
    /// its image.
    pub async fn doctor(&self, spec: SandboxSpec) -> Result<doctor::Report> {
        doctor::doctor(&self.0, spec).await
    }

    /// The images that sandboxes can run on.
    pub fn images(&self) -> crate::image::Images {
        crate::image::Images::of(&self.0)
    }

    /// The right to undo what the sandbox of this name did to the host, even if it has been removed.
    pub fn undo(&self, name: &str) -> crate::changes::Undo {
        crate::changes::Undo::of(&self.0, name)
    }

    /// Each start and apply that can be undone, the latest first.
    pub fn undo_points(&self) -> Result<Vec<crate::changes::UndoPoint>> {
        crate::changes::Undo::list(&self.0)
    }

    /// Every checkpoint, the oldest first. One whose record cannot be read is an error in its place.
    pub fn list_checkpoints(&self) -> Result<Vec<Result<checkpoint::CheckpointInfo>>> {
        checkpoint::list(&self.0)
    }

    /// The [rights](Sandbox::rights) that a checkpoint's sandbox had, if it recorded them.
    pub fn checkpoint_rights(&self, name: &str) -> Result<Option<Options>> {
        checkpoint::rights(&self.0, name)
    }

    /// Removes a checkpoint. The sandboxes and checkpoints that were built on it keep their files.
    pub async fn remove_checkpoint(&self, name: &str) -> Result<()> {
        checkpoint::remove(&self.0, Shelf::User, name).await
    }

    /// Removes all that it can of these checkpoints, and returns the failures. It is much quicker
    /// than removing them one by one.
    pub async fn remove_checkpoints(&self, names: &[impl AsRef<str>]) -> Vec<Error> {
        checkpoint::remove_many(&self.0, names).await
    }

    /// Finds or makes a sandbox for one of the [agents](crate::agent::list), with this process's key
    /// or login, and starts it. One that is named keeps the options that `spec` leaves out. Without
    /// a name, the project's own sandbox for that agent keeps only its files.
    pub async fn prepare_agent(
        &self,
        agent: &str,
        name: Option<&str>,
        spec: SandboxSpec,
    ) -> Result<(Sandbox, crate::agent::Agent)> {
        let (core, agent) = belljar_jobs::agent::prepare(&self.0, agent, name, spec).await?;
        Ok((Sandbox(core), agent))
    }

    /// Finds or makes a session, starts its sandbox, and sees that it is checked out and set up. It
    /// never resets, stashes or erases local edits. After
    /// [`SetupFailed`](ErrorCode::SetupFailed) the sandbox stays, so that it can be repaired.
    pub async fn start_session(
        &self,
        name: &str,
        spec: session::SessionSpec,
    ) -> Result<(Session, session::Started)> {
        session::start_session(&self.0, name, spec)
            .await
            .map(|(job, started)| (Session::new(job), started))
    }

    /// Finds a session, without starting its sandbox.
    pub fn open_session(&self, name: &str) -> Result<Session> {
        session::open_session(&self.0, name).map(Session::new)
    }

    /// Deploys `source` as a new release of the app in the sandbox `name`, which is made if need
    /// be. It returns once the URL leads to that release and the old one has ended. After an error,
    /// the old one serves on. `spec`'s variables go to the release, not to the sandbox.
    pub async fn deploy_app(
        &self,
        name: &str,
        spec: SandboxSpec,
        source: deploy::Source,
        app: deploy::AppSpec,
    ) -> Result<deploy::AppStatus> {
        deploy::deploy_app(&self.0, name, spec, source, app).await
    }

    /// Deploys `source` into the sandbox `name`, which is made if need be, and returns once the
    /// worker's program has started. `spec`'s variables go to the worker, not to the sandbox.
    ///
    /// If the id has run already, that execution is returned; if it had other files, arguments,
    /// input or options, the error is a [`Conflict`](ErrorCode::Conflict).
    pub async fn deploy_worker(
        &self,
        name: &str,
        spec: SandboxSpec,
        source: deploy::Source,
        worker: deploy::WorkerSpec,
    ) -> Result<deploy::WorkerStatus> {
        deploy::deploy_worker(&self.0, name, spec, source, worker).await
    }
}
