//! A server that is a program on the host.

use std::process::Stdio;
use std::time::Duration;

use belljar_wire::{Error, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::launch::Launch;

/// How long it gets to leave after its input ends, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);
const LAST_WORDS_BYTES: usize = 2000;

/// Dropping it kills the server and what the server started.
#[derive(Debug)]
pub struct Process {
    child: Child,
    group: Option<Pid>,
    last_words: JoinHandle<Vec<u8>>,
}

impl Process {
    pub fn start(launch: &Launch) -> Result<(Self, ChildStdout, ChildStdin)> {
        let Launch { program, arguments, variables, folder } = launch;
        folder.read_dir().map_err(|cause| Error::io("enter", folder, cause))?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(variables).current_dir(folder).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|cause| Error::io("run", program, cause))?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped");
        };
        let group = child.id().and_then(|id| Pid::from_raw(id as i32));
        Ok((Self { child, group, last_words: tokio::spawn(keep_end(errors)) }, output, input))
    }

    /// Ends a server that did not start, and adds how it ended and what it said to `error`.
    pub async fn explain(mut self, error: Error) -> Error {
        let status = timeout(GRACE, self.child.wait()).await.ok().and_then(|status| status.ok());
        self.signal(Signal::KILL);
        let said = timeout(GRACE, &mut self.last_words).await.ok().and_then(|said| said.ok());
        let error = status.map_or(error.clone(), |status| {
            Error::new(error.code(), format!("it ended with {status}"))
        });
        let said = said.unwrap_or_default();
        let code = status.and_then(|status| status.code());
        error.with_command("server", code, String::from_utf8_lossy(&said).trim())
    }

    /// For a server whose input has been closed.
    pub async fn end(mut self) {
        if timeout(GRACE, self.child.wait()).await.is_err() {
            self.signal(Signal::TERM);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
    }

    fn signal(&self, signal: Signal) {
        let _ = self.group.map(|group| kill_process_group(group, signal));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.last_words.abort();
    }
}

async fn keep_end(mut errors: ChildStderr) -> Vec<u8> {
    let mut kept = Vec::with_capacity(4 * LAST_WORDS_BYTES);
    while errors.read_buf(&mut kept).await.is_ok_and(|count| count > 0) {
        kept.drain(..kept.len().saturating_sub(LAST_WORDS_BYTES));
    }
    kept
}
