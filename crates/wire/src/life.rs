//! How long a running sandbox lasts, and what it has used.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each answers with the [`Life`] that follows.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LifeCall {
    Describe,
    /// It is to stop this long from now.
    Extend(Duration),
    Pause,
    Resume,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Life {
    pub time_left: Option<Duration>,
    pub unused_for: Duration,
    pub is_paused: bool,
}

/// What has been used so far, in all runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Totals {
    /// CPU time.
    pub cpu_ms: u64,
    /// Memory in use, times how long it was in use.
    pub memory_mib_seconds: u64,
    /// What has crossed the sandbox's own network, also between its programs.
    pub network_bytes: u64,
}

impl Totals {
    /// Both together.
    #[must_use]
    pub fn plus(self, more: Self) -> Self {
        Self {
            cpu_ms: self.cpu_ms.saturating_add(more.cpu_ms),
            memory_mib_seconds: self.memory_mib_seconds.saturating_add(more.memory_mib_seconds),
            network_bytes: self.network_bytes.saturating_add(more.network_bytes),
        }
    }
}
