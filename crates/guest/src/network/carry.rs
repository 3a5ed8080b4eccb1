//! Brings a TCP connection out of the sandbox on a call's stream.

use std::io;
use std::os::fd::AsFd;

use belljar_wire::network::{Carry, as_stream, relay, reset};
use belljar_wire::{Connection, Error, Result, descriptors};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

/// Returns when the caller has finished with the connection, or has asked for a reset.
pub async fn carry(
    socket: Result<TcpStream>,
    carry: Carry,
    caller: &Connection,
    wants_reset: impl Future,
) -> Result<()> {
    if carry == Carry::Socket {
        let carried = socket.as_ref().ok().map(AsFd::as_fd);
        descriptors::send(caller.writer.socket(), carried.as_slice())
            .map_err(|cause| Error::os("hand over a connection", cause))?;
    }
    let mut socket = socket?;
    caller.send(&()).await?;
    match carry {
        Carry::Socket => {
            drop(socket);
            caller.writer.closed().await;
        }
        // The caller reads no more frames, so it learns of a failure from the stream's end.
        Carry::Bytes => tokio::select! {
            biased;
            _ = wants_reset => reset(&socket),
            _ = copy(&mut socket, caller) => {}
        },
    }
    Ok(())
}

async fn copy(socket: &mut TcpStream, caller: &Connection) -> io::Result<()> {
    let mut stream = as_stream(caller.writer.socket().as_fd().try_clone_to_owned()?)?;
    // Until this byte comes, the caller could read the server's greeting along with the reply.
    stream.read_u8().await?;
    relay(socket, &mut stream).await;
    Ok(())
}
