//! Commands that a caller waits for.

mod budget;
mod capture;
mod child;
mod command;
mod hints;
mod options;
mod surroundings;

use belljar_wire::{Call, Capability, Result};

pub use self::budget::{Account, Budget, Room};
pub use self::capture::Capture;
pub use self::capture::Output;
pub use self::child::{Child, ChildControl, ChildStdin, Event};
pub use self::command::Command;
pub use self::hints::{explain, explain_error};
pub use self::options::CommandOptions;
use crate::{Purpose, Sandbox};

/// Runs commands in a sandbox. It comes from `Sandbox::exec`.
#[derive(Clone, Debug)]
pub struct Exec {
    sandbox: Sandbox,
}

impl Exec {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        sandbox.require(Capability::Exec, "running a command")?;
        Ok(Self { sandbox: sandbox.clone() })
    }

    /// Runs a command to its end and keeps its output. A program that fails is no error: see
    /// [`Output::outcome`]. Dropping the future ends the command's whole tree.
    pub async fn run(&self, mut command: Command) -> Result<Output> {
        let input = command.input.take();
        let mut child = self.start(command).await?;
        let stdin = child.take_stdin();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program need not read all of its input.
                let _ = stdin.write(&input.unwrap_or_default()).await;
                let _ = stdin.close().await;
            }
            std::future::pending().await
        };
        tokio::select! {
            output = child.output() => output,
            never = feed => never,
        }
    }

    /// Has a command run where this process is, as a shell's would: in the same folder of the
    /// workspace, and with the environments that are active. Outside the workspace it changes
    /// nothing. `tell` hears of an environment that cannot be used.
    pub async fn as_if_here(&self, command: Command, tell: impl Fn(String)) -> Result<Command> {
        surroundings::follow(&self.sandbox, command, tell).await
    }

    /// Starts a command whose output is streamed. A caller that reads slowly slows the program down.
    pub async fn start(&self, command: Command) -> Result<Child> {
        command.check(&self.sandbox)?;
        if command.input.is_some() {
            let error =
                belljar_wire::Error::invalid("a streamed command takes no input in advance");
            return Err(error.with_hint("use open_stdin and Child::take_stdin"));
        }
        let has_stdin = command.spec.input == belljar_wire::Input::Pipe;
        let witness = hints::Witness::new(&command.spec);
        let (id, connection) = self.sandbox.call(&Call::Run(command.spec), Purpose::Work).await?;
        Ok(Child::new(
            self.sandbox.clone(),
            id,
            connection,
            has_stdin,
            command.output_limit,
            witness,
        ))
    }
}
