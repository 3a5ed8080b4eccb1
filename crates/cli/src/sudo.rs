//! The command line of `sudo` in an image.

use std::ffi::OsString;

use belljar_guest::sudo::{self, Request, Shell};
use clap::{ArgAction, Parser};

/// Runs a command as root, or as another user of the image. It asks for no password.
#[derive(Parser)]
#[command(name = "sudo", bin_name = "sudo", version, args_override_self = true)]
struct Arguments {
    /// The user, by name or as #NUMBER
    #[arg(short, long, default_value = "root")]
    user: String,

    /// The group [default: the user's]
    #[arg(short, long, default_value = "")]
    group: String,

    /// Use the user's login shell, in their home
    #[arg(short = 'i', long)]
    login: bool,

    /// Use the user's shell
    #[arg(short, long)]
    shell: bool,

    /// Keep HOME, as all other variables are kept
    #[arg(short = 'E', long, num_args = 0..=1, require_equals = true, value_name = "NAMES")]
    preserve_env: Option<Option<String>>,

    /// Set HOME even so
    #[arg(short = 'H', long)]
    set_home: bool,

    /// About passwords, so they change nothing
    #[arg(short = 'n', short_aliases = ['A', 'K', 'S', 'k', 'v'], action = ArgAction::Count)]
    #[arg(long = "non-interactive", aliases = ["askpass", "reset-timestamp", "stdin", "validate"])]
    passwords: u8,

    /// Variables as NAME=VALUE, then the program and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    words: Vec<OsString>,
}

pub fn run() -> ! {
    let given = Arguments::parse_from(std::env::args_os().skip(1));
    let [user, group] = [&given.user, &given.group].map(|name| name.trim_start_matches('#'));
    let request = Request {
        account: format!("{user}:{group}"),
        shell: given.login.then_some(Shell::Login).or(given.shell.then_some(Shell::Plain)),
        keeps_home: given.preserve_env == Some(None) && !given.set_home,
        words: given.words,
    };
    let Err(error) = sudo::run(request) else { std::process::exit(0) };
    eprintln!("sudo: {}", error.message());
    error.hint().inspect(|hint| eprintln!("sudo: {hint}"));
    std::process::exit(1)
}
