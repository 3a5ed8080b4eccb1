//! One sandbox's folder.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use belljar_wire::bounds::PROMPTLY;
use belljar_wire::{Error, ErrorCode, Result, silent};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use super::Record;
use super::record::VERSION;
use crate::{Lock, json};

const RECORD: &str = "sandbox.json";
/// An empty file. It outlasts a power cut that leaves the record beside it empty.
const TEMPORARY_MARK: &str = "temporary";
const LONGEST_SOCKET_PATH: usize = 107;

#[derive(Clone, Debug)]
pub struct Folder {
    name: String,
    path: PathBuf,
}

#[derive(Clone, Copy)]
pub enum Socket {
    Guest,
    Keeper,
}

impl Folder {
    pub(super) fn new(name: &str, path: PathBuf) -> Self {
        Self { name: name.to_owned(), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The private home, `/tmp` and workspace, and the process records.
    pub fn data(&self) -> PathBuf {
        self.path.join("data")
    }

    /// The launcher holds it for as long as any process of the sandbox lives.
    pub fn running_lock(&self) -> PathBuf {
        self.path.join("running.lock")
    }

    /// The keeper holds it for as long as it lives.
    pub fn keeper_lock(&self) -> PathBuf {
        self.path.join("keeper.lock")
    }

    /// The lock for starting, stopping, changing and removing the sandbox.
    pub async fn lock(&self) -> Result<Lock> {
        Lock::exclusive(&self.path.join("lock")).await.map_err(|error| self.if_missing(error))
    }

    /// Nothing, if another holds it or the sandbox has gone.
    pub fn try_lock(&self) -> Option<Lock> {
        Lock::try_exclusive(&self.path.join("lock")).ok().flatten()
    }

    /// Where the guest keeps its processes' records and logs, if it runs on this host.
    pub fn processes(&self) -> PathBuf {
        self.data().join("processes")
    }

    /// It says why the last start took no snapshot.
    pub fn snapshot_warning(&self) -> PathBuf {
        self.path.join("no-snapshot")
    }

    pub fn is_temporary(&self) -> bool {
        self.load().map_or_else(
            |error| json::is_damaged(&error) && self.path.join(TEMPORARY_MARK).exists(),
            |record| record.is_temporary,
        )
    }

    pub fn is_running(&self) -> Result<bool> {
        let lock =
            Lock::try_shared(&self.running_lock()).map_err(|error| self.if_missing(error))?;
        Ok(lock.is_none())
    }

    pub fn record_file(&self) -> PathBuf {
        self.path.join(RECORD)
    }

    pub fn load(&self) -> Result<Record> {
        let repair = format!("repair it, or run `belljar rm --force {}`", self.name);
        json::load(&self.path.join(RECORD), VERSION, &repair)?.ok_or_else(|| self.missing())
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        let record = &Record { version: VERSION, ..record.clone() };
        let (path, mark) = (self.path.join(RECORD), self.path.join(TEMPORARY_MARK));
        // One that is resumed holds changes, which a power cut must not make a leftover.
        if !record.is_temporary || record.is_resumable {
            // First, so that the record's flush takes this along.
            crate::remove_tree(&mark)?;
            return json::save(&path, record);
        }
        File::create(&mark).map_err(|cause| Error::io("write", &mark, cause))?;
        json::save_unflushed(&path, record)
    }

    /// Nothing, if nobody listens there.
    pub fn connect(&self, socket: Socket) -> Result<Option<UnixStream>> {
        use io::ErrorKind::{ConnectionRefused, NotFound, WouldBlock};
        match self.at_socket(socket, connect) {
            Err(cause) if cause.kind() == WouldBlock => Err(silent()),
            Err(cause) if matches!(cause.kind(), ConnectionRefused | NotFound) => Ok(None),
            connected => connected.map(Some).map_err(|cause| Error::io("reach", &self.path, cause)),
        }
    }

    pub fn listen(&self, socket: Socket) -> Result<UnixListener> {
        let bind = |path: &Path| {
            let _ = std::fs::remove_file(path);
            UnixListener::bind(path)
        };
        self.at_socket(socket, bind).map_err(|cause| Error::io("listen in", &self.path, cause))
    }

    fn at_socket<T>(&self, socket: Socket, act: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let name = match socket {
            Socket::Guest => "guest.sock",
            Socket::Keeper => "keeper.sock",
        };
        let path = self.path.join(name);
        if path.as_os_str().len() <= LONGEST_SOCKET_PATH {
            return act(&path);
        }
        let folder = File::open(&self.path)?;
        act(Path::new(&format!("/proc/self/fd/{}/{name}", folder.as_raw_fd())))
    }

    fn if_missing(&self, error: Error) -> Error {
        if error.code() == ErrorCode::NotFound { self.missing() } else { error }
    }

    fn missing(&self) -> Error {
        Error::new(ErrorCode::NotFound, format!("there is no sandbox named {}", self.name))
            .with_hint("`belljar ls` lists them")
    }
}

/// A listener that has stopped accepting would otherwise block this thread for good.
fn connect(path: &Path) -> io::Result<UnixStream> {
    let socket =
        net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(PROMPTLY))?;
    let address = SocketAddrUnix::new(path)?;
    rustix::io::retry_on_intr(|| net::connect(&socket, &address))?;
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, None)?;
    Ok(socket.into())
}
