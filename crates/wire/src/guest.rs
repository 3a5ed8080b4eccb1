//! The host's hold on a running guest.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::sync::{Mutex, watch};

use crate::bounds::PROMPTLY;
use crate::{
    Call, Connection, Error, ErrorCode, Ready, Request, Result, VERSION, descriptors, silent,
};

/// Keeps the keeper's process alive until it is dropped.
pub type Hold = watch::Receiver<()>;

/// A running guest. Dropping it ends the sandbox.
pub struct Guest {
    pub ready: Ready,
    /// Its streams pass through a link, which carries no descriptors.
    pub is_relayed: bool,
    tether: Connection,
    /// Leads to the launcher, past the guest.
    inquiries: Option<Mutex<Connection>>,
    /// Closed once the launcher has cleaned up and exited.
    launcher: watch::Receiver<()>,
}

impl Guest {
    /// One on this host. The sender of `launcher` is to be dropped once it has ended.
    pub fn local(
        ready: Ready,
        tether: Connection,
        inquiries: Connection,
        launcher: watch::Receiver<()>,
    ) -> Self {
        Self { ready, is_relayed: false, tether, inquiries: Some(Mutex::new(inquiries)), launcher }
    }

    /// With the other end of its tether, and what is to be dropped once it has ended.
    pub fn relayed() -> Result<(Self, Connection, watch::Sender<()>)> {
        let (ours, theirs) =
            UnixStream::pair().map_err(|cause| Error::os("make a socket", cause))?;
        let ((is_alive, launcher), tether) = (watch::channel(()), Connection::new(ours)?);
        let guest =
            Self { ready: Ready::default(), is_relayed: true, tether, inquiries: None, launcher };
        Ok((guest, Connection::new(theirs)?, is_alive))
    }

    /// A stream for one call.
    pub async fn open_stream(&self) -> Result<UnixStream> {
        let (ours, theirs) =
            UnixStream::pair().map_err(|cause| Error::os("make a socket", cause))?;
        let socket = self.tether.writer.socket();
        let send = || descriptors::send(socket, &[theirs.as_fd()]);
        let sent = match send() {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                let sent = socket.async_io(Interest::WRITABLE, send);
                tokio::time::timeout(PROMPTLY, sent).await.map_err(|_| silent())?
            }
            sent => sent,
        };
        sent.map_err(|_| Error::new(ErrorCode::SandboxStopped, "the sandbox has ended"))?;
        Ok(ours)
    }

    /// Makes a call, and returns its first reply and its stream.
    pub async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<(T, Connection)> {
        let mut connection = Connection::for_call(self.open_stream().await?, call)?;
        connection.send(&Request { version: VERSION, call }).await?;
        Ok((connection.first_reply(call).await?, connection))
    }

    /// What the launcher has to tell the user. One that has exited has left its last notices.
    pub async fn notices(&self) -> Result<Vec<String>> {
        let Some(launcher) = &self.inquiries else { return Ok(Vec::new()) };
        let asked = async {
            let mut launcher = launcher.lock().await;
            let _ = descriptors::send(launcher.writer.socket(), &[]);
            launcher.receive().await.unwrap_or_default()
        };
        tokio::time::timeout(PROMPTLY, asked).await.map_err(|_| silent())
    }

    /// Has the launcher kill every process at once.
    pub fn kill(&self) {
        let _ = rustix::net::shutdown(self.tether.writer.socket(), rustix::net::Shutdown::Write);
    }

    pub fn has_ended(&self) -> bool {
        self.launcher.has_changed().is_err()
    }

    /// Completes when no process, mount or cgroup of the sandbox is left.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        let mut launcher = self.launcher.clone();
        async move {
            let _ = launcher.changed().await;
        }
    }
}
