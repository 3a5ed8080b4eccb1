//! The supervisor inside every Belljar sandbox.
//!
//! The guest is one thread. It accepts calls, carries output and alone records outcomes. Whatever
//! touches the workload's files or starts its programs happens in a forked helper.

mod activity;
mod children;
mod files;
mod guest;
mod helper;
mod launcher;
mod output;
mod process;
mod seeds;
mod server;

pub use launcher::launch;
