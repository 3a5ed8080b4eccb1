//! Tells what the user has changed on the host behind a sandbox's back.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_wire::OsText;
use serde::{Deserialize, Serialize};

/// The last moment at which the sandbox is known to have seen the host as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// In nanoseconds since 1970.
    since_ns: u64,
    /// The held paths that were in conflict by then already.
    conflicts: BTreeSet<OsText>,
    /// An apply has begun and not finished, so folders' change times may be its doing.
    pub is_applying: bool,
}

impl Baseline {
    pub fn now() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { since_ns: now.as_nanos() as u64, ..Self::default() }
    }
}
