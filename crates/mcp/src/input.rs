//! Reads the client's lines from stdin. The protocol's library would drop a last line that has no
//! end, and could not say why it refuses a long one.

use std::io::{self, BufRead, BufReader, Read};

use rmcp::model::RequestId;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

/// Room for a `write_file` of as much as can be edited.
pub const LONGEST_MESSAGE: usize = 128 << 20;
const PIPE_SIZE: usize = 256 << 10;

pub struct Input {
    /// Whole lines, none longer than the limit.
    pub lines: DuplexStream,
    /// The requests that were left out for their length.
    pub too_long: mpsc::UnboundedReceiver<RequestId>,
}

#[derive(Deserialize)]
struct Request {
    id: RequestId,
    #[serde(rename = "method")]
    _method: IgnoredAny,
}

/// Ends where the current line does.
struct RestOfLine<R> {
    source: R,
    has_ended: bool,
}

pub fn read_stdin() -> Input {
    let ((mut pipe, lines), runtime) = (tokio::io::duplex(PIPE_SIZE), Handle::current());
    let (refused, too_long) = mpsc::unbounded_channel();
    std::thread::spawn(move || -> io::Result<()> {
        let mut stdin = BufReader::with_capacity(PIPE_SIZE, io::stdin());
        loop {
            let mut line = Vec::new();
            if stdin.by_ref().take(LONGEST_MESSAGE as u64).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            if line.ends_with(b"\n") {
                runtime.block_on(pipe.write_all(&line))?;
            } else if line.len() < LONGEST_MESSAGE {
                runtime.block_on(pipe.write_all(&[&line, &b"\n"[..]].concat()))?;
            } else if let Some(id) = skip_request(&line, &mut stdin)? {
                let _ = refused.send(id);
            }
        }
    });
    Input { lines, too_long }
}

/// Reads to the end of the line, since most clients write the id last.
fn skip_request(start: &[u8], source: impl BufRead) -> io::Result<Option<RequestId>> {
    let mut line = BufReader::new(start.chain(RestOfLine { source, has_ended: false }));
    let request = serde_json::from_reader::<_, Request>(&mut line);
    io::copy(&mut line, &mut io::sink())?;
    Ok(request.ok().map(|request| request.id))
}

impl<R: BufRead> Read for RestOfLine<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended {
            return Ok(0);
        }
        let mut piece = Vec::new();
        self.source.by_ref().take(buffer.len() as u64).read_until(b'\n', &mut piece)?;
        self.has_ended = piece.ends_with(b"\n");
        piece.as_slice().read(buffer)
    }
}
