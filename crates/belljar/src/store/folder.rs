//! One sandbox's folder.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use belljar_wire::{Error, ErrorCode, Result};

use super::record::VERSION;
use super::{Lock, Record, json};

const RECORD: &str = "sandbox.json";
const LONGEST_SOCKET_PATH: usize = 107;

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    name: String,
    path: PathBuf,
}

#[derive(Clone, Copy)]
pub(crate) enum Socket {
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
        let path = self.path.join(RECORD);
        if !record.is_temporary {
            return json::save(&path, record);
        }
        // It need not survive a power cut.
        let write = || json::stage(&path, &serde_json::to_vec_pretty(record)?)?.commit();
        write().map_err(|cause| Error::io("write", &path, cause))
    }

    /// Nothing, if nobody listens there.
    pub fn connect(&self, socket: Socket) -> Result<Option<UnixStream>> {
        use io::ErrorKind::{ConnectionRefused, NotFound};
        match self.at_socket(socket, |path| UnixStream::connect(path)) {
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
