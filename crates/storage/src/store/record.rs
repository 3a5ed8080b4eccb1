use belljar_spec::{Caller, Mapping, SandboxSpec};
use serde::{Deserialize, Serialize};

use crate::Volumes;
use crate::image::Image;

/// Version 1 has no snapshots. What reads only that would show the host through one.
pub(super) const VERSION: u32 = 2;

/// A sandbox's `sandbox.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub created_at_ms: u64,
    pub spec: SandboxSpec,
    /// Kept so that the sandbox is the same whoever starts it next.
    pub caller: Caller,
    /// It is removed when the program that made it ends.
    pub is_temporary: bool,
    /// If it is kept for its changes, the next program that asks for the same may go on with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resumable: bool,
    /// The copies that have been made.
    pub copied: Vec<Mapping>,
    #[serde(default, skip_serializing_if = "Volumes::is_empty")]
    pub volumes: Volumes,
    /// What `--image` meant when a `native` sandbox was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// What it was asked to have when it was made, and lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Record {
    pub fn new(spec: SandboxSpec, caller: Caller, is_temporary: bool) -> Self {
        let created_at_ms = crate::json::now_ms();
        Self {
            version: VERSION,
            created_at_ms,
            spec,
            caller,
            is_temporary,
            is_resumable: false,
            copied: Vec::new(),
            volumes: Volumes::default(),
            image: None,
            warnings: Vec::new(),
        }
    }
}
