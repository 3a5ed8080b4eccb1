//! One sandbox: its life, its commands, its files and its ports, and the keeper that owns it on the
//! host. It knows no job: what it must ask of one, it is handed as [`Hooks`] or a [`Resident`].

#![recursion_limit = "256"]

mod exec;
mod files;
mod handle;
mod host;
mod keeper;
mod ports;
mod processes;
mod streams;

pub use self::exec::{
    Account, Budget, Capture, Child, ChildControl, ChildStdin, Command, CommandOptions, Event,
    Exec, Output, Room, explain, explain_error,
};
pub use self::files::{Entry, FileReader, Files, Watcher, WriteOptions};
pub use self::handle::{
    EventOptions, Events, Grant, Lifetime, Origin, Purpose, Sandbox, SandboxInfo, SandboxState,
    destroy, is_reserved, keep, new_record, on_a_thread,
};
pub use self::host::{Admission, FallbackLimits, Furnished, Guard, Hooks, Host};
pub use self::keeper::{KEEPER_ARGUMENT, Keeper, KeeperCall, Resident};
pub use self::ports::{Ports, TemporaryPort};
pub use self::processes::{LogChunk, LogOptions, Logs, Processes};
