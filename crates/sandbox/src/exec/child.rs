//! A running command.

use std::os::fd::BorrowedFd;

use belljar_wire::{Attached, Call, Connection, Kind, Outcome, Result, TerminalSize, Turn, Writer};
use rustix::process::Signal;

use super::command::DEFAULT_OUTPUT_LIMIT;
use super::hints::Witness;
use super::{Capture, Output, Room};
use crate::{Purpose, Sandbox};

/// A command that has been started. Dropping it ends its whole tree of processes, unless it came
/// from [`Processes::attach`](crate::Processes::attach).
#[derive(Debug)]
pub struct Child {
    control: ChildControl,
    connection: Connection,
    stdin: Option<ChildStdin>,
    outcome: Option<Outcome>,
    /// Until the outcome has been explained.
    witness: Option<Witness>,
    output_limit: usize,
    replayed_bytes: u64,
}

/// What a [`Child`] did next.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// It wrote to stdout, or to its terminal.
    Stdout(&'a [u8]),
    /// It wrote to stderr.
    Stderr(&'a [u8]),
    /// It has stopped, as for Ctrl-Z, until [`ChildControl::resume`]. Only a command that has
    /// [`job_control`](crate::Command::job_control) does.
    Suspended,
    /// It ended. This comes last.
    Ended(Outcome),
}

/// A [`Child`]'s stdin. It stays open until [`close`](Self::close).
#[derive(Debug)]
pub struct ChildStdin(Writer);

/// Acts on a [`Child`] from another task.
#[derive(Clone, Debug)]
pub struct ChildControl {
    sandbox: Sandbox,
    id: String,
}

impl Child {
    pub(super) fn new(
        sandbox: Sandbox,
        id: String,
        connection: Connection,
        has_stdin: bool,
        output_limit: usize,
        witness: Witness,
    ) -> Self {
        let stdin = has_stdin.then(|| ChildStdin(connection.writer.clone()));
        Self {
            control: ChildControl { sandbox, id },
            connection,
            stdin,
            outcome: None,
            witness: Some(witness),
            output_limit,
            replayed_bytes: 0,
        }
    }

    pub(crate) fn attached(sandbox: Sandbox, attached: Attached, connection: Connection) -> Self {
        let witness = Witness::new(&Default::default());
        let mut child =
            Self::new(sandbox, attached.id, connection, true, DEFAULT_OUTPUT_LIMIT, witness);
        child.replayed_bytes = attached.replayed_bytes;
        child
    }

    /// So much of its first output was printed before it was attached to, and draws its screen.
    pub fn replayed_bytes(&self) -> u64 {
        self.replayed_bytes
    }

    /// Its id among the sandbox's processes.
    pub fn id(&self) -> &str {
        &self.control.id
    }

    /// A handle to signal, cancel or resize it with.
    pub fn control(&self) -> ChildControl {
        self.control.clone()
    }

    /// Its stdin, once, if the command asked for [`open_stdin`](crate::Command::open_stdin).
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.stdin.take()
    }

    /// The next piece of output, or the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Event<'_>> {
        let outcome = match &mut self.outcome {
            Some(outcome) => outcome,
            unknown => {
                let frame = self.connection.reader.frame().await?;
                let event = match frame.kind {
                    Kind::Data => Some(Event::Stdout(frame.payload)),
                    Kind::Stderr => Some(Event::Stderr(frame.payload)),
                    _ => None,
                };
                if let Some(event) = event {
                    self.witness.iter_mut().for_each(|it| it.hear(frame.kind, frame.payload));
                    return Ok(event);
                }
                match frame.message()? {
                    Turn::Ended(outcome) => unknown.insert(outcome),
                    Turn::Suspended => return Ok(Event::Suspended),
                }
            }
        };
        if let Some(witness) = &self.witness {
            outcome.hints = Box::pin(witness.explain(&self.control.sandbox, outcome)).await;
            self.witness = None;
        }
        Ok(Event::Ended(outcome.clone()))
    }

    /// Moves stdout into a pipe without copying it, until there is something for `next` to handle.
    /// It blocks the thread while the pipe is full.
    pub async fn splice_stdout(&mut self, pipe: BorrowedFd<'_>) {
        self.connection.reader.splice_data(pipe).await;
    }

    /// Waits for the end, and keeps the output that has not been read yet.
    pub async fn output(mut self) -> Result<Output> {
        if let Some(stdin) = self.take_stdin() {
            // It may have ended already.
            let _ = stdin.close().await;
        }
        let [mut stdout, mut stderr] = [(); 2].map(|()| Capture::new(self.output_limit));
        let mut room = Room::empty();
        loop {
            room.fit(stdout.memory() + stderr.memory()).await?;
            match self.next().await? {
                Event::Stdout(bytes) => stdout.push(bytes),
                Event::Stderr(bytes) => stderr.push(bytes),
                Event::Suspended => drop(self.control.resume().await),
                Event::Ended(outcome) => return Ok(Output::new(outcome, stdout, stderr)),
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // A `ChildStdin` would otherwise keep the call open.
        let _ = rustix::net::shutdown(self.connection.writer.socket(), rustix::net::Shutdown::Both);
    }
}

impl ChildStdin {
    /// Waits while the program is not reading. Not safe to cancel.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.data(Kind::Data, bytes).await
    }

    /// Ends the input.
    pub async fn close(self) -> Result<()> {
        self.0.end().await
    }
}

impl ChildControl {
    /// Sends a signal, by its number, to the whole tree.
    pub async fn signal(&self, signal: i32) -> Result<()> {
        self.sandbox.ask(&Call::Signal { id: self.id.clone(), signal }, Purpose::Running).await
    }

    /// Sends a signal to the whole tree and, after the grace period, SIGKILL. The command ends as
    /// [`Cancelled`](belljar_wire::State::Cancelled).
    pub async fn cancel(&self, signal: i32) -> Result<()> {
        let call = Call::Cancel { id: self.id.clone(), signal, grace: None };
        self.sandbox.ask(&call, Purpose::Running).await
    }

    /// Lets it go on after [`Event::Suspended`].
    pub async fn resume(&self) -> Result<()> {
        self.signal(Signal::CONT.as_raw()).await
    }

    /// Changes the size of its terminal.
    pub async fn resize(&self, rows: u16, columns: u16) -> Result<()> {
        let call = Call::Resize { id: self.id.clone(), size: TerminalSize { rows, columns } };
        self.sandbox.ask(&call, Purpose::Running).await
    }
}
