//! One request to a context, and the lines of its answer. Cells can forge any of those.

use std::time::Duration;

use belljar_sandbox::{Capture, Child, Command, Event, Exec, Room, Sandbox};
use belljar_wire::{Error, ErrorCode, Outcome, Result, State};
use serde::Deserialize;

use super::output::{CellError, CellStatus, RichResult};
use super::programs;

pub(super) const LONGEST_LINE: usize = 16 << 20;
/// A line is held as it came, as values, and as the text that is passed on.
const COPIES: usize = 4;

pub(super) struct Address {
    pub python: String,
    pub socket: String,
}

/// No part of it is a list or a tree, so it takes no more memory than its text.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Said {
    Stdout(String),
    Stderr(String),
    Result(Box<RichResult>),
    Exception(CellError),
    Ended { status: CellStatus, execution_count: Option<u64>, fresh: bool, state_lost: bool },
    Done,
    Failure(String),
}

pub(super) struct Link {
    relay: Child,
    lines: Lines,
    complaint: Capture,
    room: Room,
}

#[derive(Default)]
struct Lines {
    bytes: Vec<u8>,
    start: usize,
    searched: usize,
}

impl Link {
    pub async fn open(
        sandbox: &Sandbox,
        address: &Address,
        purpose: [&str; 2],
        request: &str,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let command = programs::relay(&address.python, purpose);
        let command = belljar_base::with(command, timeout, Command::timeout);
        let mut relay = Exec::of(sandbox)?.start(command).await?;
        if let Some(mut stdin) = relay.take_stdin() {
            // If the relay is not there to read it, its end says so.
            let _ = stdin.write(format!("{}\n{request}\n", address.socket).as_bytes()).await;
            let _ = stdin.close().await;
        }
        let complaint = Capture::new(1000);
        Ok(Self { relay, lines: Lines::default(), complaint, room: Room::empty() })
    }

    /// The next line, or nothing if the context has gone. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Said>> {
        loop {
            self.room.fit(COPIES * self.lines.bytes.len()).await?;
            if let Some(line) = self.lines.next()? {
                return match serde_json::from_slice(line) {
                    Ok(Said::Failure(cause)) => {
                        let cause: String = cause.chars().take(1000).collect();
                        let message = format!("the kernel failed: {cause}");
                        Err(Error::new(ErrorCode::LaunchFailed, message))
                    }
                    Ok(said) => Ok(Some(said)),
                    Err(_) => Err(Error::protocol("a kernel's message that cannot be read")),
                };
            }
            match self.relay.next().await? {
                Event::Stdout(bytes) => self.lines.push(bytes),
                Event::Stderr(bytes) => self.complaint.push(bytes),
                Event::Ended(outcome) if outcome.state == State::TimedOut => {
                    return Err(Error::new(ErrorCode::Timeout, "the context does not answer")
                        .with_hint("remove it"));
                }
                Event::Ended(_) => return Ok(None),
                _ => {}
            }
        }
    }

    /// Waits for the relay's end, after the last line.
    pub async fn finish(&mut self) -> Result<Outcome> {
        loop {
            match self.relay.next().await? {
                Event::Ended(outcome) => return Ok(outcome),
                Event::Stdout(_) => return Err(Error::protocol("output after a kernel's last")),
                _ => {}
            }
        }
    }

    /// Why there was no last line.
    pub fn loss(&mut self) -> String {
        let (complaint, _) = std::mem::replace(&mut self.complaint, Capture::new(0)).finish();
        match String::from_utf8_lossy(&complaint).trim().lines().last() {
            Some(cause) => format!("the context cannot be reached: {cause}"),
            None => "the context was removed or killed, or its sandbox stopped".to_owned(),
        }
    }
}

impl Lines {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        self.searched -= std::mem::take(&mut self.start);
        self.bytes.extend(bytes);
    }

    fn next(&mut self) -> Result<Option<&[u8]>> {
        let rest = &self.bytes[self.searched..];
        // JSON may have a carriage return between its parts, which a raw value would pass on.
        let found = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        self.searched += found.unwrap_or(rest.len());
        let line = self.start..self.searched;
        if line.len() > LONGEST_LINE {
            return Err(Error::protocol("a kernel's message of more than 16 MiB"));
        }
        Ok(found.map(|_| {
            self.searched += 1;
            self.start = self.searched;
            &self.bytes[line]
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_whole_however_they_are_cut() {
        for size in 1..12 {
            let (mut lines, mut read) = (Lines::default(), Vec::new());
            for piece in b"one\ntwo 2\n\nrest".chunks(size) {
                lines.push(piece);
                while let Some(line) = lines.next().unwrap() {
                    read.push(String::from_utf8_lossy(line).into_owned());
                }
            }
            assert_eq!(read, ["one", "two 2", ""]);
        }
    }

    #[test]
    fn a_line_without_an_end_is_refused_at_the_limit() {
        let mut lines = Lines::default();
        lines.push(&vec![b'x'; LONGEST_LINE]);
        assert_eq!(lines.next(), Ok(None));
        lines.push(b"x");
        assert!(lines.next().is_err());
    }
}
