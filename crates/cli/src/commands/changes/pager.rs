//! The user's pager.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::process::{ChildStdin, Command, Stdio};

use belljar::{Error, Result};
use tokio::signal::unix::{SignalKind, signal};

/// Without a choice of the user's, `less` if there is one.
const DEFAULT: &str = "command -v less >/dev/null && exec less; exec cat";

/// Notes whether the pager has stopped reading.
struct Input {
    pipe: ChildStdin,
    is_closed: bool,
}

/// The shell command to page with, if stdout is a terminal that wants one.
pub fn chosen() -> Option<String> {
    let is_capable = env::var_os("TERM").is_some_and(|name| name != "dumb");
    let named = ["BELLJAR_PAGER", "PAGER"].into_iter().find_map(|name| env::var(name).ok());
    let pager = named.or(is_capable.then(|| DEFAULT.to_owned()))?;
    (io::stdout().is_terminal() && !pager.is_empty()).then_some(pager)
}

/// Pages what `write` writes, and waits until the reader has left.
pub fn page(pager: &str, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let failed = |cause| Error::os("run the pager", cause);
    // Ctrl-C is meant for the pager, which would be left behind with the terminal.
    let _interrupts = signal(SignalKind::interrupt()).map_err(failed)?;
    let mut command = Command::new("sh");
    // As with Git: show colours, and leave a short text on the screen.
    command.args(["-c", pager]).env("LESS", env::var_os("LESS").unwrap_or("FRX".into()));
    let mut child = command.stdin(Stdio::piped()).spawn().map_err(failed)?;
    let written = child.stdin.take().map_or(Ok(()), |pipe| {
        let mut input = Input { pipe, is_closed: false };
        write(&mut input).or_else(|error| if input.is_closed { Ok(()) } else { Err(error) })
    });
    match child.wait().map_err(failed)?.code() {
        Some(126 | 127) => Err(Error::invalid(format!("cannot run the pager {pager:?}"))
            .with_hint("set BELLJAR_PAGER, or pass --no-pager")),
        _ => written,
    }
}

impl Write for Input {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.pipe.write(bytes);
        written.inspect_err(|cause| self.is_closed |= cause.kind() == io::ErrorKind::BrokenPipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
