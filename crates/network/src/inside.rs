//! The host's end of a TCP connection inside a sandbox.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll};

use belljar_wire::bounds::PROMPTLY;
use belljar_wire::network::{Carry, NetworkCall, as_stream};
use belljar_wire::{
    Call, Connection, Error, ErrorCode, Guest, Request, Result, VERSION, descriptors, silent,
};
use rustix::net::{ipproto, sockopt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, Interest, ReadBuf};
use tokio::net::TcpStream;

pub struct Inside {
    pub socket: TcpStream,
    /// Its end tells the guest that the connection is over.
    _call: Connection,
}

impl Inside {
    /// For the keeper, which is handed the socket itself if it shares a kernel with its guest.
    pub async fn take(guest: &Guest, call: impl FnOnce(Carry) -> NetworkCall) -> Result<Self> {
        if guest.is_relayed {
            return Self::on_call(guest.call::<()>(&Call::Network(call(Carry::Bytes))).await?.1)
                .await;
        }
        let call = Call::Network(call(Carry::Socket));
        let mut connection = Connection::for_call(guest.open_stream().await?, &call)?;
        connection.send(&Request { version: VERSION, call }).await?;
        let stream = connection.writer.socket();
        let handed = stream.async_io(Interest::READABLE, || descriptors::receive(stream));
        let patience = connection.bounds().silence.unwrap_or(PROMPTLY);
        let handed = tokio::time::timeout(patience, handed).await.map_err(|_| silent())?;
        let handed =
            handed.map_err(|_| Error::new(ErrorCode::SandboxStopped, "the sandbox has stopped"))?;
        connection.receive::<()>().await?;
        let is_tcp = |socket: &OwnedFd| sockopt::socket_protocol(socket) == Ok(Some(ipproto::TCP));
        let socket = handed.into_iter().find(is_tcp).ok_or_else(|| Error::protocol("no socket"))?;
        let socket = as_stream(socket).map_err(|cause| Error::os("take a connection", cause))?;
        let _ = socket.set_nodelay(true);
        Ok(Self { socket, _call: connection })
    }

    /// For any caller: the call's own stream carries the bytes.
    pub async fn on_call(connection: Connection) -> Result<Self> {
        let begin = async {
            let mut socket = as_stream(connection.writer.socket().as_fd().try_clone_to_owned()?)?;
            socket.write_u8(0).await.map(|()| socket)
        };
        let socket = begin.await.map_err(|cause| Error::os("take a connection", cause))?;
        Ok(Self { socket, _call: connection })
    }
}

impl AsyncRead for Inside {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(context, buffer)
    }
}

impl AsyncWrite for Inside {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
