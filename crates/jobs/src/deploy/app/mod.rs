//! Apps: HTTP servers behind a URL that outlasts their releases.

mod instance;
mod ledger;
mod proxy;
mod rollout;
mod spec;
mod status;

use std::net::SocketAddr;

use belljar_network::PublishedPort;
use belljar_sandbox::{Host, KeeperCall, LogOptions, Logs, Ports, Processes, Sandbox};
use belljar_spec::SandboxSpec;
use belljar_wire::{Capability, Error, ErrorCode, OsText, Result};
use serde_json::json;

use self::ledger::{Ledger, Release, release_folder};
use self::rollout::Request;
pub use self::rollout::resident;
pub use self::spec::AppSpec;
pub use self::status::{AppState, AppStatus, Health};
use super::deployment::Deployment;
use super::progress::{Listener, Progress};
use super::records;
use super::source::Source;

pub(crate) const ROUTE: &str = "app";
const NEEDS: (&str, &[Capability]) =
    ("an app", &[Capability::Exec, Capability::Processes, Capability::Ports]);
/// Marks a process as the app's.
const NOTE: &str = "app";
/// A route needs a target before its first release has a port. No request is sent there.
const NO_PORT_YET: u16 = 1;

/// A sandbox's app, whoever deployed it. It comes from `Sandbox::app`.
#[derive(Clone, Debug)]
pub struct App {
    sandbox: Sandbox,
    ports: Ports,
}

pub async fn deploy_app(
    host: &Host,
    name: &str,
    spec: SandboxSpec,
    source: Source,
    app: AppSpec,
) -> Result<AppStatus> {
    app.check()?;
    let AppSpec { command, serving, listen } = app;
    let (deployment, plan) = Deployment::begin(host, name, spec, source, command, NEEDS).await?;
    let app = App::of(&deployment.sandbox)?;
    let ledger = app.settled().await?;
    deployment.preflight(&plan).await?;
    app.publish(&ledger, listen).await?;
    let deployed = async {
        let uploaded = deployment.upload().await?;
        if deployment.needs_install(&plan).await? {
            deployment.install(&plan).await?;
        }
        let number = ledger.last_number + 1;
        let folder = deployment
            .check_out(&plan, &release_folder(number), ledger.spare.clone(), true)
            .await?;
        let (folder, deployed_at_ms) = (OsText(folder.into()), records::now_ms());
        let release = Release { number, plan, serving, folder, deployed_at_ms };
        let status = app.run(release, &deployment.listener).await?;
        Ok(AppStatus { uploaded: Some(uploaded), ..status })
    };
    let deployed = deployed.await;
    if deployed.is_err() && Ledger::of(&app.sandbox).is_ok_and(|it| it.current.is_none()) {
        let _ = app.ports.close_route(ROUTE).await;
    }
    deployed
}

impl App {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        let (needed_by, capabilities) = NEEDS;
        capabilities.iter().try_for_each(|needed| sandbox.require(*needed, needed_by))?;
        Ok(Self { sandbox: sandbox.clone(), ports: Ports::of(sandbox)? })
    }

    /// Brings back the previous release, with its own command and variables, as a deploy would.
    /// The two change places.
    pub async fn rollback(&self) -> Result<AppStatus> {
        let (_turn, ledger) = self.take_turn().await?;
        let previous = ledger.previous.ok_or_else(|| {
            let message = format!("the app {} has no previous release", self.sandbox.name());
            Error::new(ErrorCode::NotFound, message)
        })?;
        self.run(previous, &Listener::default()).await
    }

    /// Starts the current release anew, as a deploy would, whether it runs or has been stopped.
    pub async fn restart(&self) -> Result<AppStatus> {
        let (_turn, ledger) = self.take_turn().await?;
        self.run(ledger.current.ok_or_else(|| no_app(&self.sandbox))?, &Listener::default()).await
    }

    /// Lets its requests finish, and ends it. Until it is started again, its URL answers 503.
    pub async fn stop(&self) -> Result<AppStatus> {
        let (_turn, ledger) = self.take_turn().await?;
        let current = ledger.current.ok_or_else(|| no_app(&self.sandbox))?;
        self.ask(Request::Stop(current.serving.drain_timeout), &Listener::default()).await?;
        self.status().await
    }

    /// Reads the log of the current release's latest process.
    pub async fn logs(&self, options: LogOptions) -> Result<Logs> {
        Processes::of(&self.sandbox)?.logs(&self.process_id().await?, options).await
    }

    /// The id of its process. Where no release has become healthy yet, it is the process of the last that was tried.
    pub async fn process_id(&self) -> Result<String> {
        if let Some(instance) = Ledger::of(&self.sandbox)?.instance {
            return Ok(instance.process);
        }
        let mut processes = Processes::of(&self.sandbox)?.list().await?.into_iter();
        let tried = processes.rfind(|process| process.note.as_deref() == Some(NOTE));
        tried.map(|process| process.id).ok_or_else(|| no_app(&self.sandbox))
    }

    /// Where the host listens for it.
    pub async fn published(&self) -> Result<Option<PublishedPort>> {
        Ok(self.ports.list().await?.into_iter().find(|port| port.route.as_deref() == Some(ROUTE)))
    }

    async fn take_turn(&self) -> Result<(Deployment, Ledger)> {
        let turn = Deployment::take_turn(self.sandbox.clone(), Listener::default()).await?;
        let ledger = self.settled().await?;
        if ledger.current.is_none() { Err(no_app(&self.sandbox)) } else { Ok((turn, ledger)) }
    }

    /// The keeper may still be winding up the work of a deployer that was killed.
    async fn settled(&self) -> Result<Ledger> {
        self.ask(Request::Settle, &Listener::default()).await?;
        Ledger::of(&self.sandbox)
    }

    /// Makes sure of the URL. Only that of an app that is not serving can move.
    async fn publish(&self, ledger: &Ledger, address: Option<SocketAddr>) -> Result<()> {
        let open = || self.ports.open_route(ROUTE, NO_PORT_YET, address);
        match open().await {
            Err(error)
                if error.code() == ErrorCode::Conflict && self.published().await?.is_some() =>
            {
                if ledger.wanted().is_some() || address.is_none() {
                    let hint = format!(
                        "to move its URL, run `belljar app stop {}` and deploy with --listen",
                        self.sandbox.name()
                    );
                    return Err(error.with_hint(hint));
                }
                self.ports.close_route(ROUTE).await?;
                open().await.map(drop)
            }
            opened => opened.map(drop),
        }
    }

    async fn run(&self, release: Release, listener: &Listener) -> Result<AppStatus> {
        self.ports.open_route(ROUTE, NO_PORT_YET, None).await?;
        self.ask(Request::Run(release.into()), listener).await?;
        self.as_recorded(&Ledger::of(&self.sandbox)?).await
    }

    async fn ask(&self, request: Request, listener: &Listener) -> Result<()> {
        let ((), mut keeper) = self.sandbox.reach_keeper(&KeeperCall::App(json!(request))).await?;
        while let Some(phase) = keeper.reader.frame().await?.item()? {
            listener.tell(Progress::Began(phase));
        }
        Ok(())
    }
}

/// The installs whose packages the app's releases link to.
pub(super) fn installs_in_use(sandbox: &Sandbox) -> Result<Vec<String>> {
    let Ledger { current, previous, .. } = Ledger::of(sandbox)?;
    Ok(current.iter().chain(&previous).filter_map(|release| release.plan.install_key()).collect())
}

fn no_app(sandbox: &Sandbox) -> Error {
    Error::new(ErrorCode::NotFound, format!("the sandbox {} has no app", sandbox.name()))
        .with_hint("deploy one with `belljar app deploy`")
}
