//! Background processes, which outlive the caller that started them.

mod logs;
mod watch_text;

use belljar_wire::{
    Call, Capability, Error, ErrorCode, Outcome, ProcessInfo, Result, TerminalSize,
};
use rustix::process::Signal;
use tokio::io::AsyncRead;

pub use self::logs::{LogChunk, LogOptions, Logs};
use crate::streams::{collect, stream_into};
use crate::{Child, Command, Purpose, Sandbox};

/// Starts and watches a sandbox's background processes. It comes from `Sandbox::processes`.
#[derive(Clone, Debug)]
pub struct Processes {
    sandbox: Sandbox,
}

impl Processes {
    #[doc(hidden)]
    pub fn of(sandbox: &Sandbox) -> Result<Self> {
        sandbox.require(Capability::Processes, "a background process")?;
        Ok(Self { sandbox: sandbox.clone() })
    }

    /// For the logs of foreground commands, which a sandbox without background processes has too.
    #[doc(hidden)]
    pub fn for_logs(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone() }
    }

    /// Starts a process whose output is logged. A missing program has ended already, with code 127.
    pub async fn spawn(&self, command: Command) -> Result<ProcessInfo> {
        command.check(&self.sandbox)?;
        if command.input.is_some() {
            let error = Error::invalid("a background process takes no input in advance");
            return Err(error.with_hint("use open_stdin and Processes::send"));
        }
        self.sandbox.ask(&Call::Spawn(command.spec), Purpose::Work).await
    }

    /// The processes that run or are remembered, oldest first.
    pub async fn list(&self) -> Result<Vec<ProcessInfo>> {
        let ((), connection) = self.sandbox.call(&Call::List, Purpose::Look).await?;
        collect(connection).await
    }

    /// Those that have not ended, foreground commands included.
    #[doc(hidden)]
    pub async fn running(sandbox: &Sandbox) -> Result<Vec<ProcessInfo>> {
        if !sandbox.supports(Capability::Exec) || !sandbox.is_running()? {
            return Ok(Vec::new());
        }
        // To read the records of one that has stopped meanwhile would start its container.
        let mut processes: Vec<ProcessInfo> =
            match sandbox.call(&Call::List, Purpose::Running).await {
                Err(error) if error.code() == ErrorCode::SandboxStopped => return Ok(Vec::new()),
                listed => collect(listed.map(|((), connection)| connection)?).await?,
            };
        processes.retain(|process| !process.outcome.has_ended());
        Ok(processes)
    }

    /// One process.
    pub async fn status(&self, id: &str) -> Result<ProcessInfo> {
        self.sandbox.ask(&Call::Status { id: Some(id.to_owned()) }, Purpose::Look).await
    }

    /// The background process that started last or, if there is none, the latest command.
    pub async fn newest(&self) -> Result<ProcessInfo> {
        self.sandbox.ask(&Call::Status { id: None }, Purpose::Look).await
    }

    /// Joins a process's terminal, and gives it this size. Without an id, it is the newest that has
    /// one. Dropping the result leaves the process running.
    pub async fn attach(&self, id: Option<&str>, rows: u16, columns: u16) -> Result<Child> {
        self.sandbox.require(Capability::Pty, "a terminal")?;
        let call = Call::Attach { id: id.map(str::to_owned), size: TerminalSize { rows, columns } };
        let (attached, connection) = self.sandbox.call(&call, Purpose::Running).await?;
        Ok(Child::attached(self.sandbox.clone(), attached, connection))
    }

    /// Waits for a process to end. Dropping the future leaves the process as it is.
    pub async fn wait(&self, id: &str) -> Result<Outcome> {
        let ((), mut connection) =
            self.sandbox.call(&Call::Wait { id: id.to_owned() }, Purpose::Look).await?;
        match connection.receive().await {
            // The sandbox died, and its records now say so.
            Err(error) if error.code() == ErrorCode::SandboxStopped => self
                .status(id)
                .await
                .map(|process| process.outcome)
                .ok()
                .filter(Outcome::has_ended)
                .ok_or(error),
            outcome => outcome,
        }
    }

    /// Copies `input` to the stdin of a process that was spawned with
    /// [`open_stdin`](Command::open_stdin), and with `close`, ends that stdin.
    pub async fn send(
        &self,
        id: &str,
        mut input: impl AsyncRead + Unpin,
        close: bool,
    ) -> Result<()> {
        let call = Call::Stdin { id: id.to_owned(), close };
        let ((), connection) = self.sandbox.call(&call, Purpose::Running).await?;
        stream_into(connection, &mut input).await
    }

    /// Ends a process and all that it started, with SIGTERM and after its grace period SIGKILL.
    pub async fn kill(&self, id: &str) -> Result<Outcome> {
        let call = Call::Cancel { id: id.to_owned(), signal: Signal::TERM.as_raw(), grace: None };
        let ((), mut connection) = self.sandbox.call(&call, Purpose::Look).await?;
        connection.receive().await
    }

    /// Sends a signal, by its number, to a process and all that it started.
    pub async fn signal(&self, id: &str, signal: i32) -> Result<()> {
        if !(1..=64).contains(&signal) {
            return Err(Error::invalid(format!("there is no signal {signal}")));
        }
        self.sandbox.ask(&Call::Signal { id: id.to_owned(), signal }, Purpose::Running).await
    }

    /// Changes the size of a process's terminal.
    pub async fn resize(&self, id: &str, rows: u16, columns: u16) -> Result<()> {
        let call = Call::Resize { id: id.to_owned(), size: TerminalSize { rows, columns } };
        self.sandbox.ask(&call, Purpose::Running).await
    }
}
