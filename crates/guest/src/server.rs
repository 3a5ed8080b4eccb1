//! Accepts calls until the sandbox is told to stop, or its time is up.

use std::cell::Cell;
use std::future::pending;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::Duration;

use belljar_jail::{Inside, held};
use belljar_wire::activity::{Report, StopCause};
use belljar_wire::network::{Carry, NetworkCall};
use belljar_wire::{
    Call, Confinement, Connection, Error, ErrorCode, FileCall, GuestConfig, Ready, Request, Result,
    VERSION, descriptors,
};
use rustix::net::SocketFlags;
use serde::de::IgnoredAny;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Notify;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, timeout};

use crate::activity::Activity;
use crate::children::Children;
use crate::delegate::{Reuse, delegate};
use crate::disk::Disk;
use crate::guest::Guest;
use crate::helper::Pool;
use crate::life::Lifetime;
use crate::meter::Meter;
use crate::process::{self, Table};
use crate::reports::Reports;
use crate::{renames, seeds, supervise};

/// How long callers get to read their last replies once every process has ended.
const FAREWELL: Duration = Duration::from_millis(500);
/// How long a stop waits for a folder that is being rebuilt. The next guest finishes the rest.
const LAST_RENAME: Duration = Duration::from_secs(4);
const OUT_OF_DESCRIPTORS_PAUSE: Duration = Duration::from_millis(50);

struct Server {
    guest: Rc<Guest>,
    open_calls: Rc<Activity>,
    lifetime: Lifetime,
    meter: Meter,
    stop: Notify,
    is_stopping: Cell<bool>,
}

pub fn run(
    config: GuestConfig,
    inside: Inside,
    held: held::Kinds,
    tether: OwnedFd,
    listener: Option<OwnedFd>,
    meter: Option<UnixStream>,
) -> Result<()> {
    seeds::plant(&config.home, &config.seeds);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::os("start the guest", cause))?;
    LocalSet::new().block_on(&runtime, async {
        let ready = Ready {
            landlock_files: inside.landlock.files,
            landlock_abstract_sockets: inside.landlock.abstract_sockets,
        };
        let unheard = |cause| Error::os("listen for held calls", cause);
        let (inbox, outbox) =
            held.is_any().then(UnixStream::pair).transpose().map_err(unheard)?.unzip();
        let records = inside.records.as_ref().filter(|_| held.renames).map(OwnedFd::try_clone);
        let reports = Rc::new(Reports::new(inside.records.is_some()));
        let guest = Rc::new(Guest {
            records: records.transpose().map_err(unheard)?,
            loosening: Default::default(),
            children: Children::new().map_err(|cause| Error::os("watch for signals", cause))?,
            helpers: Pool::new(outbox, held, inside.login),
            processes: Table::load(inside.records, config.log_limits)?,
            activity: Rc::default(),
            network: crate::network::Network::start(
                &config.network,
                inside.refusals,
                reports.clone(),
            )?,
            reports,
            disk: config
                .disk
                .as_ref()
                .zip(meter)
                .map(|(it, meter)| Disk::new(it.bytes, meter))
                .transpose()?,
            workload: inside.workload,
            config,
        });
        inbox.map_or(Ok(()), |inbox| crate::held::listen(&guest, inbox.into())).map_err(unheard)?;
        renames::mend(&guest).await;
        let listener =
            listener.map(|socket| belljar_jail::watch(socket, Interest::READABLE)).transpose();
        let listener = listener.map_err(|cause| Error::os("listen for calls", cause))?;
        let tether = Connection::new(tether)?;
        tether.send(&ready).await?;
        if listener.is_none() {
            // A sandbox without a socket was made for a call that is on its way now.
            guest.helpers.prepare(&guest.config, &guest.workload);
        }

        let (open_calls, stop, is_stopping) = Default::default();
        let (lifetime, meter) = (Lifetime::new(guest.clone()), Meter::new(guest.clone()));
        let server = Rc::new(Server { guest, open_calls, lifetime, meter, stop, is_stopping });
        tokio::select! {
            () = server.serve(&tether, listener) => {}
            () = server.guest.children.reap_forever(&server.guest.helpers) => {}
        }
        // Unwinding the tasks would record their processes as ended.
        belljar_jail::process::exit_now(0)
    })
}

async fn when<F: Future>(period: Option<Duration>, wait: impl FnOnce(Duration) -> F) -> F::Output {
    match period {
        Some(period) => wait(period).await,
        None => pending().await,
    }
}

impl Server {
    async fn serve(self: &Rc<Self>, tether: &Connection, listener: Option<AsyncFd<OwnedFd>>) {
        let Guest { config, activity, processes, .. } = &*self.guest;
        if !matches!(config.confinement, Confinement::Records | Confinement::Workspace { .. }) {
            supervise::autostart(&self.guest).await;
        }
        let cause = tokio::select! {
            never = self.meter.keep_reading() => match never {},
            () = self.accept_from_keeper(tether) => return,
            () = self.accept(listener) => None,
            () = self.stop.notified() => None,
            () = self.lifetime.is_up() => Some(StopCause::Ttl),
            () = when(config.idle_timeout, |period| activity.idle_for(period)) => {
                Some(StopCause::IdleTimeout)
            }
        };
        self.is_stopping.set(true);
        self.lifetime.resume();
        self.meter.read();
        processes.end_all().await;
        let _files_in_place = timeout(LAST_RENAME, self.guest.loosening.lock()).await;
        self.guest.network.close();
        self.guest.reports.tell(Report::Stopped(cause));
        let _ = timeout(FAREWELL, self.open_calls.idle()).await;
    }

    async fn accept_from_keeper(self: &Rc<Self>, tether: &Connection) {
        let socket = tether.writer.socket();
        let next = || socket.async_io(Interest::READABLE, || descriptors::receive(socket));
        while let Ok(streams) = next().await {
            streams.into_iter().for_each(|stream| self.begin(stream));
        }
    }

    async fn accept(self: &Rc<Self>, listener: Option<AsyncFd<OwnedFd>>) {
        let Some(listener) = listener else { return pending().await };
        let next = |socket: &OwnedFd| Ok(rustix::net::accept_with(socket, SocketFlags::CLOEXEC)?);
        loop {
            match listener.async_io(Interest::READABLE, next).await {
                Ok(stream) => self.begin(stream),
                Err(_) => sleep(OUT_OF_DESCRIPTORS_PAUSE).await,
            }
        }
    }

    fn begin(self: &Rc<Self>, stream: OwnedFd) {
        let (server, open) = (self.clone(), self.open_calls.begin());
        spawn_local(async move {
            let Ok(mut connection) = Connection::new(stream) else { return };
            if let Err(error) = server.answer(&mut connection).await {
                let _ = connection.writer.fail(&error).await;
            }
            drop(open);
        });
    }

    async fn answer(&self, connection: &mut Connection) -> Result<()> {
        let guest = &self.guest;
        let call = read_call(connection).await?;
        permit(guest.config.confinement, &call)?;
        if is_work(&call) && !matches!(call, Call::Changes(_)) || needs_answer_from_program(&call) {
            self.lifetime.resume();
        }
        // Work either holds off an idle stop or is turned away untouched, for the next guest.
        let _busy = match (&call, self.is_stopping.get()) {
            (call, _) if !is_work(call) => None,
            (_, false) => Some(guest.activity.begin()),
            // This caller reads no frame before it has been handed a socket.
            (Call::Network(NetworkCall::Connect { carry: Carry::Socket, .. }), true) => {
                return Ok(());
            }
            (_, true) => {
                return Err(Error::new(ErrorCode::SandboxStopped, "the sandbox is stopping"));
            }
        };
        if let Call::File(FileCall::Rename { from, to }) = &call {
            renames::prepare_call(guest, from, to).await;
        }
        if let Some(disk) = guest.disk().filter(|_| needs_room(&call)) {
            disk.look().await;
        }
        match call {
            Call::Run(command) => supervise::run(guest, command, connection).await,
            Call::Spawn(command) => connection.send(&supervise::spawn(guest, command).await?).await,
            Call::Attach { id, size } => {
                let _in_use = guest.activity.begin();
                supervise::attach(guest, id, size, connection).await
            }
            Call::Watch => guest.reports.watch(connection).await,
            Call::List => supervise::list(guest, connection).await,
            Call::Status { id } => connection.send(&supervise::status(guest, id)?).await,
            Call::Wait { id } => supervise::wait(guest, &id, connection).await,
            Call::Logs(query) => supervise::send_log(guest, &query, connection).await,
            Call::Stdin { id, close } => supervise::feed(guest, &id, close, connection).await,
            Call::Signal { id, signal } => {
                connection.send(&guest.processes.find(&id)?.signal(signal)?).await
            }
            Call::Cancel { id, signal, grace } => {
                supervise::cancel(guest, &id, signal, grace, connection).await
            }
            Call::Resize { id, size } => {
                connection.send(&guest.processes.find(&id)?.resize(size)?).await
            }
            Call::Usage => {
                let mut usage = process::usage(&guest.workload);
                usage.disk_bytes = guest.disk.as_ref().map(Disk::bytes);
                connection.send(&usage).await
            }
            Call::Life(call) => {
                self.meter.read();
                connection.send(&self.lifetime.answer(call).await?).await
            }
            Call::Shutdown => {
                // Before its processes end, and their memory with them.
                self.meter.read();
                self.stop.notify_one();
                guest.processes.end_all().await;
                drop(timeout(LAST_RENAME, guest.loosening.lock()).await);
                connection.send(&()).await
            }
            Call::StopIfIdle => {
                let is_idle = guest.activity.is_idle() && guest.processes.unfinished() == 0;
                if is_idle {
                    self.is_stopping.set(true);
                    self.stop.notify_one();
                }
                connection.send(&is_idle).await
            }
            Call::Network(call) => {
                crate::network::answer(&guest.network, &guest.activity, call, connection).await
            }
            Call::Check(call) => crate::check::answer(guest, call, connection).await,
            Call::Changes(call) => crate::changes::answer(guest, call, connection).await,
            Call::File(FileCall::Watch { .. }) => tokio::select! {
                ended = delegate(guest, call, connection, Reuse::No) => ended,
                // A stop would wait for it in vain.
                () = guest.processes.closed() => Ok(()),
            },
            Call::File(_) | Call::Text(_) | Call::Release(_) => {
                delegate(guest, call, connection, Reuse::Yes).await
            }
            Call::Script(_) => delegate(guest, call, connection, Reuse::No).await,
        }
    }
}

async fn read_call(connection: &mut Connection) -> Result<Call> {
    let frame = connection.reader.frame().await?;
    match frame.message::<Request<Call>>() {
        // Any version may stop a sandbox, or it could never be restarted.
        Ok(Request { call: Call::Shutdown, .. }) => Ok(Call::Shutdown),
        Ok(Request { version: VERSION, call }) => Ok(call),
        _ => {
            frame.message::<Request<IgnoredAny>>()?;
            let message = "the sandbox was started by another version of Belljar";
            Err(Error::new(ErrorCode::Conflict, message).with_hint("stop it and start it again"))
        }
    }
}

fn is_work(call: &Call) -> bool {
    use Call::{Changes, File, Network, Release, Run, Script, Spawn, Text};
    matches!(call, Run(_) | Spawn(_) | Script(_) | File(_) | Text(_) | Release(_) | Changes(_))
        || matches!(call, Network(NetworkCall::Connect { .. }))
}

/// Whether it matters to a call how much the sandbox stores.
fn needs_room(call: &Call) -> bool {
    use Call::{File, Release, Run, Script, Spawn, Text, Usage};
    matches!(call, Run(_) | Spawn(_) | Script(_) | File(_) | Text(_) | Release(_) | Usage)
}

fn needs_answer_from_program(call: &Call) -> bool {
    use Call::{Attach, Cancel, Check, Shutdown, Signal, Stdin};
    matches!(
        call,
        Attach { .. } | Cancel { .. } | Check(_) | Shutdown | Signal { .. } | Stdin { .. }
    )
}

fn permit(confinement: Confinement, call: &Call) -> Result<()> {
    match (confinement, call) {
        (Confinement::Workspace { .. }, Call::Run(_) | Call::Spawn(_) | Call::Script(_)) => {
            Err(Error::new(ErrorCode::PermissionDenied, "this sandbox runs no programs"))
        }
        (Confinement::Records, Call::List | Call::Status { .. } | Call::Wait { .. })
        | (Confinement::Records, Call::Logs(_) | Call::Cancel { .. } | Call::Shutdown) => Ok(()),
        (Confinement::Records, _) => {
            Err(Error::new(ErrorCode::SandboxStopped, "the sandbox is stopped"))
        }
        _ => Ok(()),
    }
}
