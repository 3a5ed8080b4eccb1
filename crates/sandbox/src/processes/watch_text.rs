//! Waiting until a process prints something.

use belljar_wire::{Error, ErrorCode, Result, Stream};
use regex::bytes::{Regex, RegexBuilder};

use super::{LogOptions, Processes};

/// How much earlier output a match can reach back into.
const OVERLAP: usize = 16 << 10;

impl Processes {
    /// Waits until stdout or stderr has matched a regular expression, now or earlier, and returns
    /// the match. It is a [`Conflict`](ErrorCode::Conflict) if the process ends without one.
    pub async fn wait_for_text(&self, id: &str, pattern: &str) -> Result<String> {
        let regex =
            RegexBuilder::new(pattern).multi_line(true).crlf(true).build().map_err(|cause| {
                let cause = cause.to_string();
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Error::invalid(format!("{pattern:?} is not a regular expression: {cause}"))
            })?;
        let mut stdout = std::pin::pin!(self.search(id, Stream::Stdout, &regex));
        let mut stderr = std::pin::pin!(self.search(id, Stream::Stderr, &regex));
        let found = tokio::select! {
            found = &mut stdout => match found? { None => stderr.await?, found => found },
            found = &mut stderr => match found? { None => stdout.await?, found => found },
        };
        found.ok_or_else(|| {
            Error::new(
                ErrorCode::Conflict,
                format!("process {id} ended without printing {pattern:?}"),
            )
        })
    }

    async fn search(&self, id: &str, stream: Stream, regex: &Regex) -> Result<Option<String>> {
        let mut logs = self.logs(id, LogOptions::new().stream(stream).follow(true)).await?;
        // After a cut, the first byte is only context: `^` must not match in the middle of a line.
        let (mut window, mut start) = (Vec::new(), 0);
        while let Some(chunk) = logs.next().await? {
            if chunk.dropped_bytes > 0 {
                (window, start) = (Vec::new(), 0);
            }
            window.extend(chunk.bytes);
            if let Some(found) = regex.find_at(&window, start) {
                return Ok(Some(String::from_utf8_lossy(found.as_bytes()).into_owned()));
            }
            if window.len() > OVERLAP {
                window.drain(..window.len() - OVERLAP);
                start = 1;
            }
        }
        Ok(None)
    }
}
