//! The supervisor inside every Belljar sandbox.
//!
//! The guest is one thread. It accepts calls, carries output and alone records outcomes. Whatever
//! touches the workload's files or starts its programs happens in a forked helper.

mod activity;
mod changes;
mod check;
mod children;
mod delegate;
mod disk;
mod files;
mod guest;
mod held;
mod helper;
mod launcher;
mod life;
mod log;
mod meter;
mod network;
mod process;
mod release;
mod renames;
mod reports;
mod script;
mod seeds;
mod server;
pub mod sudo;
mod supervise;
mod text;
mod users;

pub use launcher::launch;
