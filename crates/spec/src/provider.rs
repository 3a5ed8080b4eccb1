//! The providers, and what each can do.

use std::fmt;

use belljar_wire::Capability;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a sandbox runs on.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Provider {
    /// Linux namespaces, seccomp and Landlock
    #[default]
    Native,
    /// The host itself, with no isolation
    Local,
    /// File operations within the workspace, and no programs
    Files,
    /// A container of a Docker or Podman daemon
    Docker,
    /// A native sandbox on another host
    Ssh,
    /// A pod in a cluster
    Kubernetes,
    /// Wherever a command of yours reaches `belljar guest`
    Command,
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Provider {
    /// Whether its guest is reached through a link.
    pub fn is_remote(self) -> bool {
        !matches!(self, Self::Native | Self::Local | Self::Files)
    }

    /// Whether it has a capability, on a host that allows it.
    pub fn has(self, capability: Capability) -> bool {
        use Capability::*;
        let isolates = matches!(self, Self::Native | Self::Docker | Self::Ssh | Self::Kubernetes);
        match capability {
            Files => true,
            Exec | Processes | Pty | Ports => self != Self::Files,
            CpuTime | AddressSpace | FileSize | OpenFiles => self != Self::Files,
            Hide | Overlay | Checkpoints => isolates || self == Self::Command,
            Isolation | NetworkOff | AllowHosts | Secrets | Memory | Cpus => isolates,
            Pids => isolates && self != Self::Kubernetes,
            Disk => self == Self::Native,
            Mounts => matches!(self, Self::Native | Self::Docker),
            _ => false,
        }
    }
}
