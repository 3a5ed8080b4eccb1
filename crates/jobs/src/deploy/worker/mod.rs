//! Workers: programs with an input, limits and an outcome.

mod launch;
mod record;
mod spec;
mod status;

use std::collections::HashMap;

use belljar_base::name;
use belljar_sandbox::{LogOptions, Logs, Processes, Sandbox};
use belljar_storage::Lock;
use belljar_wire::{Capability, Error, ErrorCode, ProcessInfo, Result, State};

pub use self::launch::deploy_worker;
pub(super) use self::launch::installs_in_use;
use self::record::Execution;
pub(crate) use self::record::prune;
pub use self::spec::WorkerSpec;
pub use self::status::WorkerStatus;
use super::records;

const NEEDS: (&str, &[Capability]) = ("a worker", &[Capability::Exec, Capability::Processes]);
/// Marks a process as a worker's.
const NOTE: &str = "worker";

/// A sandbox's workers, whoever deployed them. It comes from `Sandbox::workers`.
#[derive(Clone, Debug)]
pub struct Workers {
    sandbox: Sandbox,
    processes: Processes,
}

impl Workers {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        let (needed_by, capabilities) = NEEDS;
        capabilities.iter().try_for_each(|needed| sandbox.require(*needed, needed_by))?;
        Ok(Self { sandbox: sandbox.clone(), processes: Processes::of(sandbox)? })
    }

    /// Every execution that is remembered, oldest first. A stopped sandbox answers from its records.
    pub async fn list(&self) -> Result<Vec<WorkerStatus>> {
        let (ids, processes) = (record::ids(&self.sandbox)?, self.processes.list().await?);
        let ours = processes.into_iter().filter(is_worker);
        let mut processes: HashMap<_, _> = ours.map(|it| (it.id.clone(), it)).collect();
        let mut statuses = Vec::new();
        for id in ids {
            match (Execution::load(&self.sandbox, &id)?, processes.remove(&id)) {
                (Some(execution), Some(process)) => statuses.push(execution.status_with(process)),
                (Some(Execution { phase: Some(_), .. }), None) => {
                    statuses.push(self.look(&id).await?)
                }
                _ => {}
            }
        }
        statuses.sort_by(|a, b| (a.deployed_at_ms, &a.id).cmp(&(b.deployed_at_ms, &b.id)));
        Ok(statuses)
    }

    /// One execution. While its sandbox is stopped, its state is
    /// [`ProviderUnavailable`](State::ProviderUnavailable): [start](Sandbox::start) that first.
    pub async fn status(&self, id: &str) -> Result<WorkerStatus> {
        if self.sandbox.is_running()? {
            return self.look(id).await;
        }
        Ok(self.execution(id)?.status(State::ProviderUnavailable))
    }

    /// Waits for an execution to end. Dropping the future leaves it as it is.
    pub async fn wait(&self, id: &str) -> Result<WorkerStatus> {
        let status = self.after_deploy(id).await?;
        if status.outcome.has_ended() {
            return Ok(status);
        }
        self.processes.wait(id).await?;
        self.look(id).await
    }

    /// Ends an execution and all that it started, with SIGTERM and after its grace period SIGKILL.
    /// One that has ended keeps its outcome.
    pub async fn cancel(&self, id: &str) -> Result<WorkerStatus> {
        if self.after_deploy(id).await?.outcome.state != State::Failed {
            self.processes.kill(id).await?;
        }
        self.look(id).await
    }

    /// Reads an execution's log. For one that never started, the error is that of its deploy.
    pub async fn logs(&self, id: &str, options: LogOptions) -> Result<Logs> {
        self.require_started(id).await?;
        self.processes.logs(id, options).await
    }

    pub async fn require_started(&self, id: &str) -> Result<()> {
        self.after_deploy(id).await?.error.map_or(Ok(()), Err)
    }

    /// Its status, once its program has started or never will.
    async fn after_deploy(&self, id: &str) -> Result<WorkerStatus> {
        let status = self.look(id).await?;
        if status.phase.is_none() || status.outcome.has_ended() {
            return Ok(status);
        }
        let _no_deploy = Lock::shared(&records::lock_path(&self.sandbox)?).await?;
        self.look_once(id, State::Failed).await
    }

    async fn look(&self, id: &str) -> Result<WorkerStatus> {
        let status = self.look_once(id, State::Starting).await?;
        if status.phase.is_none() || status.outcome.has_ended() {
            return Ok(status);
        }
        match Lock::try_shared(&records::lock_path(&self.sandbox)?)? {
            Some(_no_deploy) => self.look_once(id, State::Failed).await,
            None => Ok(status),
        }
    }

    /// `unfinished` is the state of a deploy that has recorded neither a start nor an error.
    async fn look_once(&self, id: &str, unfinished: State) -> Result<WorkerStatus> {
        let mut execution = self.execution(id)?;
        if let Some(process) = self.process(id).await?.filter(is_worker) {
            return Ok(execution.status_with(process));
        }
        let Some(phase) = execution.phase else {
            let message =
                format!("the worker {id} has ended, and the sandbox no longer remembers how");
            return Err(Error::new(ErrorCode::NotFound, message));
        };
        if unfinished == State::Failed {
            let abandoned = || phase.fail(Error::invalid("its deployer was ended"));
            execution.error.get_or_insert_with(abandoned);
        }
        let state = if execution.error.is_some() { State::Failed } else { unfinished };
        Ok(execution.status(state))
    }

    async fn process(&self, id: &str) -> Result<Option<ProcessInfo>> {
        match self.processes.status(id).await {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    fn execution(&self, id: &str) -> Result<Execution> {
        check_id(id)?;
        Execution::load(&self.sandbox, id)?.ok_or_else(|| {
            let name = self.sandbox.name();
            Error::new(ErrorCode::NotFound, format!("the sandbox {name} has no worker {id}"))
                .with_hint(format!("`belljar worker ls {name}` lists them"))
        })
    }
}

fn is_worker(process: &ProcessInfo) -> bool {
    process.note.as_deref() == Some(NOTE)
}

fn check_id(id: &str) -> Result<()> {
    name::check("a worker's id", id)
}
