use std::fmt;
use std::path::PathBuf;

use belljar_wire::{Result, State, release};
use schemars::JsonSchema;
use serde::Serialize;

use super::instance::probe;
use super::ledger::{Instance, Ledger, Release};
use super::{App, no_app};
use crate::deploy::progress::Uploaded;

/// An app and its current release.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct AppStatus {
    /// Where it is served.
    pub url: String,
    /// The current release, such as `r3`.
    pub release: String,
    /// The release that a rollback would bring back.
    pub previous_release: Option<String>,
    /// When the current release was deployed, in milliseconds since 1970.
    pub deployed_at_ms: u64,
    /// Whether it runs.
    pub state: AppState,
    /// What its health check finds now.
    pub health: Health,
    /// Why it is unhealthy.
    pub health_detail: Option<String>,
    /// How often it has been started again after a crash, since it was deployed or woken.
    pub restarts: u32,
    /// The id of its process, which has its log.
    pub process: Option<String>,
    /// The release's folder, inside the sandbox.
    pub folder: PathBuf,
    /// What had to be sent. Only a deploy's own answer has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uploaded: Option<Uploaded>,
}

/// Whether an app runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AppState {
    /// Its program runs.
    Running,
    /// Its program has crashed, and will be started again.
    Restarting,
    /// Its sandbox is stopped. A request wakes it.
    Sleeping,
    /// It was stopped, or it could not be started.
    Stopped,
}

/// What an app's health check finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// It passes.
    Healthy,
    /// It fails.
    Unhealthy,
    /// The app is asleep or stopped, so it was not asked.
    Unknown,
}

impl App {
    /// Looks at the app and checks its health, without waking it or keeping it awake.
    pub async fn status(&self) -> Result<AppStatus> {
        let ledger = Ledger::of(&self.sandbox)?;
        let mut status = self.as_recorded(&ledger).await?;
        (status.state, status.health) = (AppState::Stopped, Health::Unknown);
        let (Some(release), Some(instance)) = (ledger.wanted(), &ledger.instance) else {
            return Ok(status);
        };
        let observed = self.observe(release, instance, &mut status).await;
        if !self.sandbox.is_running()? {
            (status.state, status.health) = (AppState::Sleeping, Health::Unknown);
            status.health_detail = None;
            return Ok(status);
        }
        observed.map(|()| status)
    }

    /// The status of an app that has just passed its health check.
    pub(super) async fn as_recorded(&self, ledger: &Ledger) -> Result<AppStatus> {
        let release = ledger.current.as_ref().ok_or_else(|| no_app(&self.sandbox))?;
        Ok(AppStatus {
            url: self.published().await?.ok_or_else(|| no_app(&self.sandbox))?.url,
            release: release.name(),
            previous_release: ledger.previous.as_ref().map(Release::name),
            deployed_at_ms: release.deployed_at_ms,
            state: AppState::Running,
            health: Health::Healthy,
            health_detail: None,
            restarts: 0,
            process: ledger.instance.as_ref().map(|instance| instance.process.clone()),
            folder: release.folder.to_string_lossy().into_owned().into(),
            uploaded: None,
        })
    }

    async fn observe(
        &self,
        release: &Release,
        instance: &Instance,
        status: &mut AppStatus,
    ) -> Result<()> {
        let Some(process) = instance.living(&self.sandbox).await? else { return Ok(()) };
        status.restarts = process.restarts;
        status.state = match process.outcome.state {
            State::Running => AppState::Running,
            _ => AppState::Restarting,
        };
        (status.health, status.health_detail) =
            match probe(&self.sandbox, release.probe(instance.port)).await? {
                release::Health::Unhealthy(found) => (Health::Unhealthy, Some(found)),
                _ => (Health::Healthy, None),
            };
        Ok(())
    }
}

impl fmt::Display for AppState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Health {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
