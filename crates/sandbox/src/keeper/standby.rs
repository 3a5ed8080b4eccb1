//! A process that takes over from a keeper that is killed. It holds the published ports open, so
//! their clients wait and are not refused. Only a keeper with lasting ports has one.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use belljar_wire::{Connection, descriptors};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::{KEEPER_ARGUMENT, Keeper, locked};

pub(super) const STANDBY: &str = "standby";
pub(super) const HEIR: &str = "heir";
/// Between successors, so that a process that dies at once costs little.
const PAUSE: Duration = Duration::from_millis(250);

/// What passes from a keeper to the next.
pub(super) struct Estate {
    pub lock: OwnedFd,
    /// Where it takes calls.
    pub socket: OwnedFd,
    pub ports: Vec<std::net::TcpListener>,
}

#[derive(Default)]
pub struct Standby {
    /// Its ports are those of the last keeper that this one has yet to take up.
    estate: Mutex<Option<Estate>>,
    process: Mutex<Option<(Child, JoinHandle<()>)>>,
}

impl Estate {
    /// Returns once the sender has hung up.
    pub fn receive(stream: impl AsFd) -> io::Result<Self> {
        let mut all = std::iter::from_fn(|| descriptors::receive(&stream).ok()).flatten();
        let (lock, socket) = all.next().zip(all.next()).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self { lock, socket, ports: all.map(Into::into).collect() })
    }

    /// This binary as a command with the estate and `ports` on its stdin, and the other end of that.
    fn bequeath<'a>(
        &'a self,
        ports: impl Iterator<Item = BorrowedFd<'a>>,
    ) -> io::Result<(Command, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        let all: Vec<_> =
            [self.lock.as_fd(), self.socket.as_fd()].into_iter().chain(ports).collect();
        all.chunks(descriptors::MOST).try_for_each(|some| descriptors::send(&ours, some))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("belljar").arg(KEEPER_ARGUMENT);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        Ok((command, ours))
    }
}

impl Standby {
    pub(super) fn endow(&self, estate: Estate) {
        *locked(&self.estate) = Some(estate);
    }

    /// The sockets of the last keeper, with the clients that have come since.
    pub fn inherited_ports(&self) -> HashMap<SocketAddr, std::net::TcpListener> {
        let ports = locked(&self.estate).as_mut().map(|estate| std::mem::take(&mut estate.ports));
        ports.into_iter().flatten().filter_map(|it| Some((it.local_addr().ok()?, it))).collect()
    }

    /// Has these ports, and no others, outlast the keeper.
    pub fn guard(keeper: &Arc<Keeper>, ports: Vec<Weak<TcpListener>>) {
        keeper.standby.dismiss();
        // A temporary sandbox is to end with its keeper.
        if ports.is_empty() || keeper.record().is_temporary {
            return;
        }
        match Self::start(keeper, ports) {
            Ok(process) => *locked(&keeper.standby.process) = process,
            Err(cause) => eprintln!("cannot start the keeper's standby: {cause}"),
        }
    }

    /// Returns once it has let go of the ports.
    pub(super) fn dismiss(&self) {
        if let Some((mut child, watcher)) = locked(&self.process).take() {
            let _ = child.kill().and_then(|()| child.wait());
            watcher.abort();
        }
    }

    fn start(
        keeper: &Arc<Keeper>,
        ports: Vec<Weak<TcpListener>>,
    ) -> io::Result<Option<(Child, JoinHandle<()>)>> {
        let Some(estate) = &*locked(&keeper.standby.estate) else { return Ok(None) };
        let open: Vec<_> = ports.iter().filter_map(Weak::upgrade).collect();
        let (mut command, tether) = estate.bequeath(open.iter().map(AsFd::as_fd))?;
        let tether = Connection::new(tether).map_err(io::Error::other)?;
        command.arg(STANDBY).arg(keeper.host.store.root()).arg(&keeper.name).process_group(0);
        let (child, keeper) = (command.spawn()?, keeper.clone());
        let watcher = tokio::spawn(async move {
            tether.writer.closed().await;
            tokio::time::sleep(PAUSE).await;
            Self::guard(&keeper, ports);
        });
        Ok(Some((child, watcher)))
    }
}

/// Becomes the keeper once the one on stdin has gone. One that leaves in order ends this first.
pub(super) fn stand_by(state: &OsString, name: &OsString) -> io::Result<()> {
    let began = Instant::now();
    let estate = Estate::receive(io::stdin())?;
    std::thread::sleep(PAUSE.saturating_sub(began.elapsed()));
    let (mut command, _ours) = estate.bequeath(estate.ports.iter().map(AsFd::as_fd))?;
    Err(command.arg(state).arg(name).arg(HEIR).exec())
}
