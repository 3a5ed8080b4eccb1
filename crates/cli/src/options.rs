//! Options that several commands share.

use std::ffi::OsString;

use belljar::units::Size;
use belljar::{Command, Pair, Result, with};

#[derive(clap::Args)]
#[command(next_help_heading = "Command options")]
pub struct ProgramOptions {
    #[command(flatten)]
    pub shared: belljar::CommandOptions,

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

impl ProgramOptions {
    /// With no `words`, the command is a shell.
    pub fn command(&self, words: &[OsString], variables: &[Pair]) -> Result<Command> {
        let command = match words {
            [] => Command::shell("exec \"$0\""),
            [program, arguments @ ..] => Command::new(program).args(arguments),
        };
        self.apply(command, variables)
    }

    pub fn apply(&self, mut command: Command, variables: &[Pair]) -> Result<Command> {
        for variable in variables {
            command = command.env(&variable.name, variable.variable_value()?);
        }
        Ok(self.shared.clone().apply(command.job_control()))
    }
}
