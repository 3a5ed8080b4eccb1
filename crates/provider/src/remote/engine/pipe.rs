//! A byte stream to a program that should be `belljar guest`, and what else the program says.

use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use belljar_wire::{Connection, Error, Result};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::remote::protocol::GREETING;
use crate::remote::unavailable;

const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LONGEST_COMPLAINT: Duration = Duration::from_secs(2);
const MOST_CHATTER: usize = 64 << 10;
const KEPT_COMPLAINT: usize = 1000;

pub(super) struct Pipe {
    socket: UnixStream,
    /// The end of the program's stderr, once it has ended.
    complaint: JoinHandle<String>,
    /// What it wrote in place of the greeting.
    chatter: Vec<u8>,
    label: String,
}

impl Pipe {
    /// To a program on this host.
    pub fn to(command: &mut Command, label: &str) -> Result<Self> {
        let mut start = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
            let child = command.stderr(Stdio::piped()).current_dir("/").kill_on_drop(true).spawn();
            // Otherwise this process would hold the program's end open.
            command.stdin(Stdio::null()).stdout(Stdio::null());
            ours.set_nonblocking(true)?;
            std::io::Result::Ok((UnixStream::from_std(ours)?, child?))
        };
        let (socket, mut child) =
            start().map_err(|cause| unavailable(format!("cannot run {label}: {cause}")))?;
        let complaint = tokio::spawn(async move {
            let said = match child.stderr.take() {
                Some(stderr) => last_words(stderr).await,
                None => String::new(),
            };
            match child.wait().await {
                Ok(status) if said.is_empty() => format!("it ended with {status}"),
                _ => said,
            }
        });
        Ok(Self { socket, complaint, chatter: Vec::new(), label: label.to_owned() })
    }

    /// To whatever `carry` joins the other end to. That returns the program's stderr.
    #[cfg(any(feature = "docker", feature = "kubernetes"))]
    pub fn through<F>(label: &str, carry: impl FnOnce(UnixStream) -> F) -> Result<Self>
    where
        F: Future<Output = String> + Send + 'static,
    {
        let (socket, theirs) =
            UnixStream::pair().map_err(|cause| Error::os("make a socket", cause))?;
        Ok(Self {
            socket,
            complaint: tokio::spawn(carry(theirs)),
            chatter: Vec::new(),
            label: label.to_owned(),
        })
    }

    pub fn socket(&mut self) -> &mut UnixStream {
        &mut self.socket
    }

    /// Waits for the greeting. Without one, it returns what came instead.
    pub async fn listen(&mut self) -> Option<String> {
        let hear = async {
            while !self.chatter.ends_with(GREETING) && self.chatter.len() < MOST_CHATTER {
                if self.socket.read_buf(&mut self.chatter).await.unwrap_or(0) == 0 {
                    return;
                }
            }
        };
        let _ = timeout(LONGEST_SILENCE, hear).await;
        (!self.chatter.ends_with(GREETING))
            .then(|| String::from_utf8_lossy(&self.chatter).into_owned())
    }

    pub async fn greeted(mut self) -> Result<Connection> {
        if self.listen().await.is_some() {
            return Err(self.failure().await);
        }
        Connection::new(self.socket.into_std().map_err(|cause| Error::os("take a socket", cause))?)
    }

    /// Ends the program, and says why it was of no use.
    pub async fn failure(mut self) -> Error {
        drop(self.socket);
        let said = timeout(LONGEST_COMPLAINT, &mut self.complaint).await.ok().and_then(Result::ok);
        self.complaint.abort();
        let said =
            said.filter(|said| !said.is_empty()).unwrap_or_else(|| match self.chatter.is_empty() {
                true => "there was no answer".to_owned(),
                false => one_line(&self.chatter[..self.chatter.len().min(KEPT_COMPLAINT)]),
            });
        unavailable(format!("{} did not reach `belljar guest`: {said}", self.label))
    }
}

/// Reads to the end, and returns the last of it as one line.
pub(super) async fn last_words(mut source: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(2 * KEPT_COMPLAINT);
    while source.read_buf(&mut kept).await.unwrap_or(0) > 0 {
        kept.drain(..kept.len().saturating_sub(KEPT_COMPLAINT));
    }
    one_line(&kept)
}

pub(super) fn one_line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).split_whitespace().collect::<Vec<_>>().join(" ")
}
