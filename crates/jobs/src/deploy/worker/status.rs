use std::path::PathBuf;

use belljar_wire::{Error, Outcome, ProcessInfo, State};
use schemars::JsonSchema;
use serde::Serialize;

use super::record::Execution;
use crate::deploy::progress::{Phase, Uploaded};

/// An execution of a worker.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// Its id, which is also that of its process.
    pub id: String,
    /// Its program and arguments.
    pub command: Vec<String>,
    /// Its state or its end.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The phase that its deploy is in, or has failed in.
    pub phase: Option<Phase>,
    /// Why its deploy failed.
    #[serde(rename = "failure")]
    pub error: Option<Error>,
    /// The id of its files, which is the same wherever they are the same.
    pub release: String,
    /// Its working folder, inside the sandbox.
    pub folder: Option<PathBuf>,
    /// How often the sandbox has started it again.
    pub restarts: u32,
    /// When it was deployed, in milliseconds since 1970.
    pub deployed_at_ms: u64,
    /// What its deploy had to send.
    pub uploaded: Uploaded,
}

impl Execution {
    pub(super) fn status_with(self, process: ProcessInfo) -> WorkerStatus {
        let ProcessInfo { outcome, restarts, .. } = process;
        WorkerStatus { outcome, restarts, phase: None, error: None, ..self.status(State::Running) }
    }

    /// Its status where the sandbox has no process to tell of.
    pub(super) fn status(self, state: State) -> WorkerStatus {
        let words = self.plan.command.arguments.iter();
        let mut outcome = Outcome::default();
        outcome.state = state;
        WorkerStatus {
            id: self.id,
            command: words.map(|word| word.to_string_lossy().into_owned()).collect(),
            outcome,
            phase: self.phase,
            error: self.error,
            release: self.plan.files,
            folder: self.folder.map(|folder| folder.to_string_lossy().into_owned().into()),
            restarts: 0,
            deployed_at_ms: self.deployed_at_ms,
            uploaded: self.uploaded,
        }
    }
}
