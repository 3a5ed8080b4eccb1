//! The keeper's side of an app. It replaces one release with another, so that a deployer that is
//! killed leaves nothing half done, and starts the current one whenever the sandbox starts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use belljar_network::Route;
use belljar_sandbox::{Keeper, Purpose, Resident, Sandbox};
use belljar_wire::release::{Donor, ReleaseCall};
use belljar_wire::{Call, Connection, Error, Guest, OsText, Result};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::ROUTE;
use super::ledger::{Instance, Ledger, Release};
use crate::deploy::progress::Phase;
use crate::deploy::records;

/// In the sandbox's store.
const SPARE_FOLDER: &str = "app/spare";

/// What the keeper can be asked about its app. Each answers `()` at once.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    /// Then an end, once no change is under way.
    Settle,
    /// Then each `Phase` as it begins, and an end. Hanging up before the switch calls it off.
    Run(Box<Release>),
    /// Then an end, once its requests and its processes have ended.
    Stop(Duration),
}

pub(super) struct Steward {
    pub keeper: Arc<Keeper>,
    /// Held while the ledger or the app's processes are changed.
    turn: Mutex<()>,
    /// Spares each request a look at the ledger. Only true is to be trusted.
    is_known_to_be_wanted: AtomicBool,
}

struct Rollout<'a> {
    keeper: &'a Keeper,
    sandbox: Sandbox,
    route: Arc<Route>,
    ledger: Ledger,
}

/// An app's part of its sandbox's keeper.
pub fn resident(keeper: Arc<Keeper>) -> Arc<dyn Resident> {
    Arc::new(Steward { keeper, turn: Mutex::default(), is_known_to_be_wanted: false.into() })
}

impl Resident for Steward {
    /// Starts the app. Its requests wait meanwhile.
    fn revive(self: Arc<Self>) {
        if self.keeper.folder.as_ref().is_some_and(belljar_sandbox::is_reserved) {
            return;
        }
        let Some(route) = self.keeper.route(ROUTE).ok().filter(|_| self.is_wanted()) else {
            return;
        };
        let held = route.hold();
        tokio::spawn(async move {
            let (_held, _turn) = (held, self.turn.lock().await);
            if let Err(error) = async { Rollout::new(&self.keeper)?.revive().await }.await {
                eprintln!("cannot start the app: {error}");
            }
        });
    }

    fn answer<'a>(
        self: Arc<Self>,
        request: Value,
        caller: &'a Connection,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.carry_out(serde_json::from_value(request).map_err(Error::protocol)?, caller).await
        })
    }

    fn serve(self: Arc<Self>, route: Arc<Route>, client: TcpStream) -> BoxFuture<'static, ()> {
        Box::pin(super::proxy::serve(self, route, client))
    }
}

impl Steward {
    async fn carry_out(&self, request: Request, caller: &Connection) -> Result<()> {
        let keeper = &self.keeper;
        caller.send(&()).await?;
        let _turn = self.turn.lock().await;
        match request {
            Request::Settle => {}
            Request::Run(release) => {
                // Work of any kind starts the idle time anew, so the sandbox is awake for the launch.
                let work = |guest: Arc<Guest>| async move {
                    guest.call::<u16>(&Call::Release(ReleaseCall::FreePort)).await
                };
                keeper.when_awake(work).await?;
                Rollout::new(keeper)?.run(*release, caller).await?;
                let _ = caller.writer.end().await;
                // The deployer has its answer, and a spare only saves the next one time.
                let _ = async { Rollout::new(keeper)?.make_spare().await }.await;
                return Ok(());
            }
            Request::Stop(patience) => {
                Rollout::new(keeper)?.stop(patience, &self.is_known_to_be_wanted).await?
            }
        }
        caller.writer.end().await
    }

    /// Whether there is a release to serve.
    pub(super) fn is_wanted(&self) -> bool {
        let known = &self.is_known_to_be_wanted;
        if !known.load(Ordering::Relaxed) {
            let ledger =
                self.keeper.folder.as_ref().map(|folder| Ledger::load(&records::folder_in(folder)));
            known.store(matches!(ledger, Some(Ok(it)) if it.wanted().is_some()), Ordering::Relaxed);
        }
        known.load(Ordering::Relaxed)
    }
}

impl<'a> Rollout<'a> {
    fn new(keeper: &'a Keeper) -> Result<Self> {
        let sandbox = Sandbox::open(&keeper.host, &keeper.name)?.without_starting();
        Ok(Self { route: keeper.route(ROUTE)?, ledger: Ledger::of(&sandbox)?, keeper, sandbox })
    }

    async fn run(&mut self, release: Release, caller: &Connection) -> Result<()> {
        let (mut old, patience) = (self.living().await?, release.serving.drain_timeout);
        let mut held = None;
        if let Some(in_the_way) = old.take_if(|old| Some(old.port) == release.serving.port) {
            held = Some(self.route.hold());
            let _ = caller.send(&Phase::Drain).await;
            let _ =
                timeout(patience, self.route.switch(&self.keeper.ports, in_the_way.port)?).await;
            in_the_way.end(&self.sandbox).await?;
        }
        let drained = match self.switch_to(&release, caller).await {
            Ok(drained) => drained,
            Err(error) => return Err(self.recover(release, error).await),
        };
        drop(held);
        let Some(old) = old else { return Ok(()) };
        let _ = caller.send(&Phase::Drain).await;
        let _ = timeout(patience, drained).await;
        // It fails only where the sandbox has stopped, and the process with it.
        let _ = old.end(&self.sandbox).await;
        Ok(())
    }

    /// Starts `release` and, once it is healthy, leads the URL to it. The result completes when the
    /// requests from before have ended.
    async fn switch_to(
        &mut self,
        release: &Release,
        caller: &Connection,
    ) -> Result<impl Future<Output = ()> + use<>> {
        let _ = caller.send(&Phase::Launch).await;
        let instance = Instance::start(&self.sandbox, release).await?;
        let _ = caller.send(&Phase::HealthCheck).await;
        let healthy = tokio::select! {
            healthy = instance.await_health(&self.sandbox, release) => healthy,
            () = caller.writer.closed() => Err(Error::invalid("the deploy was called off")),
        };
        let mut ledger = self.ledger.clone();
        ledger.promote(release.clone(), instance.clone());
        let saved = healthy.and_then(|()| ledger.save(&self.sandbox));
        let switched = saved.and_then(|()| self.route.switch(&self.keeper.ports, instance.port));
        if switched.is_err() {
            let _ = instance.end(&self.sandbox).await;
        }
        switched
    }

    /// Puts back what was there before `release` failed with `error`, and says so in the error.
    async fn recover(&mut self, release: Release, error: Error) -> Error {
        self.ledger.reject(release);
        let recovered = async {
            self.ledger.save(&self.sandbox)?;
            self.revive().await
        };
        match (recovered.await, self.ledger.wanted().map(Release::name)) {
            (Ok(()), None) => error,
            (Ok(()), Some(name)) => error.with_hint(format!("release {name} is still serving")),
            (Err(cause), _) => {
                error.with_hint(format!("the old release is not back: {}", cause.message()))
            }
        }
    }

    /// Starts the current release unless it runs. An unhealthy one is left to its restarts.
    async fn revive(&mut self) -> Result<()> {
        let Some(release) = self.ledger.wanted().cloned() else { return Ok(()) };
        if self.living().await?.is_some() {
            return Ok(());
        }
        let instance = Instance::start(&self.sandbox, &release).await?;
        self.ledger.instance = Some(instance.clone());
        self.ledger.save(&self.sandbox)?;
        drop(self.route.switch(&self.keeper.ports, instance.port)?);
        instance.await_health(&self.sandbox, &release).await
    }

    /// Until a release has been retired, there is no folder for the next to be made of.
    async fn make_spare(&mut self) -> Result<()> {
        let lacks_one = |release: &&Release| release.plan.is_large && self.ledger.spare.is_none();
        let Some(current) = self.ledger.current.as_ref().filter(lacks_one) else { return Ok(()) };
        let (release, folder) = (current.plan.files.clone(), SPARE_FOLDER.to_owned());
        let spare =
            Donor { folder: folder.clone(), release: release.clone(), keeps_outputs: false };
        let call =
            ReleaseCall::CheckOut { release, folder, install: None, donor: None, is_lasting: true };
        self.sandbox.ask::<OsText>(&Call::Release(call), Purpose::Running).await?;
        self.ledger.spare = Some(spare);
        self.ledger.save(&self.sandbox)
    }

    async fn stop(&mut self, patience: Duration, is_known_to_be_wanted: &AtomicBool) -> Result<()> {
        self.ledger.is_stopped = true;
        self.ledger.save(&self.sandbox)?;
        is_known_to_be_wanted.store(false, Ordering::Relaxed);
        let Some(instance) = self.living().await? else { return Ok(()) };
        let _ = timeout(patience, self.route.switch(&self.keeper.ports, instance.port)?).await;
        instance.end(&self.sandbox).await
    }

    async fn living(&self) -> Result<Option<Instance>> {
        let Some(instance) = &self.ledger.instance else { return Ok(None) };
        Ok(instance.living(&self.sandbox).await?.map(|_| instance.clone()))
    }
}
