//! The `belljar` command. It parses, calls the library and prints.

// Proving that the futures of `serve` are `Send` goes deep into the providers' types.
#![recursion_limit = "256"]

mod commands;
mod foreground;

mod options;
mod progress;
mod report;
mod sudo;
mod terminal;

use std::env;
use std::ffi::OsString;

use belljar::{Belljar, Error, helper};
use clap::{Args, CommandFactory, FromArgMatches, Parser};

use crate::commands::{Context, Subcommand};
use crate::report::Format;

/// The commands that usually keep a sandbox in this process.
const SANDBOX_MAKERS: [&str; 3] = ["run", "mcp", "code"];

/// Sandboxes for AI agents
#[derive(Parser)]
#[command(name = "belljar", version)]
struct Arguments {
    #[command(subcommand)]
    subcommand: Subcommand,

    #[command(flatten)]
    global: Global,
}

#[derive(Args)]
struct Global {
    /// Print one JSON value, errors included
    #[arg(long, global = true, help_heading = None)]
    json: bool,
}

fn main() {
    belljar_jail::use_built_in_name_services();
    // These fork, so they come before anything that could start a thread.
    let first: Vec<_> = env::args_os().skip(1).take(4).collect();
    helper::play_part(&first, launch);
    if first.first().is_some_and(|part| part == belljar_guest::sudo::ARGUMENT) {
        sudo::run();
    }
    if first.first().is_some_and(|command| SANDBOX_MAKERS.iter().any(|known| command == known)) {
        helper::fork_launcher(launch);
    }
    let arguments = parse(first.first()).unwrap_or_else(|error| {
        helper::dismiss_launcher();
        let with_help = commands::described(Arguments::command()).try_get_matches();
        report::exit_for_usage(&with_help.err().unwrap_or(error))
    });
    let format = if arguments.global.json { Format::Json } else { Format::Text };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.unwrap_or_else(|cause| format.exit_for(&Error::os("start", cause)));
    let finished = runtime.block_on(async {
        arguments.subcommand.run(&Context { belljar: library()?, format }).await
    });
    helper::dismiss_launcher();
    // Dropping the runtime would wait for a thread that is reading stdin.
    match finished {
        Ok(status) => std::process::exit(status.into()),
        Err(error) => format.exit_for(&error),
    }
}

/// Its errors lack the help.
fn parse(first: Option<&OsString>) -> Result<Arguments, clap::Error> {
    let Some(only) = first.and_then(|name| commands::alone(name.to_str()?)) else {
        return Arguments::try_parse();
    };
    let parser = Global::augment_args(clap::Command::new("belljar")).subcommand(only);
    Arguments::from_arg_matches_mut(&mut parser.try_get_matches()?)
}

fn launch() -> ! {
    belljar_guest::launch::<helper::Warden>()
}

/// This program is its own helper, under whatever name it was installed.
fn library() -> belljar::Result<Belljar> {
    helper::report_progress_with(progress::show);
    let is_named = env::var_os("BELLJAR_BIN").is_some_and(|path| !path.is_empty());
    let own = env::current_exe().ok().filter(|_| !is_named);
    Ok(own.into_iter().fold(Belljar::new()?.with_user_defaults(), Belljar::with_binary))
}
