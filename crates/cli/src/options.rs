//! Options that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;

use belljar::internal::{Pair, Size, Time};
use belljar::{Command, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Command options")]
pub struct CommandOptions {
    /// The folder to run in, relative to the workspace
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,

    /// End the program and all that it started after this long
    #[arg(long, value_name = "TIME")]
    timeout: Option<Time>,

    /// The time from SIGTERM to SIGKILL [default: 1s]
    #[arg(long, value_name = "TIME")]
    pub grace: Option<Time>,

    /// Give it a terminal [default: when stdin and stdout are terminals]
    #[arg(short, long)]
    pub tty: bool,

    /// Give it pipes, even at a terminal
    #[arg(short = 'T', long, conflicts_with = "tty")]
    pub no_tty: bool,

    /// Accepted out of habit: stdin is passed on anyway
    #[arg(short, long, hide = true)]
    pub interactive: bool,

    /// Close its stdin
    #[arg(long)]
    pub no_stdin: bool,

    /// The most CPU time for each process
    #[arg(long, value_name = "TIME")]
    cpu_time: Option<Time>,

    /// The most address space for each process
    #[arg(long, value_name = "SIZE")]
    address_space: Option<Size>,

    /// The largest file that it may write
    #[arg(long, value_name = "SIZE")]
    file_size: Option<Size>,

    /// The most open files for each process
    #[arg(long, value_name = "N")]
    open_files: Option<u64>,
}

/// For a command that takes no sandbox options, which have an `--env` of their own.
#[derive(clap::Args)]
#[command(next_help_heading = "Command options")]
pub struct Variables {
    /// An environment variable; without a value, your own
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    pub env: Vec<Pair>,
}

/// For a command that waits for its program.
#[derive(clap::Args)]
#[command(next_help_heading = "Command options")]
pub struct Capture {
    /// How much of each stream --json keeps [default: 1M]
    #[arg(long, value_name = "SIZE")]
    output_limit: Option<Size>,
}

impl Capture {
    pub fn apply(&self, command: Command) -> Command {
        with(command, self.output_limit.map(|size| size.0 as usize), Command::output_limit)
    }
}

impl CommandOptions {
    /// With no `words`, the command is a shell.
    pub fn command(&self, words: &[OsString], variables: &[Pair]) -> Result<Command> {
        let mut command = match words {
            [] => Command::shell("exec \"$0\""),
            [program, arguments @ ..] => Command::new(program).args(arguments),
        };
        for variable in variables {
            command = command.env(&variable.name, variable.variable_value()?);
        }
        command = with(command, self.cwd.as_ref(), Command::current_dir);
        command = with(command, self.timeout.map(|time| time.0), Command::timeout);
        command = with(command, self.grace.map(|time| time.0), Command::grace);
        command = with(command, self.cpu_time.map(|time| time.0), Command::cpu_time);
        command = with(command, self.address_space.map(|size| size.0), Command::address_space);
        command = with(command, self.file_size.map(|size| size.0), Command::file_size);
        Ok(with(command, self.open_files, Command::open_files))
    }
}

/// Calls a builder's method if there is a value for it.
pub fn with<B, T>(builder: B, value: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}
