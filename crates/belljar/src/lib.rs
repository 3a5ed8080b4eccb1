//! Sandboxes for AI agents: commands, background processes and files, without root.
//!
//! ```no_run
//! use belljar::{Belljar, Command, SandboxSpec};
//!
//! # async fn example() -> belljar::Result<()> {
//! let sandbox = Belljar::new()?.temporary(SandboxSpec::new().workspace("project")).await?;
//! let output = sandbox.exec()?.run(Command::shell("make test")).await?;
//! println!("{}", String::from_utf8_lossy(&output.stdout));
//! # Ok(())
//! # }
//! ```
//!
//! The library needs a Tokio runtime, and the `belljar` binary as its helper: see
//! [`Belljar::with_binary`].
//!
//! What these pages show keeps working in later releases, except the types' implementations of
//! `clap`'s traits, `JsonSchema` and `Deserialize`, which serve Belljar's own binary.

#![warn(missing_docs)]
#![recursion_limit = "256"]

mod belljar;
pub mod changes;
pub mod checkpoint;
pub mod code_mode;
pub mod deploy;
pub mod doctor;
pub mod events;
pub mod helper;
pub mod image;
pub mod interpreter;
pub mod network;
mod sandbox;
pub mod session;
pub mod tools;

pub use belljar_base::{text, units, with};
pub use belljar_jobs::Overview;
pub use belljar_sandbox::Lifetime;
pub use belljar_sandbox::{
    Admission, Child, ChildControl, ChildStdin, Command, CommandOptions, Entry, Event, Exec,
    FileReader, Files, Guard, LogChunk, LogOptions, Logs, Origin, Output, Processes, SandboxInfo,
    SandboxState, Watcher, WriteOptions,
};
pub use belljar_spec::project::Grant;
pub use belljar_spec::{Network, Options, Pair, Provider, SandboxSpec};
pub use belljar_wire::life::Totals;
pub use belljar_wire::{
    Capability, Error, ErrorCode, FileChange, FileKind, Limit, Metadata, Outcome, ProcessInfo,
    Result, State, Stream, Usage, signal_name, signal_number,
};

pub use crate::belljar::Belljar;
pub use crate::sandbox::Sandbox;

/// Coding agents, such as Claude Code, in a sandbox.
pub mod agent {
    pub use belljar_jobs::agent::{Agent, AgentInfo, finish, list, works_in};
}

/// Sets a project up.
pub mod init {
    pub use belljar_jobs::init::{McpClient, SettingsFile, init};
}

/// What is declared of each option, for a program that decides which its users may have.
pub mod options {
    pub use belljar_provider::remote::with_defaults as with_provider_defaults;
    pub use belljar_spec::{Access, DECLARED, Declaration, Mapping, Rule};
}

/// For a server that keeps what its clients give in the state folder.
pub mod state {
    pub use belljar_base::host_path::real_path;
    pub use belljar_base::name::{check as check_name, random as random_name};
    pub use belljar_jobs::DiskUse;
    pub use belljar_storage::{
        FolderStamp, HeldFolder, SECRETS_FOLDER, json, landlord, list as list_folder, make_private,
        unpack,
    };
}

/// For a server that bounds the memory which its requests hold.
pub mod memory {
    pub use belljar_sandbox::{Account, Budget, Room};
}
