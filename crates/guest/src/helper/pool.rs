use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use belljar_jail::cgroup::{Exemption, Workload};
use belljar_jail::held::Kinds;
use belljar_jail::{Owner, process};
use belljar_wire::{CommandSpec, Confinement, Connection, Error, ErrorCode, GuestConfig, Result};
use rustix::process::{Pid, Resource, Rlimit, Signal};
use tokio::sync::{RwLock, RwLockWriteGuard};

use super::{Job, Report, work};

/// A spare helper saves the next command a fork, and costs memory until then.
const MOST_SPARE: usize = 2;

pub struct Pool {
    login: Option<Owner>,
    spare: RefCell<Vec<Helper>>,
    living: RefCell<HashMap<i32, Exemption>>,
    /// The caller's limit. The guest needs more, and programs that use `select` need no more.
    open_files: Rlimit,
    /// Locked for writing while the sandbox is paused.
    gate: RwLock<()>,
    /// Where helpers send the listeners for their held calls, if any are held.
    outbox: Option<UnixStream>,
    held: Kinds,
    is_writing_forbidden: Cell<bool>,
}

/// Dropping it lets the helper exit once its job is done.
pub struct Helper {
    pub pid: i32,
    pub connection: Connection,
}

/// A helper's first word on a job.
pub enum Reply {
    Pid(i32),
    Report(Report),
}

impl Pool {
    pub fn new(outbox: Option<UnixStream>, held: Kinds, login: Option<Owner>) -> Self {
        let open_files = rustix::process::getrlimit(Resource::Nofile);
        let raised = Rlimit { current: open_files.maximum, ..open_files };
        let _ = rustix::process::setrlimit(Resource::Nofile, raised);
        Self {
            spare: RefCell::default(),
            living: RefCell::default(),
            open_files,
            gate: RwLock::default(),
            outbox,
            held,
            login,
            is_writing_forbidden: Cell::new(false),
        }
    }

    pub fn has_overlays(&self) -> bool {
        self.held.renames
    }

    /// Gives `job` to a spare helper or, if none of those is still alive, to a new one.
    pub async fn assign(
        &self,
        config: &GuestConfig,
        workload: &Workload,
        job: &Job<&CommandSpec>,
        descriptors: &[BorrowedFd<'_>],
    ) -> Result<(Helper, Reply)> {
        drop(self.gate.read().await);
        loop {
            let spare = self.spare.borrow_mut().pop();
            let is_new = spare.is_none();
            let mut helper = spare.map_or_else(|| self.fork(config, workload), Ok)?;
            match helper.offer(job, descriptors).await {
                Ok(reply) => return Ok((helper, reply)),
                Err(error) if error.code() != ErrorCode::SandboxStopped => return Err(error),
                Err(_) if is_new => return Err(killed()),
                Err(_) => {}
            }
        }
    }

    /// Until this is dropped no job is assigned, and a helper that is stopped stays so.
    pub async fn suspend(&self) -> RwLockWriteGuard<'_, ()> {
        self.gate.write().await
    }

    /// Keeps helpers, and the programs that they start from now on, from adding to any file.
    pub fn forbid_writing(&self, is_forbidden: bool) {
        if self.is_writing_forbidden.replace(is_forbidden) != is_forbidden {
            self.living.borrow().keys().for_each(|pid| self.limit_files(*pid));
        }
    }

    fn limit_files(&self, helper: i32) {
        let own = rustix::process::getrlimit(Resource::Fsize);
        let current = if self.is_writing_forbidden.get() { Some(0) } else { own.current };
        // It fails only for a helper that has died.
        let _ = rustix::process::prlimit(
            Pid::from_raw(helper),
            Resource::Fsize,
            Rlimit { current, ..own },
        );
    }

    /// Continues a helper that the workload has stopped.
    pub fn wake(&self, pid: i32) {
        if self.gate.try_read().is_ok() {
            self.signal(pid, Signal::CONT);
        }
    }

    /// Continues those that the workload stopped while the pool was suspended.
    pub fn wake_all(&self) {
        self.living.borrow().keys().for_each(|pid| self.signal(*pid, Signal::CONT));
    }

    /// Forks a helper ahead of its job. If that fails, so will the job, which can say why.
    pub fn prepare(&self, config: &GuestConfig, workload: &Workload) {
        if config.confinement != Confinement::Records {
            self.fork(config, workload).into_iter().for_each(|helper| self.release(helper));
        }
    }

    /// Takes back a helper that has reported its job done.
    pub fn release(&self, helper: Helper) {
        let mut spare = self.spare.borrow_mut();
        if spare.len() < MOST_SPARE {
            spare.push(helper);
        }
    }

    /// Lets the helpers that have no job exit.
    pub fn dismiss_spares(&self) {
        self.spare.take();
    }

    /// Notes that a child has been reaped.
    pub fn forget(&self, pid: i32) {
        if self.living.borrow_mut().remove(&pid).is_some() {
            self.spare.borrow_mut().retain(|helper| helper.pid != pid);
        }
    }

    /// Does nothing unless `pid` is a helper that has not been reaped.
    pub fn signal(&self, pid: i32, signal: Signal) {
        if self.living.borrow().contains_key(&pid) {
            let _ = process::send_signal(pid, signal.as_raw());
        }
    }

    fn fork(&self, config: &GuestConfig, workload: &Workload) -> Result<Helper> {
        let failed = |cause: io::Error| Error::os("start a helper", cause);
        let (ours, theirs) = UnixStream::pair().map_err(failed)?;
        let outbox = self.outbox.as_ref().map(UnixStream::try_clone).transpose().map_err(failed)?;
        let sockets = outbox.iter().chain([&theirs]).map(AsRawFd::as_raw_fd);
        let kept: Vec<_> = workload.entrances().chain(sockets).collect();
        let body = || {
            work::serve(
                theirs,
                outbox.map(|it| (it, self.held)),
                config,
                workload,
                self.open_files,
                self.login,
            )
        };
        let exemption = workload.exempt_one().map_err(failed)?;
        let pid = process::fork_helper(&kept, body).map_err(failed)?.as_raw_pid();
        self.living.borrow_mut().insert(pid, exemption);
        if self.is_writing_forbidden.get() {
            self.limit_files(pid);
        }
        Ok(Helper { pid, connection: Connection::new(ours)? })
    }
}

impl Helper {
    /// Safe to cancel.
    pub async fn reply(&mut self) -> Result<Reply> {
        let frame = self.connection.reader.frame().await?;
        match <[u8; 4]>::try_from(frame.payload) {
            Ok(pid) if frame.kind == belljar_wire::Kind::Data => {
                Ok(Reply::Pid(i32::from_le_bytes(pid)))
            }
            _ => frame.message().map(Reply::Report),
        }
    }

    async fn offer(
        &mut self,
        job: &Job<&CommandSpec>,
        carried: &[BorrowedFd<'_>],
    ) -> Result<Reply> {
        let writer = &self.connection.writer;
        match writer.send_after(carried, job).await {
            Err(error) if error.code() != ErrorCode::SandboxStopped => return Err(error),
            // A helper that could not set itself up has said why, so the reply is read in any case.
            Err(_) => drop(rustix::net::shutdown(writer.socket(), rustix::net::Shutdown::Write)),
            Ok(()) => {}
        }
        self.reply().await
    }
}

pub fn killed() -> Error {
    Error::new(ErrorCode::LimitExceeded, "the process that served the call was killed")
        .with_hint("the sandbox is out of memory, or a program in it kills other processes")
}
