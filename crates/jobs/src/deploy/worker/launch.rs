//! Starts an execution, once for each id.

use std::collections::HashSet;

use belljar_sandbox::{Files, Host, Purpose, Sandbox};
use belljar_spec::SandboxSpec;
use belljar_wire::release::{Donor, ReleaseCall, STORE};
use belljar_wire::{Call, Error, ErrorCode, Input, OsText, ProcessInfo, Result};

use super::record::{self, Execution};
use super::{NEEDS, NOTE, WorkerSpec, WorkerStatus, Workers, check_id, is_worker};
use crate::deploy::deployment::Deployment;
use crate::deploy::progress::{Listener, Phase, Progress};
use crate::deploy::source::{Source, short_digest};

/// As many as the sandbox remembers of finished processes.
const KEPT_EXECUTIONS: usize = 1000;
/// They are removed this many at a time, so that most deploys need not look for them.
const PRUNED_AT_ONCE: usize = 50;

pub async fn deploy_worker(
    host: &Host,
    name: &str,
    spec: SandboxSpec,
    source: Source,
    worker: WorkerSpec,
) -> Result<WorkerStatus> {
    worker.check()?;
    let WorkerSpec { id, command, input, .. } = worker;
    let (deployment, plan) = Deployment::begin(host, name, spec, source, command, NEEDS).await?;
    let execution = Execution::new(id, plan, input.as_deref().map(short_digest));
    Workers::of(&deployment.sandbox)?.launch(&deployment, execution, input).await
}

impl Workers {
    /// Starts a new execution with the release, the command and the input of the execution `id`.
    /// Nothing is uploaded. Repeating it returns the same new execution.
    pub async fn relaunch(&self, id: &str, new_id: &str) -> Result<WorkerStatus> {
        check_id(new_id)?;
        self.execution(id)?;
        if id == new_id {
            let message = format!("the worker {id} cannot be relaunched under its own id");
            return Err(Error::new(ErrorCode::Conflict, message).with_hint("choose another --id"));
        }
        self.sandbox.start().await?;
        let deployment = Deployment::take_turn(self.sandbox.clone(), Listener::default()).await?;
        let Execution { plan, input_digest, .. } = self.execution(id)?;
        let input = match &input_digest {
            Some(digest) => Some(self.stored_input(id, digest).await?),
            None => None,
        };
        self.launch(&deployment, Execution::new(new_id.to_owned(), plan, input_digest), input).await
    }

    async fn stored_input(&self, id: &str, digest: &str) -> Result<Vec<u8>> {
        let input = Files::of(&self.sandbox)?.read(input_path(id)).await;
        input.ok().filter(|input| short_digest(input) == digest).ok_or_else(|| {
            let message = format!("the input of the worker {id} is no longer stored");
            Error::new(ErrorCode::NotFound, message).with_hint("deploy its folder again")
        })
    }

    async fn launch(
        &self,
        deployment: &Deployment,
        mut execution: Execution,
        input: Option<Vec<u8>>,
    ) -> Result<WorkerStatus> {
        if let Some(earlier) = self.earlier(&execution).await? {
            return Ok(earlier);
        }
        deployment.preflight(&execution.plan).await?;
        let started = self.start(deployment, &mut execution, input).await;
        match &started {
            Ok(_) => execution.phase = None,
            Err(error) => execution.error = Some(error.clone()),
        }
        let saved = execution.save(&self.sandbox);
        let process = started?;
        saved?;
        // The worker runs, whatever becomes of this.
        let _ = self.prune(deployment).await;
        Ok(execution.status_with(process))
    }

    /// The execution that has had this id already. One that never started does not count.
    async fn earlier(&self, wanted: &Execution) -> Result<Option<WorkerStatus>> {
        let id = &wanted.id;
        let problem = match (Execution::load(&self.sandbox, id)?, self.process(id).await?) {
            (None | Some(Execution { phase: Some(_), .. }), None) => return Ok(None),
            (Some(earlier), Some(process)) if is_worker(&process) => {
                match earlier.difference(wanted) {
                    None => return Ok(Some(earlier.status_with(process))),
                    Some(difference) => format!("the worker {id} exists, with {difference}"),
                }
            }
            (Some(_), None) => {
                format!("the worker {id} has run, and the sandbox no longer remembers how it ended")
            }
            (_, Some(_)) => format!("{id} is the id of another process"),
        };
        Err(Error::new(ErrorCode::Conflict, problem).with_hint("choose another --id"))
    }

    async fn start(
        &self,
        deployment: &Deployment,
        execution: &mut Execution,
        input: Option<Vec<u8>>,
    ) -> Result<ProcessInfo> {
        let (id, plan) = (execution.id.clone(), execution.plan.clone());
        let enter = |execution: &mut Execution, phase| {
            execution.phase = Some(phase);
            execution.save_progress(&self.sandbox)
        };
        enter(execution, Phase::Upload)?;
        execution.uploaded = deployment.upload().await?;
        if let Some(input) = &input {
            let written = async {
                Files::of(&self.sandbox)?.write(input_path(&id), input).await?;
                deployment.ask::<()>(ReleaseCall::Flush { path: record::input_file(&id) }).await
            };
            written.await.map_err(|error| Phase::Upload.fail(error))?;
        }
        if deployment.needs_install(&plan).await? {
            enter(execution, Phase::Install)?;
            deployment.install(&plan).await?;
            enter(execution, Phase::Upload)?;
        }
        let donor = if plan.is_large { self.donor().await? } else { None };
        let folder =
            deployment.check_out(&plan, &record::working_folder(&id), donor, false).await?;
        execution.folder = Some(OsText::from(&folder));
        enter(execution, Phase::Launch)?;

        deployment.listener.tell(Progress::Began(Phase::Launch));
        let mut command = plan.command_in(&folder);
        command.environment.push(("BELLJAR_WORKER_ID".into(), (&id).into()));
        command.input = input.map_or(Input::Closed, |_| Input::File((&input_path(&id)).into()));
        (command.id, command.note) = (Some(id), Some(NOTE.to_owned()));
        let spawned = self.sandbox.ask(&Call::Spawn(command), Purpose::Work).await;
        spawned.map_err(|error| Phase::Launch.fail(error))
    }

    /// The newest large execution of which no process is left.
    async fn donor(&self) -> Result<Option<Donor>> {
        const LOOKED_AT: usize = 8;
        let processes = self.processes.list().await?;
        let busy = busy_ids(&processes);
        let ended = processes.iter().rev().filter(|it| is_worker(it) && !busy.contains(&*it.id));
        let records = ended.take(LOOKED_AT).filter_map(|it| self.execution(&it.id).ok());
        Ok(records.into_iter().find(|execution| execution.plan.is_large).map(|execution| Donor {
            folder: record::working_folder(&execution.id),
            release: execution.plan.files,
            keeps_outputs: true,
        }))
    }

    /// Removes the oldest executions that have ended, with their folders.
    async fn prune(&self, deployment: &Deployment) -> Result<()> {
        let mut ids = record::ids(&self.sandbox)?;
        if ids.len() < KEPT_EXECUTIONS + PRUNED_AT_ONCE {
            return Ok(());
        }
        let processes = self.processes.list().await?;
        let remembered: HashSet<_> = processes.iter().map(|process| &*process.id).collect();
        let (busy, surplus) = (busy_ids(&processes), ids.len() - KEPT_EXECUTIONS);
        ids.retain(|id| !remembered.contains(&**id) && !busy.contains(&**id));
        ids.sort_by_cached_key(|id| self.execution(id).map_or(0, |it| it.deployed_at_ms));
        ids.truncate(surplus);
        let paths = ids.iter().flat_map(|id| [record::working_folder(id), record::input_file(id)]);
        deployment.ask::<()>(ReleaseCall::Remove { paths: paths.collect() }).await?;
        ids.iter().try_for_each(|id| {
            let path = record::path(&self.sandbox, id)?;
            std::fs::remove_file(&path).map_err(|cause| Error::io("remove", &path, cause))
        })
    }
}

/// The installs whose packages running workers link to.
pub(in crate::deploy) async fn installs_in_use(sandbox: &Sandbox) -> Result<Vec<String>> {
    let workers = Workers::of(sandbox)?;
    let processes = workers.processes.list().await?;
    let executions = busy_ids(&processes).into_iter().filter_map(|id| workers.execution(id).ok());
    Ok(executions.filter_map(|execution| execution.plan.install_key()).collect())
}

/// The ids of the processes that run, or have left something that does.
fn busy_ids(processes: &[ProcessInfo]) -> HashSet<&str> {
    let running = processes.iter().filter(|process| !process.outcome.has_ended());
    running.map(|process| process.left_by.as_deref().unwrap_or(&process.id)).collect()
}

fn input_path(id: &str) -> String {
    format!("{STORE}/{}", record::input_file(id))
}
