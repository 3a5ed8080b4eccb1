//! `spawn`, `ps`, `attach`, `send` and `kill`.

use std::ffi::OsString;
use std::time::Duration;

use belljar::units::Time;
use belljar::{ErrorCode, ProcessInfo, Result, signal_number};

use super::Context;
use crate::options::{ProgramOptions, Variables};
use crate::{foreground, report};

#[derive(clap::Args)]
pub struct Spawn {
    /// The sandbox
    name: String,

    /// Keep its stdin open for `belljar send`
    #[arg(long, conflicts_with = "no_stdin")]
    stdin: bool,

    /// Start it again whenever the sandbox starts, and let the sandbox idle while it runs
    #[arg(long)]
    autostart: bool,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, required = true)]
    words: Vec<OsString>,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    options: ProgramOptions,
}

#[derive(clap::Args)]
pub struct Target {
    /// The sandbox
    pub name: String,

    /// The process's id
    pub id: String,
}

#[derive(clap::Args)]
pub struct Attach {
    /// The sandbox
    name: String,
    /// The process's id [default: the newest that has a terminal]
    id: Option<String>,
}

#[derive(clap::Args)]
pub struct Send {
    #[command(flatten)]
    target: Target,

    /// Close the process's stdin afterwards
    #[arg(long)]
    close: bool,
}

#[derive(clap::Args)]
pub struct Kill {
    #[command(flatten)]
    target: Target,

    /// Only send this signal, such as HUP or 9 [default: TERM, then KILL]
    #[arg(short, long, value_parser = parse_signal)]
    signal: Option<i32>,
}

impl Spawn {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let ProgramOptions { tty, interactive, no_stdin, .. } = self.options;
        let mut command = self.options.command(&self.words, &self.variables.env)?;
        if tty {
            let (rows, columns) = crate::terminal::size();
            command = command.terminal(rows, columns);
        }
        if (self.stdin || interactive || tty) && !no_stdin {
            command = command.open_stdin();
        }
        let command = if self.autostart { command.autostart() } else { command };
        let sandbox = context.belljar.open(&self.name)?;
        let processes = sandbox.processes()?;
        let process =
            processes.spawn(sandbox.exec()?.as_if_here(command, report::note).await?).await?;
        if process.outcome.has_ended() && !process.outcome.success() {
            let (id, end) = (&process.id, report::describe(&process.outcome));
            report::note(format!(
                "{id} could not start ({end}): see `belljar logs {} {id}`",
                self.name
            ));
        }
        context.format.print(&serde_json::json!({ "id": process.id }), || process.id.clone())
    }
}

pub async fn ps(context: &Context, name: &str) -> Result<u8> {
    let processes = context.belljar.open(name)?.processes()?.list().await?;
    let row = |process: &ProcessInfo| {
        let time = Time(Duration::from_secs(process.outcome.duration_ms / 1000));
        let origin = process.left_by.as_ref().map(|id| format!("(left by {id})"));
        let words: Vec<_> = origin.into_iter().chain(process.command.iter().cloned()).collect();
        [process.id.clone(), report::describe(&process.outcome), time.to_string(), words.join(" ")]
    };
    let heading = ["ID", "STATE", "TIME", "COMMAND"];
    context.format.print(&processes, || report::table(heading, processes.iter().map(row)))
}

impl Attach {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let sandbox = context.belljar.open(&self.name)?;
        let id = self.id.as_deref();
        let outcome = match foreground::attach::resume(&sandbox, id).await {
            Err(error)
                if [ErrorCode::NotFound, ErrorCode::SandboxStopped].contains(&error.code()) =>
            {
                return super::agent::report_if_ended(&sandbox, id).await.ok_or(error);
            }
            outcome => outcome?,
        };
        outcome.iter().for_each(report::note_intervention);
        match outcome.is_some() && belljar::agent::works_in(&sandbox) {
            true => super::agent::conclude(&sandbox).await,
            false => report::notes(sandbox.notices().await),
        }
        Ok(outcome.map_or(report::SUCCESS, |outcome| outcome.shell_status()))
    }
}

impl Send {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Target { name, id } = &self.target;
        let processes = context.belljar.open(name)?.processes()?;
        processes.send(id, tokio::io::stdin(), self.close).await?;
        context.format.print(&serde_json::json!({ "id": id, "closed": self.close }), String::new)
    }
}

impl Kill {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Target { name, id } = &self.target;
        let processes = context.belljar.open(name)?.processes()?;
        let outcome = match self.signal {
            Some(signal) => {
                processes.signal(id, signal).await?;
                // A foreground command leaves the table when it ends.
                processes.status(id).await.map(|process| process.outcome).unwrap_or_default()
            }
            None => processes.kill(id).await?,
        };
        context.format.print(&outcome, String::new)
    }
}

fn parse_signal(text: &str) -> Result<i32, &'static str> {
    signal_number(text).ok_or("expected a signal's name or number, such as HUP or 9")
}
