//! Reading a process's log.

use belljar_wire::bounds::Bounds;
use belljar_wire::{
    Call, Connection, Kind, LogEvent, LogLimits, LogQuery, Outcome, Result, Stream,
};

use super::Processes;
use crate::Purpose;

/// Beyond a log's size: for framing, and for a size that was lowered after the log was written.
const LOG_MARGIN: u64 = 64 << 20;

/// Which part of a log to read. By default, all of stdout as it is now.
#[derive(Clone, Debug)]
pub struct LogOptions {
    stream: Stream,
    offset: u64,
    tail_lines: Option<u64>,
    follow: bool,
}

impl Default for LogOptions {
    fn default() -> Self {
        Self { stream: Stream::Stdout, offset: 0, tail_lines: None, follow: false }
    }
}

impl LogOptions {
    /// All of stdout as it is now.
    pub fn new() -> Self {
        Self::default()
    }

    /// The stream to read.
    pub fn stream(self, stream: Stream) -> Self {
        Self { stream, ..self }
    }

    /// Starts this many bytes into the stream, as [`Logs::offset`] counts them.
    pub fn offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Starts no earlier than this many lines before the end.
    pub fn tail(self, lines: u64) -> Self {
        Self { tail_lines: Some(lines), ..self }
    }

    /// Whether to go on until the process ends.
    pub fn follow(self, follow: bool) -> Self {
        Self { follow, ..self }
    }
}

/// A piece of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogChunk {
    /// Where in the stream it starts.
    pub offset: u64,
    /// How many bytes just before it the log had no room for.
    pub dropped_bytes: u64,
    /// The output.
    pub bytes: Vec<u8>,
}

/// A log that is being read.
#[derive(Debug)]
pub struct Logs {
    connection: Connection,
    offset: u64,
    dropped_bytes: u64,
    outcome: Option<Outcome>,
}

impl Processes {
    /// Reads a process's log. Any number of callers can, any number of times.
    pub async fn logs(&self, id: &str, options: LogOptions) -> Result<Logs> {
        let LogOptions { stream, offset, tail_lines, follow } = options;
        let call = Call::Logs(LogQuery { id: id.to_owned(), stream, offset, tail_lines, follow });
        let ((), mut connection) = self.sandbox.call(&call, Purpose::Look).await?;
        if !follow {
            let size = self.sandbox.record().spec.log_size;
            let size = size.map_or(LogLimits::default().stream_bytes, |size| size.0);
            let bytes = Some(size.saturating_add(LOG_MARGIN));
            connection.set_bounds(Bounds { bytes, ..connection.bounds() });
        }
        Ok(Logs { connection, offset, dropped_bytes: 0, outcome: None })
    }
}

impl Logs {
    /// The next piece, or nothing at the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<LogChunk>> {
        while self.outcome.is_none() {
            let frame = self.connection.reader.frame().await?;
            if frame.kind == Kind::Data {
                let (offset, bytes) = (self.offset, frame.payload.to_vec());
                self.offset = offset.saturating_add(bytes.len() as u64);
                let dropped_bytes = std::mem::take(&mut self.dropped_bytes);
                return Ok(Some(LogChunk { offset, dropped_bytes, bytes }));
            }
            match frame.message()? {
                LogEvent::At { offset, dropped } => {
                    self.offset = offset;
                    self.dropped_bytes = self.dropped_bytes.saturating_add(dropped);
                }
                LogEvent::End(outcome) => self.outcome = Some(outcome),
            }
        }
        Ok(None)
    }

    /// The offset from which a later read goes on.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The process's state, once the last piece has been read. If it has ended, no more will come.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }
}
