//! Where the server listens.

use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar::{Error, ErrorCode, Result};
use rustix::fs::Mode;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, UnixListener, UnixSocket};

use crate::tls::Tls;

const BACKLOG: u32 = 4096;
const LONGEST_SOCKET_PATH: usize = 107;

pub enum Address {
    Tcp(SocketAddr),
    Socket(PathBuf),
}

pub struct Listener {
    socket: Bound,
    pub(crate) tls: Option<Arc<Tls>>,
}

enum Bound {
    Tcp(TcpListener),
    Socket { listener: UnixListener, _file: SocketFile },
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Removes the socket when it is dropped, unless another server has put its own there.
struct SocketFile {
    path: PathBuf,
    inode: u64,
}

impl Listener {
    pub fn bind(address: &Address, tls: Option<Tls>) -> Result<Self> {
        let socket = match address {
            Address::Tcp(address) => bind_tcp(*address).map(Bound::Tcp).map_err(|cause| {
                Error::os(format_args!("listen on {address}"), cause)
                    .with_hint("choose another address with --listen")
            }),
            Address::Socket(path) => {
                clear_the_way(path)?;
                bind_socket(path).map_err(|cause| Error::io("listen on", path, cause))
            }
        };
        Ok(Self { socket: socket?, tls: tls.map(Arc::new) })
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    pub fn tcp_address(&self) -> Option<SocketAddr> {
        match &self.socket {
            Bound::Tcp(listener) => listener.local_addr().ok(),
            Bound::Socket { .. } => None,
        }
    }

    pub async fn accept(&self) -> io::Result<Box<dyn Stream>> {
        Ok(match &self.socket {
            Bound::Tcp(listener) => Box::new(listener.accept().await?.0),
            Bound::Socket { listener, .. } => Box::new(listener.accept().await?.0),
        })
    }
}

/// Accepted sockets inherit the options.
fn bind_tcp(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn bind_socket(path: &Path) -> io::Result<Bound> {
    let socket = UnixSocket::new_stream()?;
    // The file takes the socket's mode, so it is never open to others.
    rustix::fs::fchmod(&socket, Mode::RUSR | Mode::WUSR)?;
    socket.bind(path)?;
    let file = SocketFile { path: path.to_owned(), inode: path.symlink_metadata()?.ino() };
    Ok(Bound::Socket { listener: socket.listen(BACKLOG)?, _file: file })
}

/// Removes the socket of a server that was killed, and nothing else.
fn clear_the_way(path: &Path) -> Result<()> {
    if path.as_os_str().len() > LONGEST_SOCKET_PATH {
        let message = format!("a socket's path can have at most {LONGEST_SOCKET_PATH} bytes");
        return Err(Error::invalid(message));
    }
    let problem = match path.symlink_metadata() {
        Err(_) => return Ok(()),
        Ok(found) if !found.file_type().is_socket() => "exists, and is not a socket",
        Ok(_) => match std::os::unix::net::UnixStream::connect(path) {
            Err(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => {
                return std::fs::remove_file(path)
                    .map_err(|cause| Error::io("remove", path, cause));
            }
            _ => "is in use",
        },
    };
    Err(Error::new(ErrorCode::Conflict, format!("{} {problem}", path.display())))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if self.path.symlink_metadata().is_ok_and(|found| found.ino() == self.inode) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
