//! What Belljar's host and guest share: messages, framing, outcomes, errors and file transfer.
//!
//! One call is one Unix stream. The caller sends a [`Request`] and waits for the first reply
//! before it sends anything else; closing the stream cancels the call.

mod account;
pub mod activity;
mod atomic_file;
pub mod blocking;
pub mod bounds;
mod call;
mod capability;
pub mod changes;
mod command;
mod connection;
pub mod descriptors;
mod error;
mod files;
mod flush;
mod frame;
mod guest;
mod launch;
pub mod life;
pub mod network;
mod os_text;
mod outcome;
pub mod release;
pub mod script;
mod signal;
mod swap;
pub mod text;
pub mod tree;

pub use account::Account;
pub use atomic_file::AtomicFile;
pub use call::{Attached, Call, LogEvent, LogQuery, Request, Turn, Usage, VERSION};
pub use capability::Capability;
pub use command::{CommandSpec, Input, Restart, Rlimits, Stream, TerminalSize};
pub use connection::{Connection, Reader, Writer};
pub use error::{Error, ErrorCode, Result, silent};
pub use files::{FileCall, FileChange, FileKind, Metadata, PATCH_JOURNAL};
pub use flush::{Flush, MOST_FLUSHED_SINGLY};
pub use frame::{CHUNK, Frame, Kind, header};
pub use guest::{Guest, Hold};
pub use launch::{Confinement, DiskLimit, GuestConfig, Launch, LogLimits, Ready, Seed};
pub use os_text::OsText;
pub use outcome::{Limit, Outcome, ProcessInfo, State};
pub use signal::{signal_name, signal_number};
pub use swap::{Stamp, Swap, is_temporary_name, temporary_name};
