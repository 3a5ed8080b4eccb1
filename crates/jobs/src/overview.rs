//! What each sandbox is doing, for a list of them all.

use std::time::Duration;

use belljar_network::ports::PublishedPort;
use belljar_sandbox::{Ports, Processes, Sandbox, SandboxInfo, SandboxState};
use belljar_wire::{ProcessInfo, Result};
use schemars::JsonSchema;
use serde::Serialize;

/// A sandbox that is stuck, or far away, must not hold up the list.
const PATIENCE: Duration = Duration::from_secs(3);

/// A sandbox and what it is doing. What could not be found out in time is `None`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Overview {
    /// What its record says.
    #[serde(flatten)]
    pub info: SandboxInfo,
    /// Whether it holds changes back that removing it would lose.
    pub holds_changes: Option<bool>,
    /// Its published ports.
    pub ports: Option<Vec<PublishedPort>>,
    /// Its processes that have not ended.
    pub running: Option<Vec<ProcessInfo>>,
}

pub async fn overview(sandbox: &Sandbox) -> Result<Overview> {
    let info = sandbox.summary()?;
    let is_running = info.state == SandboxState::Running;
    let holds_changes = async {
        let record = sandbox.record();
        match sandbox.folder().filter(|_| record.spec.is_overlay()) {
            None => Some(false),
            // The host has a remote sandbox's changes only as of the last time that it asked.
            Some(folder) => Some(sandbox.host().holds_changes(folder, record.clone()).await)
                .filter(|holds| *holds || !(is_running && record.spec.is_remote())),
        }
    };
    let ports = async {
        match Ports::of(sandbox) {
            Ok(ports) => ports.list().await.ok(),
            Err(_) => Some(Vec::new()),
        }
    };
    let running = async { Processes::running(sandbox).await.ok() };
    let (holds_changes, ports, running) =
        tokio::join!(in_time(holds_changes), in_time(ports), in_time(running));
    Ok(Overview { info, holds_changes, ports, running })
}

async fn in_time<T>(question: impl Future<Output = Option<T>>) -> Option<T> {
    tokio::time::timeout(PATIENCE, question).await.ok().flatten()
}
