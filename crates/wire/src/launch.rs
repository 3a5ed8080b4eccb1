//! How the keeper starts a guest.
//!
//! The launcher's stdin is the *tether*, a Unix stream. The keeper sends one byte that carries the
//! stream for *inquiries*, and the listener and the lock of a lasting sandbox, then a [`Launch`];
//! the answer is [`Ready`] or an error. After that each byte carries the stream of a new call, and
//! EOF ends the sandbox.
//!
//! The launcher answers each byte of inquiry with a list of notices for the user, and sends a last
//! list when the guest has ended. The guest has no part in that.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::OsText;

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch<Plan> {
    /// Without one, the guest runs on the host as the caller.
    pub jail: Option<Plan>,
    /// The host folder for logs and outcomes. Without one they are kept in memory.
    pub records: Option<PathBuf>,
    pub guest: GuestConfig,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GuestConfig {
    pub workspace: PathBuf,
    pub home: PathBuf,
    pub environment: Vec<(OsText, OsText)>,
    pub seeds: Vec<Seed>,
    pub confinement: Confinement,
    pub idle_timeout: Option<Duration>,
    /// Background processes do not hold the idle timeout off.
    pub idle_by_requests: bool,
    pub ttl: Option<Duration>,
    pub log_limits: LogLimits,
    pub network: crate::network::Settings,
    /// Whether the cgroups that it starts in are the sandbox's own.
    #[serde(default)]
    pub is_in_container: bool,
    pub disk: Option<DiskLimit>,
}

/// What a jail may store, and where on the host that is. Its files in memory count too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiskLimit {
    pub bytes: u64,
    /// All that is here counts.
    pub own: Option<PathBuf>,
    /// Here, what has changed since `since_ms` counts.
    pub shared: Vec<PathBuf>,
    pub since_ms: u64,
}

/// A default that the guest puts in the home folder unless something is there already.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seed {
    File { path: PathBuf, text: String },
    Link { path: PathBuf, target: PathBuf },
}

/// What the guest itself must hold calls to, where no kernel mechanism does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    #[default]
    None,
    /// File calls within the workspace, and no programs.
    Workspace { read_only: bool },
    /// Only looking at the records of a stopped sandbox.
    Records,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LogLimits {
    pub stream_bytes: u64,
    pub total_bytes: u64,
    pub finished_processes: usize,
}

impl Default for LogLimits {
    fn default() -> Self {
        Self { stream_bytes: 64 << 20, total_bytes: 1 << 30, finished_processes: 1000 }
    }
}

/// The guest is serving. It says which optional protections the kernel really gave it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Ready {
    pub landlock_files: bool,
    pub landlock_abstract_sockets: bool,
}
