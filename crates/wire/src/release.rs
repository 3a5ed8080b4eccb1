//! Releases of apps and workers.
//!
//! The guest stores each distinct file once, under its digest, and a release as a [`Manifest`].
//! A program runs in a *checkout*, a private copy of a release. Folders that calls name are
//! relative to [`STORE`].

mod manifest;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::manifest::{Content, Digest, Item, Manifest, hex, modified_ns};
use crate::Outcome;

/// In the private home, because the workspace may be the host's, read-only or a Git checkout.
pub const STORE: &str = "~/.belljar-deploy";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseCall {
    /// Whether the release is there already. If not, the caller sends its manifest as data frames
    /// and an end, and hears the indexes of the items to send. It sends them as a tree, each named by
    /// its digest; then `()`. Unless it `is_repair`, the files of the newest release are taken to
    /// be there.
    Upload { release: String, is_repair: bool },
    /// The absolute path of `folder`, which now holds the release and what an install made. If
    /// it `is_lasting`, it would survive a power cut.
    CheckOut {
        release: String,
        folder: String,
        install: Option<String>,
        donor: Option<Donor>,
        is_lasting: bool,
    },
    /// Whether this install has succeeded. It ran in [`install_folder`].
    IsInstalled { install: String },
    /// `()`, once what the install added to `release` is noted, and old installs that are not in
    /// `in_use` have been removed.
    RecordInstall { install: String, release: String, in_use: Vec<String> },
    /// `()`, once none of these is left.
    Remove { paths: Vec<String> },
    /// `()`, once this file would survive a power cut.
    Flush { path: String },
    /// A TCP port that nothing uses.
    FreePort,
    /// The mount point of a cgroup file system that programs could write to, if there is one.
    WritableCgroups,
}

/// What a deploy asks the guest itself, which a workload cannot sway.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckCall {
    /// The `LimitsInForce`.
    Limits,
    /// A `Health`. Asking does not keep the sandbox from its idle timeout.
    Health { probe: Probe, timeout: Duration },
    /// `()`; then a `Health`, once the probe passes, the process's program ends or the time is up.
    AwaitHealth { id: String, probe: Probe, timeout: Duration },
}

/// A connection to a port and, with a `path`, a GET that must be answered with 2xx or 3xx.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub port: u16,
    pub path: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Healthy,
    /// What the last probe found.
    Unhealthy(String),
    Ended(Outcome),
}

/// A checkout in which nothing runs any more. Moving its files is far quicker than copying.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Donor {
    pub folder: String,
    pub release: String,
    /// What its program wrote stays where it is. Otherwise the folder is used up.
    pub keeps_outputs: bool,
}

/// The limits on a whole sandbox, as the kernel reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LimitsInForce {
    pub memory: Option<u64>,
    pub cpus: Option<f64>,
    pub pids: Option<u64>,
}

pub fn install_folder(install: &str) -> String {
    format!("installs/{install}")
}
