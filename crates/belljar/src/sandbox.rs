//! One sandbox, and the way to each job.

use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_jobs::changes::Changes;
use belljar_jobs::checkpoint::Checkpoints;
use belljar_jobs::deploy::{App, Workers};
use belljar_jobs::interpreter::Interpreter;
use belljar_jobs::session;
use belljar_jobs::tools::code_mode::CodeMode;
use belljar_sandbox::{Ports, Sandbox as Core};

use crate::events::{EventOptions, Events};
use crate::network::WaitingHost;
use crate::{
    Capability, Exec, Files, Options, Processes, Provider, Result, SandboxInfo, SandboxSpec,
};

/// A sandbox. Clones are handles to the same one. Work starts it if it is stopped; looking does not.
#[derive(Clone, Debug)]
pub struct Sandbox(pub(crate) Core);

impl Sandbox {
    /// Its name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// What it runs on.
    pub fn provider(&self) -> Provider {
        self.0.provider()
    }

    /// The workspace's path, as its programs see it.
    pub fn workspace(&self) -> PathBuf {
        self.0.workspace()
    }

    /// What its image runs when it is given no command, if it is a `native` sandbox of one.
    pub fn entry_point(&self) -> Option<crate::Command> {
        let (words, folder) = self.0.entry_point()?;
        Some(crate::Command::new(&words[0]).args(&words[1..]).current_dir(folder))
    }

    /// Whether its provider has a capability that was not withheld.
    pub fn supports(&self, capability: Capability) -> bool {
        self.0.supports(capability)
    }

    /// Starts it, unless it is running. Callers at the same time share one start.
    pub async fn start(&self) -> Result<()> {
        self.0.start().await
    }

    /// As [`Belljar::get_or_create`](crate::Belljar::get_or_create), for a sandbox that exists and a
    /// caller in no project.
    pub async fn start_if_it_has(&self, spec: SandboxSpec) -> Result<()> {
        self.0.start_as(&spec.resolve(&belljar_spec::Caller::current())?, None).await
    }

    /// While this is on, neither work nor a connection starts it. [`start`](Self::start) turns it off.
    pub fn keep_stopped(&self, is_on: bool) -> Result<()> {
        self.0.keep_stopped(is_on)
    }

    /// Ends every process, with SIGTERM and then SIGKILL. Its files and logs stay.
    pub async fn stop(&self) -> Result<()> {
        self.0.stop().await
    }

    /// Has a running sandbox stop `ttl` from now. Its option still applies to later starts.
    pub async fn extend(&self, ttl: std::time::Duration) -> Result<()> {
        self.0.extend(ttl).await
    }

    /// Holds every process still, in memory, until [`resume`](Self::resume) or the next work. Its
    /// `ttl` and its commands' timeouts run on, but not its idle timeout.
    pub async fn pause(&self) -> Result<()> {
        self.0.pause().await
    }

    /// Lets a paused sandbox's processes go on.
    pub async fn resume(&self) -> Result<()> {
        self.0.unpause().await
    }

    /// Changes the options that `changes` sets; lists and variables are added to. Labels, allowed
    /// hosts and secrets change at once, and the rest at the next start.
    pub async fn update(&self, changes: SandboxSpec) -> Result<()> {
        self.0.update(changes).await
    }

    /// Allows hosts at once, and lets the connections that wait for them go on.
    pub async fn allow_hosts(&self, hosts: &[impl AsRef<str>]) -> Result<()> {
        self.0.allow_hosts(hosts).await
    }

    /// As [`allow_hosts`](Self::allow_hosts), and adds them to the `belljar.toml` of its workspace,
    /// whose path it returns.
    pub async fn allow_and_save_hosts(&self, hosts: &[impl AsRef<str>]) -> Result<PathBuf> {
        belljar_jobs::save_hosts::allow_and_save(&self.0, hosts).await
    }

    /// The hosts that connections are waiting for, under [`SandboxSpec::ask`], oldest first.
    pub async fn waiting_hosts(&self) -> Result<Vec<WaitingHost>> {
        self.0.waiting_hosts().await
    }

    /// Whether connections to other hosts wait for the user.
    pub fn asks(&self) -> bool {
        self.0.record().spec.asks()
    }

    /// Reads its record of events, without starting it.
    pub async fn events(&self, options: EventOptions) -> Result<Events> {
        self.0.events(options).await
    }

    /// From its next start, it has no host folder at `inside`, if it had one.
    pub async fn unmount(&self, inside: &Path) -> Result<()> {
        self.0.unmount(inside).await
    }

    /// Takes hosts off the list of allowed ones, with the secrets that are bound to them, and ends
    /// their connections, waiting ones too. A host without a port is denied on every port.
    pub async fn deny_hosts(&self, hosts: &[impl AsRef<str>]) -> Result<()> {
        self.0.deny_hosts(hosts).await
    }

    /// Stops it and deletes its private files and logs. A host workspace is left as it is. If it
    /// holds changes back, or is a session with work that is neither pushed nor saved, the answer is
    /// [`Conflict`](crate::ErrorCode::Conflict).
    pub async fn remove(&self) -> Result<()> {
        let reserved = Box::pin(session::refuse_loss(&self.0)).await?;
        reserved.as_ref().unwrap_or(&self.0).remove().await
    }

    /// Removes a temporary sandbox, unless it holds changes: then it is stopped, and lasts.
    /// Returns whether it was kept.
    pub async fn remove_unless_changed(&self) -> Result<bool> {
        self.0.remove_unless_changed().await
    }

    /// What to tell the user: files that the host may run which are new or changed, and files beside
    /// the workspace that will be lost. Each notice is given once.
    pub async fn notices(&self) -> Vec<String> {
        self.0.notices().await
    }

    /// Awaits `remove`, and gives `tell` the [notices](Self::notices) at a time when no program is
    /// left that could add to them.
    pub async fn with_last_notices<T>(
        &self,
        remove: impl Future<Output = Result<T>>,
        tell: impl FnOnce(Vec<String>),
    ) -> Result<T> {
        self.0.with_last_notices(remove, tell).await
    }

    /// Describes it, without starting it.
    pub async fn inspect(&self) -> Result<SandboxInfo> {
        self.0.inspect().await
    }

    /// As [`inspect`](Self::inspect), with only what its record says.
    pub fn describe(&self) -> Result<SandboxInfo> {
        self.0.summary()
    }

    /// As [`describe`](Self::describe), with its held changes, its ports and what runs.
    pub async fn overview(&self) -> Result<crate::Overview> {
        belljar_jobs::overview(&self.0).await
    }

    /// Its options without the values of variables, and what its jobs let it reach.
    pub fn rights(&self) -> Result<Options> {
        self.0.rights()
    }

    /// Protections that it lacks, although its options do not say so.
    pub async fn warnings(&self) -> Vec<String> {
        self.0.warnings().await
    }

    /// Why connections have failed within this period, oldest first.
    pub async fn network_failures(&self, period: Duration) -> Vec<String> {
        self.0.network_failures(period).await
    }

    /// The right to run commands.
    ///
    /// ```no_run
    /// # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
    /// use belljar::{Command, Event};
    ///
    /// let mut child = sandbox.exec()?.start(Command::new("make").arg("test")).await?;
    /// let outcome = loop {
    ///     match child.next().await? {
    ///         Event::Stdout(bytes) => print!("{}", String::from_utf8_lossy(bytes)),
    ///         Event::Ended(outcome) => break outcome,
    ///         _ => {}
    ///     }
    /// };
    /// println!("{} after {} ms", outcome.state, outcome.duration_ms);
    /// # Ok(())
    /// # }
    /// ```
    pub fn exec(&self) -> Result<Exec> {
        Exec::of(&self.0)
    }

    /// The right to start and watch background processes.
    ///
    /// ```no_run
    /// # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
    /// let processes = sandbox.processes()?;
    /// let watcher = processes.spawn(belljar::Command::shell("npm run watch")).await?;
    /// processes.wait_for_text(&watcher.id, "Compiled").await?;
    /// processes.kill(&watcher.id).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn processes(&self) -> Result<Processes> {
        Processes::of(&self.0)
    }

    /// The right to read and change files.
    ///
    /// ```no_run
    /// # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
    /// let files = sandbox.files()?;
    /// files.write("notes/todo.txt", "Fix the build\n").await?;
    /// assert_eq!(files.list("notes").await?[0].name, "todo.txt");
    /// files.download("notes", "notes-on-the-host", |_bytes| {}).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn files(&self) -> Result<Files> {
        Files::of(&self.0)
    }

    /// Lends `work` its files. A stopped sandbox whose secrets are not at hand is started without
    /// them, for `work` alone, and stopped again.
    pub async fn with_files<T>(&self, work: impl AsyncFnOnce(Files) -> Result<T>) -> Result<T> {
        self.0.even_without_secrets(async |sandbox| work(Files::of(sandbox)?).await).await
    }

    /// The right to reach the servers inside.
    pub fn ports(&self) -> Result<Ports> {
        Ports::of(&self.0)
    }

    /// The right to review, apply and discard its changes. Its workspace must be an overlay or, for a
    /// diff and an undo alone, have a snapshot from its start.
    pub fn changes(&self) -> Result<Changes> {
        Changes::of(&self.0)
    }

    /// Whether its direct workspace has a snapshot from its last start.
    pub fn has_undo_snapshot(&self) -> bool {
        belljar_jobs::changes::has_undo_snapshot(&self.0)
    }

    /// Takes a snapshot for an [undo](crate::Belljar::undo), as a sandbox that lasts does when it
    /// starts. It does nothing unless a Git repository is written directly.
    pub async fn snapshot_for_undo(&self) -> Result<()> {
        belljar_jobs::changes::snapshot_for_undo(&self.0).await
    }

    /// The right to take and restore checkpoints. Its workspace must be an overlay or private.
    pub fn checkpoints(&self) -> Result<Checkpoints> {
        Checkpoints::of(&self.0)
    }

    /// The right to run Code Mode programs.
    pub fn code_mode(&self) -> Result<CodeMode> {
        CodeMode::of(&self.0)
    }

    /// The right to run cells of Python and JavaScript that keep their state.
    pub fn interpreter(&self) -> Result<Interpreter> {
        Interpreter::of(&self.0)
    }

    /// The right to watch and change the app of `Belljar::deploy_app`.
    pub fn app(&self) -> Result<App> {
        App::of(&self.0)
    }

    /// The right to watch and end the workers of `Belljar::deploy_worker`.
    pub fn workers(&self) -> Result<Workers> {
        Workers::of(&self.0)
    }
}

#[doc(hidden)]
impl AsRef<Core> for Sandbox {
    fn as_ref(&self) -> &Core {
        &self.0
    }
}
