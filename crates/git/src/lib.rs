//! Git on the host, where a repository may be a workload's: its files are only read, and Git itself
//! runs only in repositories that Belljar made, or to bring commits into the user's own.

mod command;
pub mod config;
pub mod index;

pub use self::command::{Git, reason};
