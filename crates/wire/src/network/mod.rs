//! Allowed hosts and published ports.

mod relay;

use serde::{Deserialize, Serialize};

pub use self::relay::{as_stream, relay, reset};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkCall {
    /// A connection to a port on the sandbox's loopback. It counts as activity.
    Connect { port: u16, carry: Carry },
    /// `()`; then `()` once a port on the sandbox's loopback accepts.
    AwaitPort { port: u16 },
}

/// How a call brings a TCP connection out of the sandbox. Hanging up ends the call in both.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Carry {
    /// `()`; the caller sends one byte; then the stream is the connection, with no frames.
    Bytes,
    /// One byte that carries the socket itself, if there is one; then `()`. This saves a hop, but
    /// cannot pass through a relay. No socket ever goes the other way: one from the host's network
    /// could be connected anew to any address.
    Socket,
}
