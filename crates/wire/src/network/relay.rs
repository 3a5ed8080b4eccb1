//! Joins two connections so that each peer sees what it would see without a relay.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::sockopt;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

/// A buffer grows only while reads fill it, so that many quiet connections cost little.
const SMALLEST_BUFFER: usize = 4 << 10;
const LARGEST_BUFFER: usize = 256 << 10;
const PROBE_AFTER: Duration = Duration::from_secs(30);

/// Gives any stream socket one type. A Unix stream is read, written and shut by the same calls.
pub fn as_stream(socket: OwnedFd) -> io::Result<TcpStream> {
    let socket = std::net::TcpStream::from(socket);
    socket.set_nonblocking(true)?;
    TcpStream::from_std(socket)
}

/// Makes the coming close a reset, so that the peer cannot take it for a complete answer.
pub fn reset(socket: &TcpStream) {
    let _ = sockopt::set_socket_linger(socket, Some(Duration::ZERO));
}

/// Whether [`reset`] was called on it, which a Unix stream notes but does not act on.
pub fn is_reset(socket: &TcpStream) -> bool {
    sockopt::socket_linger(socket) == Ok(Some(Duration::ZERO))
}

/// Copies both ways until both have ended. An end passes on as an end, and a failure as a reset.
pub async fn relay(one: &mut TcpStream, other: &mut TcpStream) {
    relay_holding(one, other, ()).await;
}

/// As [`relay`]; `sending` is dropped once all that `one` had to say has been passed on.
pub async fn relay_holding(one: &mut TcpStream, other: &mut TcpStream, sending: impl Send) {
    let _ = (one.set_nodelay(true), other.set_nodelay(true));
    if copy_both_ways(one, other, sending).await.is_err() {
        reset(one);
        reset(other);
    }
}

async fn copy_both_ways(
    one: &mut TcpStream,
    other: &mut TcpStream,
    sending: impl Send,
) -> io::Result<()> {
    let (mut from_one, mut to_one) = one.split();
    let (mut from_other, mut to_other) = other.split();
    let (first, rest) = {
        let mut forth = std::pin::pin!(async {
            let _sending = sending;
            copy(&mut from_one, &mut to_other).await
        });
        let mut back = std::pin::pin!(copy(&mut from_other, &mut to_one));
        tokio::select! {
            first = &mut forth => (first?, back.await),
            first = &mut back => (first?, forth.await),
        }
    };
    first.and(rest?)
}

/// The outer error is the source's, and ends the relay. The inner one is the sink's, whose last
/// words are still to be read.
async fn copy(source: &mut ReadHalf<'_>, sink: &mut WriteHalf<'_>) -> io::Result<io::Result<()>> {
    let mut buffer = Vec::with_capacity(SMALLEST_BUFFER);
    loop {
        let count = tokio::select! {
            biased;
            count = source.read_buf(&mut buffer) => count?,
            cause = failure(sink.as_ref()) => return Ok(Err(cause)),
        };
        if count == 0 {
            probe(source.as_ref());
            let _ = sink.shutdown().await;
            return Ok(Ok(()));
        }
        if let Err(cause) = sink.write_all(&buffer).await {
            return Ok(Err(cause));
        }
        if count == buffer.capacity() && count < LARGEST_BUFFER {
            buffer = Vec::with_capacity(count * 4);
        }
        buffer.clear();
    }
}

/// A peer that has gone looks like one that has only finished sending, until it is probed.
fn probe(socket: &TcpStream) {
    let _ = sockopt::set_tcp_keepidle(socket, PROBE_AFTER);
    let _ = sockopt::set_tcp_keepintvl(socket, PROBE_AFTER);
    let _ = sockopt::set_socket_keepalive(socket, true);
}

async fn failure(socket: &TcpStream) -> io::Error {
    socket.ready(Interest::ERROR).await.err().unwrap_or(io::ErrorKind::ConnectionReset.into())
}
