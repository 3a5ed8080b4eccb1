//! Allowed hosts and published ports.

mod relay;
mod rule;

use serde::{Deserialize, Serialize};

pub use self::relay::{as_stream, is_reset, relay, relay_holding, reset};
pub use self::rule::{HostRule, LOCALHOST, WEB_PORTS, is_host_name};

/// Where programs find the certificate authorities: in memory, and in no checkpoint.
pub const AUTHORITIES_FILE: &str = "/dev/shm/.belljar-ca.pem";
/// The same, for Java.
pub const JAVA_STORE_FILE: &str = "/dev/shm/.belljar-ca.jks";
/// Where systems keep theirs. Each is made from the same certificates as the folder that it is in.
pub const SYSTEM_BUNDLES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkCall {
    /// A connection to a port on the sandbox's loopback. It counts as activity.
    Connect { port: u16, carry: Carry },
    /// `()`; then `()` once a port on the sandbox's loopback accepts.
    AwaitPort { port: u16 },
    /// `()`, once the settings are in force.
    Configure(Settings),
    /// `()`; then an [`Outbound`] for each connection to an allowed host, until the sandbox stops.
    Announce,
    /// A connection that was announced.
    Claim { id: u64, carry: Carry },
    /// `()`, once a claimed connection is sure to end with a reset, which bytes cannot carry.
    Reset { id: u64 },
    /// `()`, once a host that the keeper has refused is noted for the running processes.
    Deny { host: String },
}

/// How a call brings a TCP connection out of the sandbox.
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

/// What the guest needs to offer the allowed hosts. The keeper checks each connection again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Whether the sandbox has a loopback of its own, on which the guest is the resolver.
    pub resolves: bool,
    pub hosts: Vec<HostRule>,
    #[serde(default)]
    pub others: Others,
    /// Hosts whose denials stay out of outcomes.
    #[serde(default)]
    pub quiet: Vec<HostRule>,
    /// For each command that starts from now on.
    pub variables: Vec<(String, String)>,
    /// The text for [`AUTHORITIES_FILE`].
    pub authorities: Option<String>,
    /// [`JAVA_STORE_FILE`] in base64, if the sandbox has authorities that the host lacks.
    pub java_store: Option<String>,
}

/// What becomes of a name that is not allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Others {
    /// It does not resolve.
    #[default]
    Unknown,
    /// It is denied, but its web ports lead to the keeper, which says so.
    Explained,
    /// Its web ports lead to the keeper, which asks the user.
    Asked,
}

/// A program's connection to an allowed host, or to one of the [`Others`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Outbound {
    pub id: u64,
    pub host: String,
    pub port: u16,
}
