//! The subcommands.

mod agent;
mod changes;
mod chosen;
mod code;
mod cp;
mod deploy;
mod doctor;
mod events;
mod exec;
mod hosts;
mod image;
mod init;
mod inspect;
mod interpreter;
mod lifecycle;
mod lifetime;
mod logs;
mod manual;
mod mcp;
mod network;
mod processes;
mod run;
mod serve;
mod session;
mod token;
mod trust;
mod ui;
mod wait;

use belljar::{Belljar, Result};
use clap::Args;

pub use self::changes::remove_unless_changed;
pub use self::manual::described;
use crate::report::Format;

pub struct Context {
    pub belljar: Belljar,
    pub format: Format,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Subcommand {
    /// Run a coding agent unattended in this project, with its key kept outside
    Agent(Box<agent::Agent>),
    /// Run a program in a new sandbox, which is removed afterwards unless it is named
    Run(Box<run::Run>),
    /// Create and start a sandbox that lasts
    Create(Box<lifecycle::Create>),
    /// List the sandboxes
    #[command(alias = "list")]
    Ls(inspect::Ls),
    /// Describe a sandbox
    Inspect(Named),
    /// Start a stopped sandbox
    Start(Named),
    /// End the processes of sandboxes, and keep their files
    Stop(lifecycle::Stop),
    #[command(flatten)]
    Lifetime(lifetime::Commands),
    /// Remove sandboxes; a host workspace is left as it is
    Rm(lifecycle::Rm),
    /// Remove expired sandboxes, and what crashes have left behind
    Prune,
    /// Change a sandbox's options
    Update(Box<lifecycle::Update>),
    /// Write a belljar.toml for the project in this folder
    Init(init::Init),
    /// Show and accept the options of a project's belljar.toml that widen its sandboxes
    Trust(trust::Trust),

    /// Run a program in a sandbox
    Exec(exec::Exec),
    /// Start a program in the background, and print its id
    Spawn(processes::Spawn),
    /// List a sandbox's processes
    Ps(Named),
    /// Print a process's or a command's output
    Logs(logs::Logs),
    /// Print what a sandbox has run, reached and been denied
    Events(events::Events),
    /// Reconnect to a process's terminal; Ctrl-\ leaves it running
    Attach(processes::Attach),
    /// Wait for a process to end or to be ready
    Wait(wait::Wait),
    /// Copy stdin to a background process
    Send(processes::Send),
    /// End a process and all that it started
    Kill(processes::Kill),
    /// Copy files into or out of a sandbox
    Cp(cp::Cp),
    /// Allow hosts while a sandbox runs
    Allow(hosts::Allow),
    /// Deny hosts, and end their connections
    Deny(hosts::Deny),
    #[command(flatten)]
    Network(network::Commands),
    #[command(flatten)]
    Doctor(doctor::Commands),
    #[command(flatten)]
    Mcp(mcp::Commands),
    #[command(flatten)]
    Code(code::Commands),
    /// Run Python and JavaScript on Jupyter kernels, which keep their state
    #[command(subcommand)]
    Interpreter(interpreter::Action),
    #[command(flatten)]
    Changes(changes::Commands),
    #[command(flatten)]
    Image(image::Commands),
    #[command(flatten)]
    Session(session::Commands),
    #[command(flatten)]
    Deploy(deploy::Commands),
    /// Print a script that completes these commands in a shell
    Completions(manual::Completions),
    /// Write the man pages into a folder
    #[command(hide = true, name = "__man")]
    Man(manual::Man),
    /// Watch, answer and review your sandboxes in a browser
    Ui(ui::Ui),
    /// Serve sandboxes over HTTP
    Serve(Box<serve::Serve>),
    /// Make, list and revoke the tokens of a server's tenants
    #[command(subcommand)]
    Token(token::Action),
    /// Be a sandbox's far end on stdin and stdout, for --via
    Guest,
}

#[derive(clap::Args)]
pub struct Named {
    /// The sandbox
    pub name: String,
}

/// The commands that are run most, each without the others, which take long to list.
pub fn alone(name: &str) -> Option<clap::Command> {
    match name {
        "run" => Some(run::Run::augment_args(clap::Command::new("run"))),
        "exec" => Some(exec::Exec::augment_args(clap::Command::new("exec"))),
        _ => None,
    }
}

impl Subcommand {
    /// Returns the status to exit with.
    pub async fn run(self, context: &Context) -> Result<u8> {
        match self {
            Self::Agent(command) => Box::pin(command.run(context)).await,
            Self::Run(command) => command.run(context).await,
            Self::Create(command) => command.run(context).await,
            Self::Ls(command) => command.run(context).await,
            Self::Inspect(Named { name }) => inspect::inspect(context, &name).await,
            Self::Start(Named { name }) => lifecycle::start(context, &name).await,
            Self::Stop(command) => command.run(context).await,
            Self::Lifetime(command) => Box::pin(command.run(context)).await,
            Self::Rm(command) => command.run(context).await,
            Self::Prune => lifecycle::prune(context).await,
            Self::Update(command) => command.run(context).await,
            Self::Init(command) => command.run(context),
            Self::Trust(command) => command.run(context),

            Self::Exec(command) => command.run(context).await,
            Self::Spawn(command) => command.run(context).await,
            Self::Ps(Named { name }) => processes::ps(context, &name).await,
            Self::Logs(command) => command.run(context).await,
            Self::Events(command) => Box::pin(command.run(context)).await,
            Self::Attach(command) => Box::pin(command.run(context)).await,
            Self::Allow(command) => Box::pin(command.run(context)).await,
            Self::Deny(command) => Box::pin(command.run(context)).await,
            Self::Wait(command) => command.run(context).await,
            Self::Send(command) => command.run(context).await,
            Self::Kill(command) => command.run(context).await,
            Self::Cp(command) => command.run(context).await,
            Self::Network(command) => Box::pin(command.run(context)).await,
            Self::Doctor(command) => Box::pin(command.run(context)).await,
            Self::Mcp(command) => Box::pin(command.run(context)).await,
            Self::Code(command) => Box::pin(command.run(context)).await,
            Self::Interpreter(action) => Box::pin(action.run(context)).await,
            Self::Changes(command) => Box::pin(command.run(context)).await,
            Self::Image(command) => Box::pin(command.run(context)).await,
            Self::Session(command) => Box::pin(command.run(context)).await,
            Self::Deploy(command) => Box::pin(command.run(context)).await,
            Self::Completions(command) => command.run(context),
            Self::Man(command) => command.run(),
            Self::Serve(command) => Box::pin(command.run(context)).await,
            Self::Ui(command) => Box::pin(command.run(context)).await,
            Self::Token(action) => action.run(context),
            // Without options, it is served before the command line is parsed.
            Self::Guest => Err(belljar::Error::invalid("`belljar guest` takes no options")),
        }
    }
}
