//! Starts a guest on this host, and holds its tether.

pub mod spare;

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use belljar_jail::Plan;
use belljar_jail::cgroup::{Limits, NO_DELEGATION_V2, launcher_environment, launcher_prefix};
use belljar_storage::{Folder, Lock};
use belljar_wire::{
    Capability, Confinement, Connection, Error, ErrorCode, Guest, GuestConfig, Hold, Launch,
    Result, descriptors,
};
use rustix::process::{Pid, WaitOptions};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncReadExt, Interest};
use tokio::process::Command;
use tokio::sync::watch;

/// The first argument that makes the binary a launcher.
pub const LAUNCHER_ARGUMENT: &str = "__jail";

/// A launcher that waits to be told what to build. Dropping it ends it.
pub struct Launcher {
    child: Child,
    tether: Connection,
    /// The limit for which systemd was asked for a cgroup.
    delegated: Option<Capability>,
    is_detached: bool,
}

enum Child {
    Program(Box<tokio::process::Child>),
    /// With a descriptor that becomes readable when it has exited.
    Fork(Pid, AsyncFd<OwnedFd>),
}

impl Child {
    /// Says how it ended.
    async fn wait(self) -> String {
        let status = match self {
            Self::Program(mut child) => child.wait().await,
            Self::Fork(pid, exited) => exited.readable().await.and_then(|_| {
                let reaped = rustix::process::waitpid(Some(pid), WaitOptions::empty())?;
                Ok(ExitStatus::from_raw(reaped.map_or(0, |(_, status)| status.as_raw())))
            }),
        };
        status.map_or_else(|cause| cause.to_string(), |status| status.to_string())
    }
}

/// For a guest that can only read the records of a stopped sandbox.
pub fn records_launch(folder: &Folder) -> Launch<Plan> {
    Launch {
        jail: None,
        records: Some(folder.processes()).filter(|records| records.exists()),
        guest: GuestConfig { confinement: Confinement::Records, ..GuestConfig::default() },
    }
}

impl Launcher {
    pub fn spawn(binary: &Path, limits: &Limits) -> Result<Self> {
        Self::spawn_as(vec![binary.into()], limits)
    }

    /// `program` is the words that run the binary.
    pub fn spawn_as(program: Vec<OsString>, limits: &Limits) -> Result<Self> {
        let mut words = launcher_prefix(limits);
        if words.is_empty()
            && let Some(spare) = Self::spare()
        {
            return Ok(spare);
        }
        let (ours, theirs) =
            UnixStream::pair().map_err(|cause| Error::os("make a socket", cause))?;
        let asked = [
            (limits.memory.is_some(), Capability::Memory),
            (limits.cpus.is_some(), Capability::Cpus),
        ];
        let first = asked.into_iter().find_map(|(is_set, limit)| is_set.then_some(limit));
        let delegated = (!words.is_empty()).then(|| first.unwrap_or(Capability::Pids));
        words.extend(program.into_iter().chain([LAUNCHER_ARGUMENT.into()]));

        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env_clear().stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        command.stderr(if delegated.is_some() { Stdio::piped() } else { Stdio::null() });
        if delegated.is_none() {
            command.arg0("belljar");
        }
        command.envs(launcher_environment(limits));
        let child = command.spawn().map_err(|cause| {
            Error::io("run", &words[0], cause).with_code(ErrorCode::ProviderUnavailable)
        })?;
        Ok(Self {
            child: Child::Program(child.into()),
            tether: Connection::new(ours)?,
            delegated,
            is_detached: false,
        })
    }

    /// A detached launcher is handed this end of its tether too, so it never sees a hang-up.
    pub fn detached(self, is_detached: bool) -> Self {
        Self { is_detached, ..self }
    }

    fn spare() -> Option<Self> {
        let (pid, tether) = spare::take()?;
        let exited = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok()?;
        let child = Child::Fork(pid, belljar_jail::watch(exited, Interest::READABLE).ok()?);
        Some(Self {
            child,
            tether: Connection::new(tether).ok()?,
            delegated: None,
            is_detached: false,
        })
    }

    /// `handed` is the socket on which the guest takes calls, and the lock that says it runs.
    pub async fn launch(
        mut self,
        launch: &Launch<Plan>,
        handed: Option<(UnixListener, Lock)>,
        hold: Option<Hold>,
    ) -> Result<Guest> {
        let (inquiries, answers) =
            UnixStream::pair().map_err(|cause| Error::os("make a socket", cause))?;
        let inquiries = Connection::new(inquiries)?;
        let mut carried = vec![answers.as_fd()];
        carried.extend(handed.iter().flat_map(|(listener, lock)| [listener.as_fd(), lock.as_fd()]));
        carried.extend(self.is_detached.then(|| self.tether.writer.socket().as_fd()));
        // If the launcher has died, the reply says more than these errors do.
        if descriptors::send(self.tether.writer.socket(), &carried).is_ok() {
            match self.tether.send(launch).await {
                Err(error) if error.code() != ErrorCode::SandboxStopped => return Err(error),
                _ => {}
            }
        }
        drop((answers, handed));
        let ready = match self.tether.receive().await {
            Ok(ready) => ready,
            Err(error) => return Err(self.failure(error).await),
        };
        let (exited, launcher) = watch::channel(());
        let child = self.child;
        tokio::spawn(async move {
            child.wait().await;
            drop((exited, hold));
        });
        Ok(Guest::local(ready, self.tether, inquiries, launcher))
    }

    /// Waits for the launcher to clean up, and explains a death without a word.
    async fn failure(mut self, error: Error) -> Error {
        drop(self.tether);
        let mut said = String::new();
        if let Child::Program(child) = &mut self.child
            && let Some(stderr) = child.stderr.take()
        {
            let _ = stderr.take(4096).read_to_string(&mut said).await;
        }
        let status = self.child.wait().await;
        match (error.code(), self.delegated) {
            (ErrorCode::SandboxStopped, Some(capability)) if !said.is_empty() => {
                let message = format!("systemd gave no cgroup: {}", said.trim());
                Error::new(ErrorCode::CapabilityUnavailable, message)
                    .with_capability(capability)
                    .with_hint(NO_DELEGATION_V2)
            }
            (ErrorCode::SandboxStopped, _) => {
                let message = format!("the sandbox died while it was starting ({status})");
                Error::new(ErrorCode::ProviderUnavailable, message)
            }
            _ => error,
        }
    }
}
