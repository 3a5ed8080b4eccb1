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

mod belljar;
pub mod changes;
pub mod checkpoint;
pub mod code_mode;
pub mod deploy;
pub mod doctor;
mod exec;
mod files;
mod host_path;
mod http_client;
mod keeper;
mod name;
pub mod network;
mod processes;
mod project;
mod provider;
mod prune;
mod sandbox;
mod serving;
pub mod session;
mod spec;
mod store;
mod text;
pub mod tools;
mod units;
mod volume;

pub use belljar_wire::{
    Capability, Error, ErrorCode, FileKind, Limit, Metadata, Outcome, ProcessInfo, Result, State,
    Stream, Usage,
};

pub use crate::belljar::{Belljar, Origin};
pub use crate::exec::{Child, ChildControl, ChildStdin, Command, Event, Exec, Output};
pub use crate::files::{Entry, FileReader, Files, WriteOptions};
pub use crate::processes::{LogChunk, LogOptions, Logs, Processes};
pub use crate::provider::Provider;
pub use crate::sandbox::{Sandbox, SandboxInfo, SandboxState};
pub use crate::spec::{Grant, Network, SandboxSpec};

/// What the `belljar` binary needs beyond the API. It can change in any release.
#[doc(hidden)]
pub mod internal {
    pub use belljar_wire::network::HostRule;
    pub use belljar_wire::{signal_name, signal_number};

    pub use crate::exec::{Account, Budget, Room};
    pub use crate::keeper::{KEEPER_ARGUMENT, LAUNCHER_ARGUMENT, fork_launcher, keep};
    pub use crate::provider::Guard;
    pub use crate::provider::remote::{GUEST_ARGUMENT, report_progress_with, serve_guest};
    pub use crate::serving::{
        GitPlace, HeldFolder, Options, SECRETS_FOLDER, check_name, host_rule, random_name,
        read_settings, real_path, secret_parts,
    };
    pub use crate::spec::Pair;
    pub use crate::text::{Utf8Decoder, printable};
    pub use crate::tools::parse_arguments;
    pub use crate::units::{Size, Time};
}
