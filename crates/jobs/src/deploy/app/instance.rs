//! One process of one release.

use belljar_base::units::Time;
use belljar_sandbox::{Capture, LogOptions, Processes, Purpose, Sandbox};
use belljar_wire::release::{CheckCall, Health, Probe, ReleaseCall};
use belljar_wire::{Call, Error, ErrorCode, ProcessInfo, Result, Stream};

use super::NOTE;
use super::ledger::{Instance, Release};
use crate::deploy::install::{KEPT_OUTPUT, describe_end};
use crate::deploy::progress::Phase;

const SHOWN_LINES: u64 = 200;

impl Instance {
    pub async fn start(sandbox: &Sandbox, release: &Release) -> Result<Self> {
        let started = async {
            let port = choose_port(sandbox, release).await?;
            let mut command = release.plan.command_in(release.folder.path());
            command.environment.push(("PORT".into(), (&port.to_string()).into()));
            command.environment.push(("BELLJAR_RELEASE".into(), (&release.name()).into()));
            command.note = Some(NOTE.to_owned());
            (command.combined_log, command.lets_sandbox_idle) = (true, true);
            let process: ProcessInfo = sandbox.ask(&Call::Spawn(command), Purpose::Running).await?;
            Ok(Self { process: process.id, port })
        };
        started.await.map_err(|error| Phase::Launch.fail(error))
    }

    pub async fn await_health(&self, sandbox: &Sandbox, release: &Release) -> Result<()> {
        let (id, probe, timeout) =
            (self.process.clone(), release.probe(self.port), release.serving.health_timeout);
        let call = Call::Check(CheckCall::AwaitHealth { id, probe, timeout });
        let health = async { sandbox.call::<()>(&call, Purpose::Running).await?.1.receive().await };
        let (problem, exit_code) =
            match health.await.map_err(|error| Phase::HealthCheck.fail(error))? {
                Health::Healthy => return Ok(()),
                Health::Unhealthy(found) => {
                    (format!("was not healthy within {}: {found:.300}", Time(timeout)), None)
                }
                Health::Ended(outcome) => (describe_end(&outcome), outcome.exit_code),
            };
        let message = format!("the health check failed: release {} {problem}", release.name());
        let log = self.end_of_log(sandbox).await.unwrap_or_default();
        Err(Error::new(ErrorCode::HealthCheckFailed, message).with_command("app", exit_code, &log))
    }

    /// Its process, unless that has ended for good.
    pub async fn living(&self, sandbox: &Sandbox) -> Result<Option<ProcessInfo>> {
        match Processes::of(sandbox)?.status(&self.process).await {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            found => Ok(Some(found?)
                .filter(|it| !it.outcome.has_ended() && it.note.as_deref() == Some(NOTE))),
        }
    }

    pub async fn end(&self, sandbox: &Sandbox) -> Result<()> {
        Processes::of(sandbox)?.kill(&self.process).await.map(drop)
    }

    async fn end_of_log(&self, sandbox: &Sandbox) -> Result<String> {
        let options = LogOptions::new().stream(Stream::Combined).tail(SHOWN_LINES);
        let mut log = Processes::of(sandbox)?.logs(&self.process, options).await?;
        let mut kept = Capture::new(KEPT_OUTPUT);
        while let Some(chunk) = log.next().await? {
            kept.push(&chunk.bytes);
        }
        Ok(String::from_utf8_lossy(&kept.finish().0).into_owned())
    }
}

/// One probe, which does not keep the sandbox awake.
pub(super) async fn probe(sandbox: &Sandbox, probe: Probe) -> Result<Health> {
    let timeout = std::time::Duration::from_secs(5);
    sandbox.ask(&Call::Check(CheckCall::Health { probe, timeout }), Purpose::Running).await
}

async fn choose_port(sandbox: &Sandbox, release: &Release) -> Result<u16> {
    let Some(port) = release.serving.port else {
        return sandbox.ask(&Call::Release(ReleaseCall::FreePort), Purpose::Running).await;
    };
    match probe(sandbox, Probe { port, path: None }).await? {
        // It would pass the health check in the release's place.
        Health::Healthy => {
            Err(Error::new(ErrorCode::Conflict, format!("another program listens on port {port}")))
        }
        _ => Ok(port),
    }
}
