use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! capabilities {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// Something that a provider can do or enforce.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub enum Capability {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
            /// Only in errors: the command that checks a capability could not run.
            #[serde(rename = "sandbox_command")]
            SandboxCommand,
        }

        impl Capability {
            /// Every capability that a provider can have.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name used in JSON and on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::SandboxCommand => "sandbox_command",
                }
            }
        }
    };
}

capabilities! {
    /// Run a command and wait for it.
    Exec = "exec",
    /// Run and manage background processes.
    Processes = "processes",
    /// Give a command a terminal.
    Pty = "pty",
    /// Read and write files.
    Files = "files",
    /// Reach a server inside from the host.
    Ports = "ports",
    /// Keep the workload from the host's files and processes.
    Isolation = "isolation",
    /// Show more host paths, or show them read-only.
    Mounts = "mounts",
    /// Hide paths of the workspace.
    Hide = "hide",
    /// Cut the workload off from the network.
    NetworkOff = "network_off",
    /// Let the workload reach named hosts only.
    AllowHosts = "allow_hosts",
    /// Use a secret without its value entering the sandbox.
    Secrets = "secrets",
    /// Hold changes to the workspace back for review.
    Overlay = "overlay",
    /// Save and restore the sandbox's files.
    Checkpoints = "checkpoints",
    /// Limit the sandbox's memory.
    Memory = "memory",
    /// Limit the sandbox's share of the processors.
    Cpus = "cpus",
    /// Limit the sandbox's processes and threads.
    Pids = "pids",
    /// Limit what the sandbox stores.
    Disk = "disk",
    /// Limit a process's CPU time.
    CpuTime = "cpu_time",
    /// Limit a process's address space.
    AddressSpace = "address_space",
    /// Limit the size of the files that a process writes.
    FileSize = "file_size",
    /// Limit a process's open files.
    OpenFiles = "open_files",
}

impl fmt::Display for Capability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
