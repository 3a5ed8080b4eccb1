use std::fmt;
use std::sync::Arc;

use belljar_wire::{Error, ErrorCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A step of a deploy, in the order that they come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// The limits that were asked for are proved.
    Preflight,
    /// The files are sent, and put into a new folder.
    Upload,
    /// The install command runs.
    Install,
    /// The program is started.
    Launch,
    /// An app is waited for until it is healthy.
    HealthCheck,
    /// The release that an app has replaced finishes its requests.
    Drain,
}

/// What a deploy is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// It waits for another deploy to the same sandbox.
    Waiting,
    /// It has begun a phase. One that has nothing to do is left out.
    Began(Phase),
    /// It has sent more of the files that the sandbox lacked.
    #[non_exhaustive]
    Sent {
        /// The bytes sent so far.
        bytes: u64,
        /// The bytes to send in all.
        total_bytes: u64,
    },
}

/// What a deploy had to send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Uploaded {
    /// How many files.
    pub files: u64,
    /// Their size in all.
    pub bytes: u64,
}

/// Hears of a deploy's progress.
#[derive(Clone, Default)]
pub(super) struct Listener(pub Option<Arc<dyn Fn(Progress) + Send + Sync>>);

impl Listener {
    pub fn tell(&self, progress: Progress) {
        self.0.iter().for_each(|hear| hear(progress.clone()));
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Listener")
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Phase {
    /// Makes `cause` this phase's failure, unless it is that already.
    pub(super) fn fail(self, cause: Error) -> Error {
        let (code, name) = match self {
            Self::Preflight => (ErrorCode::CapabilityUnavailable, "preflight"),
            Self::Upload => (ErrorCode::UploadFailed, "upload"),
            Self::Install => (ErrorCode::InstallFailed, "install"),
            Self::Launch | Self::Drain => (ErrorCode::LaunchFailed, "launch"),
            Self::HealthCheck => (ErrorCode::HealthCheckFailed, "health check"),
        };
        if cause.code() == code {
            cause
        } else {
            cause.with_code(code).context(format!("the {name} failed"))
        }
    }
}
