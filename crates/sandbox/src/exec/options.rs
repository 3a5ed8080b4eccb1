//! A command's options as people write them: flags, fields of a request, or limits by name.

use std::path::PathBuf;

use belljar_base::units::{Size, Time};
use belljar_base::with;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Command;

/// The options of a [`Command`] that can be written as text.
#[derive(Clone, Debug, Default, Deserialize, clap::Args, JsonSchema)]
#[schemars(description = "")]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct CommandOptions {
    /// The folder to run in, relative to the workspace
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,

    /// End the program and all that it started after this long
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Time>,

    /// The time from SIGTERM to SIGKILL [default: 1s, or 5s for a worker]
    #[arg(long, value_name = "TIME")]
    pub grace: Option<Time>,

    /// The most CPU time for each process
    #[arg(long, value_name = "TIME")]
    pub cpu_time: Option<Time>,

    /// The most address space for each process
    #[arg(long, value_name = "SIZE")]
    pub address_space: Option<Size>,

    /// The largest file that it may write
    #[arg(long, value_name = "SIZE")]
    pub file_size: Option<Size>,

    /// The most open files for each process
    #[arg(long, value_name = "N")]
    pub open_files: Option<u64>,
}

impl CommandOptions {
    /// Gives a command those that are set.
    pub fn apply(self, mut command: Command) -> Command {
        let Self { cwd, timeout, grace, cpu_time, address_space, file_size, open_files } = self;
        command = with(command, cwd, Command::current_dir);
        command = with(command, timeout, |it, time| it.timeout(time.0));
        command = with(command, grace, |it, time| it.grace(time.0));
        command = with(command, cpu_time, |it, time| it.cpu_time(time.0));
        command = with(command, address_space, |it, size| it.address_space(size.0));
        command = with(command, file_size, |it, size| it.file_size(size.0));
        with(command, open_files, Command::open_files)
    }
}
