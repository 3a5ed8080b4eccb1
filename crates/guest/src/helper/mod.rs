//! Helpers: forks of the guest that have the workload's limits and none of the guest's descriptors.
//! The workload can kill one at any time.

mod pool;
mod program;
mod work;

use std::io;

use belljar_jail::process::Exit;
use belljar_wire::{Call, CommandSpec, OsText};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

pub use self::pool::{Helper, Pool, Reply, killed};

/// Sent after a byte that carries the job's descriptors.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job<C = CommandSpec> {
    /// Carries stdin, stdout and stderr. A data frame announces the program's pid.
    Run { command: C, confirms_start: bool },
    /// Carries the call's stream.
    Answer(Box<Call>),
    /// Makes a folder of an overlay one that can be renamed.
    Loosen(OsText),
}

/// What a helper tells the guest. An error frame means that a program could not be started.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Accepted,
    Started,
    /// A job has stopped.
    Suspended,
    /// The program has ended, and some of its descendants have not.
    MainEnded(Exit),
    /// The job is over, and no process is left of it. The exit is that of the last one.
    Done(Exit),
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(Pid::INIT))?)
}
