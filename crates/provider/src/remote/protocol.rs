//! What the host and `belljar guest` say to each other.
//!
//! The far end writes [`GREETING`], the host a [`Hello`], and the far end its [`Status`]. Then the
//! host gives [`Order`]s, one at a time, until one of them gives the link over to calls.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use belljar_git::config::Identity;
use belljar_spec::SandboxSpec;
use belljar_storage::Record;
use belljar_wire::network::Settings;
use belljar_wire::{Connection, Error, ErrorCode, Kind, Result, VERSION, blocking, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Whatever comes before it is a login shell's or a tool's own output.
pub(super) const GREETING: &[u8] = b"\0belljar guest\n";

/// How long the far end may be silent while it works on an order.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(300);

/// In a container, the folder that holds all of Belljar's own.
pub(super) const CONTAINER_STATE: &str = "/.belljar";
pub(super) const CONTAINER_BUNDLE: &str = "/.belljar/bin";
pub(super) const CONTAINER_HOME: &str = "/home/belljar";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    pub version: u32,
    pub id: String,
    pub ground: Ground,
}

/// What the guest stands on at the far end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ground {
    /// A `native` sandbox.
    Jail,
    /// Whatever the link leads to, shared with other sandboxes.
    Bare,
    /// A container of the sandbox's own.
    Container { workspace: PathBuf },
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Status {
    pub is_running: bool,
    /// As programs see it.
    pub workspace: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Order {
    /// `()`; then calls.
    Start(Box<Start>),
    /// `()`; then calls to the running guest.
    Join,
    /// `()`; then calls to a guest that can only read the records.
    Read,
    /// `()`, once no process of the sandbox is left.
    Stop,
    /// `()`, once the sandbox is stopped and its files are gone.
    Remove,
    /// The address of the cluster's API server, if the pod can connect to it.
    Knock,
    /// If the last push had this stamp, the edits since then; an end; and `()` each way.
    Pull { tree: Tree, stamp: String },
    /// Whether a push is wanted, which without `renew` it is only for a new stamp. If so, the tree's
    /// entries and an end; edits and an end from the host; and `()`.
    Push { tree: Tree, stamp: String, renew: bool },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Tree {
    Home,
    Workspace,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Start {
    pub name: String,
    /// With no host path left in it.
    pub spec: SandboxSpec,
    /// The caller's terminal, locale and time zone.
    pub variables: BTreeMap<String, String>,
    pub git: Identity,
    pub network: Settings,
    /// Whether the guest works on when the link ends.
    pub is_detached: bool,
}

/// What the far end says among the calls' frames.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Notice {
    /// The guest takes no more calls.
    Stopping,
    /// No process of the sandbox is left.
    Ended,
}

/// The frame that tells a caller that nothing was done, and that it may start the sandbox again.
pub(super) fn not_taken() -> Vec<u8> {
    error_frame(&Error::new(ErrorCode::SandboxStopped, "the sandbox has stopped"))
}

pub(super) fn error_frame(error: &Error) -> Vec<u8> {
    let error = serde_json::to_vec(error).unwrap_or_default();
    [&header(Kind::Error, error.len())[..], &error].concat()
}

/// The far end's next message. A workload that shares its container can bring it to a standstill.
pub(super) async fn answer<T: DeserializeOwned>(link: &mut Connection) -> Result<T> {
    let late = |_| Err(super::unavailable("`belljar guest` does not answer"));
    tokio::time::timeout(LONGEST_SILENCE, link.receive()).await.unwrap_or_else(late)
}

/// Has a thread use the link. The peer must be waiting for an answer when `work` returns.
pub(super) async fn lend(
    link: Connection,
    work: impl FnOnce(&mut blocking::Connection) -> Result<()> + Send + 'static,
) -> Result<Connection> {
    let mut lent = link.into_blocking()?;
    let (socket, limit) = (lent.socket(), Some(LONGEST_SILENCE));
    let limited = socket.set_read_timeout(limit).and(socket.set_write_timeout(limit));
    limited.map_err(|cause| Error::os("set up a socket", cause))?;
    let socket = belljar_base::blocking(move || {
        work(&mut lent).inspect_err(|error| drop(lent.fail(error)))?;
        lent.socket().try_clone().map_err(|cause| Error::os("copy a socket", cause))
    });
    Connection::new(socket.await?)
}

impl Start {
    pub(super) fn of(name: &str, record: &Record, network: Settings) -> Result<Self> {
        let Record { spec, caller, .. } = record;
        let is_portable = |name: &str| {
            ["TERM", "COLORTERM", "LANG", "LANGUAGE", "TZ"].contains(&name)
                || name.starts_with("LC_")
        };
        let mut variables = caller.variables.clone();
        variables.retain(|name, _| is_portable(name));
        let mut spec = spec.for_far_end()?;
        spec.allow_host = network.hosts.iter().map(ToString::to_string).collect();
        let (name, git) = (name.to_owned(), caller.git.clone());
        Ok(Self { name, spec, variables, git, network, is_detached: !record.is_temporary })
    }
}

impl Hello {
    pub fn new(id: &str, ground: Ground) -> Self {
        Self { version: VERSION, id: id.to_owned(), ground }
    }
}
