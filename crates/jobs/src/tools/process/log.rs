//! Reads the parts of a process's log that a result has room for, and no more.

use belljar_base::text::unfinished_length;
use belljar_sandbox::{LogOptions, Logs, Processes, Sandbox};
use belljar_wire::{Outcome, Result, Stream};

use super::plain::plain;
use super::{explain_unknown, lossy};

/// A cut moves this far to fall between lines.
const LINE_SEARCH: usize = 200;

pub(super) struct Log {
    processes: Processes,
    pid: String,
    pub stream: Stream,
    /// How much had been printed, and the state before that was measured.
    pub length: u64,
    pub outcome: Outcome,
}

/// Bytes that follow each other in a log.
#[derive(Default)]
pub(super) struct Piece {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

/// The start of a range, and its end if they do not meet.
pub(super) struct Ends {
    pub head: Piece,
    pub tail: Option<Piece>,
}

impl Log {
    /// Both streams in the order that they came; only stdout, if no tool started the process.
    pub async fn combined(sandbox: &Sandbox, pid: &str) -> Result<Self> {
        match Self::open(sandbox, pid, Stream::Combined).await {
            Err(_) => Self::open(sandbox, pid, Stream::Stdout).await,
            opened => opened,
        }
    }

    pub async fn open(sandbox: &Sandbox, pid: &str, stream: Stream) -> Result<Self> {
        // Even with no right to background processes, a command's own output can be read.
        let processes = Processes::for_logs(sandbox);
        let logs = processes.logs(pid, LogOptions::new().stream(stream).tail(0)).await;
        let mut logs = logs.map_err(|error| explain_unknown(pid, error))?;
        while logs.next().await?.is_some() {}
        let outcome = logs.outcome().cloned().unwrap_or_default();
        Ok(Self { processes, pid: pid.to_owned(), stream, length: logs.offset(), outcome })
    }

    pub async fn follow(&self, offset: u64) -> Result<Logs> {
        self.read(LogOptions::new().offset(offset).follow(true)).await
    }

    /// Where the last `lines` start; without a number, all of them.
    pub async fn start_of_last(&self, lines: Option<u64>) -> Result<u64> {
        let Some(lines) = lines else { return Ok(0) };
        let first = self.read(LogOptions::new().tail(lines)).await?.next().await?;
        Ok(first.map_or(self.length, |chunk| chunk.offset.min(self.length)))
    }

    /// Up to `most` bytes, in whole characters. It starts later if the log has dropped `offset`.
    pub async fn piece(&self, offset: u64, most: usize) -> Result<Piece> {
        let mut piece = Piece { offset: offset.min(self.length), bytes: Vec::new() };
        if piece.offset == self.length {
            return Ok(piece);
        }
        let mut logs = self.read(LogOptions::new().offset(offset)).await?;
        while piece.bytes.len() < most
            && let Some(chunk) = logs.next().await?
        {
            match chunk.dropped_bytes {
                0 => {}
                _ if piece.bytes.is_empty() => piece.offset = chunk.offset,
                _ => break,
            }
            piece.bytes.extend(chunk.bytes);
        }
        piece.bytes.truncate(most.min(self.length.saturating_sub(piece.offset) as usize));
        if piece.end() < self.length || !self.outcome.has_ended() {
            piece.bytes.truncate(piece.bytes.len() - unfinished_length(&piece.bytes));
        }
        if piece.offset > 0 {
            piece.skip(piece.bytes.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count());
        }
        Ok(piece)
    }

    /// Up to `most` bytes of all from `offset` on.
    pub async fn ends(&self, offset: u64, most: usize) -> Result<Ends> {
        if self.length.saturating_sub(offset) <= most as u64 {
            let head = self.piece(offset, most).await?;
            // A log that ran out of room has a gap, however short it is.
            let rest = self.piece(head.end(), most - head.bytes.len()).await?;
            return Ok(Ends { head, tail: Some(rest).filter(|rest| !rest.bytes.is_empty()) });
        }
        let half = most / 2;
        let tail = self.piece(self.length - half as u64, half).await?;
        Ok(Ends { head: self.piece(offset, half).await?, tail: Some(tail) })
    }

    /// For a model: the last `lines`, or all, within `room`. Also returns the offset after them.
    pub async fn last_lines(
        &self,
        lines: Option<u64>,
        room: usize,
        advice: impl Fn(u64) -> String,
    ) -> Result<(String, u64)> {
        let start = self.start_of_last(lines).await?;
        let ends = self.ends(start, room).await?;
        let end = ends.end();
        Ok(match start {
            0 => (ends.shown(advice), end),
            _ => (
                format!("[… {start} earlier bytes; {} …]\n{}", advice(0), ends.shown(&advice)),
                end,
            ),
        })
    }

    async fn read(&self, options: LogOptions) -> Result<Logs> {
        self.processes.logs(&self.pid, options.stream(self.stream)).await
    }
}

impl Piece {
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.bytes.len() as u64)
    }

    /// Drops the start of a line whose rest is not here, if it is short.
    pub fn end_at_line(&mut self) {
        let partial = self.bytes.iter().rev().take(LINE_SEARCH).position(|byte| *byte == b'\n');
        self.bytes.truncate(self.bytes.len() - partial.unwrap_or(0));
    }

    fn skip(&mut self, count: usize) {
        self.bytes.drain(..count);
        self.offset = self.offset.saturating_add(count as u64);
    }
}

impl Ends {
    pub fn end(&self) -> u64 {
        self.tail.as_ref().unwrap_or(&self.head).end()
    }

    /// For a program: the text, and the count of the bytes in between.
    pub fn joined(self) -> (String, u64) {
        let Some(tail) = self.tail else { return (lossy(self.head.bytes), 0) };
        let dropped = tail.offset.saturating_sub(self.head.end());
        (lossy(self.head.bytes) + &lossy(tail.bytes), dropped)
    }

    /// For a model. `advice` says how to read from an offset.
    pub fn shown(self, advice: impl FnOnce(u64) -> String) -> String {
        let Self { mut head, tail } = self;
        let Some(mut tail) = tail else { return plain(&head.bytes) };
        head.end_at_line();
        let before_last = &tail.bytes[..tail.bytes.len().saturating_sub(1).min(LINE_SEARCH)];
        tail.skip(before_last.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        let (count, advice) = (tail.offset.saturating_sub(head.end()), advice(head.end()));
        let start = with_line(plain(&head.bytes), &format!("… {count} bytes left out; {advice} …"));
        format!("{start}\n{}", plain(&tail.bytes))
    }
}

/// Adds a note in brackets, on a line of its own.
pub(super) fn with_line(mut text: String, note: &str) -> String {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text + "[" + note + "]"
}

pub(super) fn how_to_read(pid: &str, offset: u64) -> String {
    format!("read them with get_process_output, pid {pid} and offset {offset}")
}
