//! Reaches servers on the sandbox's loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use belljar_wire::{Connection, Error, ErrorCode, Result};
use tokio::net::TcpStream;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub async fn connect(port: u16) -> Result<TcpStream> {
    let connected = match connect_to(Ipv4Addr::LOCALHOST.into(), port).await {
        Err(first) => connect_to(Ipv6Addr::LOCALHOST.into(), port).await.map_err(|_| first),
        connected => connected,
    };
    connected.map_err(|cause| match cause.kind() {
        io::ErrorKind::ConnectionRefused => Error::new(
            ErrorCode::NotFound,
            format!("nothing listens on port {port} in the sandbox"),
        ),
        _ => Error::os(format_args!("connect to port {port} in the sandbox"), cause),
    })
}

/// The kernel has no event for a socket that starts to listen, so this asks again and again.
pub async fn await_port(port: u16, caller: &Connection) -> Result<()> {
    caller.send(&()).await?;
    let accepted = async {
        let mut pause = FIRST_PAUSE;
        while connect(port).await.is_err() {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    };
    tokio::select! {
        () = accepted => caller.send(&()).await,
        () = caller.writer.closed() => Ok(()),
    }
}

async fn connect_to(address: IpAddr, port: u16) -> io::Result<TcpStream> {
    let socket = TcpStream::connect((address, port)).await?;
    // Where nothing listens, TCP lets a socket that was given this very port connect to itself.
    if socket.local_addr()? == (address, port).into() {
        belljar_wire::network::reset(&socket);
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    Ok(socket)
}
