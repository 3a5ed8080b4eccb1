//! `deploy/workers/ID.json`: what an execution was asked to do, and how far its deploy got. The
//! guest's process record, of the same id, has the outcome.

use std::path::PathBuf;

use belljar_sandbox::Sandbox;
use belljar_wire::{Error, Flush, OsText, Result};
use serde::{Deserialize, Serialize};

use crate::deploy::deployment::Plan;
use crate::deploy::progress::{Phase, Uploaded};
use crate::deploy::records;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Execution {
    pub id: String,
    pub plan: Plan,
    pub input_digest: Option<String>,
    pub deployed_at_ms: u64,
    pub uploaded: Uploaded,
    pub folder: Option<OsText>,
    /// None once its program has started.
    pub phase: Option<Phase>,
    pub error: Option<Error>,
}

impl Execution {
    pub fn new(id: String, plan: Plan, input_digest: Option<String>) -> Self {
        let (deployed_at_ms, uploaded) = (records::now_ms(), Uploaded::default());
        let phase = Some(Phase::Upload);
        Self { id, plan, input_digest, deployed_at_ms, uploaded, folder: None, phase, error: None }
    }

    pub fn load(sandbox: &Sandbox, id: &str) -> Result<Option<Self>> {
        records::load(&path(sandbox, id)?)
    }

    /// Notes how far its deploy has got.
    pub fn save_progress(&self, sandbox: &Sandbox) -> Result<()> {
        records::save_unflushed(&path(sandbox, &self.id)?, self)
    }

    /// Waits until it, and the guest's record of its process, would survive a power cut.
    pub fn save(&self, sandbox: &Sandbox) -> Result<()> {
        if let Some(processes) = sandbox.folder().map(|folder| folder.processes())
            && let process = processes.join(format!("{}.json", self.id))
            && process.exists()
        {
            let mut flush = Flush::new(&processes);
            flush.file(&process);
            flush.finish()?;
        }
        records::save(&path(sandbox, &self.id)?, self)
    }

    /// What would make `other` a different execution.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let (ours, theirs) = (&self.plan, &other.plan);
        let environment = |plan: &'_ Plan| {
            plan.command.environment.iter().cloned().collect::<std::collections::BTreeMap<_, _>>()
        };
        let options = |plan: &Plan| {
            let it = &plan.command;
            (it.shell, it.directory.clone(), it.timeout, it.grace, it.rlimits, it.restart)
        };
        let differences = [
            (ours.files != theirs.files, "other files"),
            (ours.command.arguments != theirs.command.arguments, "other arguments"),
            (self.input_digest != other.input_digest, "another input"),
            (ours.install_key() != theirs.install_key(), "another install command"),
            (environment(ours) != environment(theirs), "another environment"),
            (options(ours) != options(theirs), "other options"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}

/// Removes the empty records that a power cut leaves of deploys that were under way.
pub(crate) fn prune(sandbox: &Sandbox) -> Result<()> {
    for id in ids(sandbox)? {
        let path = path(sandbox, &id)?;
        if path.metadata().is_ok_and(|found| found.len() == 0) {
            belljar_storage::remove_tree(&path)?;
        }
    }
    Ok(())
}

pub(super) fn ids(sandbox: &Sandbox) -> Result<Vec<String>> {
    let paths = belljar_storage::list(&records::folder(sandbox)?.join("workers"))?;
    let id = |path: PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(".json")?.to_owned());
    Ok(paths.into_iter().filter_map(id).collect())
}

pub(super) fn path(sandbox: &Sandbox, id: &str) -> Result<PathBuf> {
    Ok(records::folder(sandbox)?.join(format!("workers/{id}.json")))
}

/// In the sandbox's store.
pub(super) fn working_folder(id: &str) -> String {
    format!("workers/{id}")
}

/// In the sandbox's store.
pub(super) fn input_file(id: &str) -> String {
    format!("inputs/{id}")
}
