//! The supervisor inside every Belljar sandbox.
//!
//! The guest is one thread. It accepts calls, carries output and alone records outcomes. Whatever
//! touches the workload's files or starts its programs happens in a forked helper.

mod activity;
mod changes;
mod children;
mod files;
mod guest;
mod helper;
mod launcher;
mod network;
mod output;
mod process;
mod release;
mod script;
mod seeds;
mod server;
mod text;

pub use launcher::launch;
