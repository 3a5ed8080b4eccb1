//! All that a cell gave, within bounds.

use belljar_sandbox::{Capture, Room};
use belljar_wire::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{CellEnd, CellError, CellEvent, RichResult, RunningCell};

const STREAM_BYTES: usize = 1 << 20;
const RESULT_BYTES: usize = 32 << 20;
const MOST_RESULTS: usize = 1000;

/// How a cell ended, and what it gave.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Execution {
    /// How it ended.
    #[serde(flatten)]
    pub end: CellEnd,
    /// The start and the end of what it printed, up to 1 MiB.
    pub stdout: String,
    /// The same of stderr.
    pub stderr: String,
    /// How many bytes are missing from the middle of `stdout`.
    pub stdout_dropped_bytes: u64,
    /// How many bytes are missing from the middle of `stderr`.
    pub stderr_dropped_bytes: u64,
    /// What it displayed, and the value of its last expression, in order.
    pub results: Vec<RichResult>,
    /// How many results were left out, past 1,000 of them or 32 MiB.
    pub dropped_results: u64,
    /// What it raised.
    pub error: Option<CellError>,
}

impl Execution {
    /// The text of its last expression's value.
    pub fn text(&self) -> Option<&str> {
        self.results.iter().rfind(|result| result.is_main_result)?.text.as_deref()
    }

    /// `hear` gets what the cell prints, as it comes.
    pub(crate) async fn collect(mut cell: RunningCell, hear: impl Fn(&str)) -> Result<Self> {
        let [mut stdout, mut stderr] = [(); 2].map(|()| Capture::new(STREAM_BYTES));
        let (mut results, mut result_bytes, mut dropped_results) = (Vec::new(), 0, 0);
        let (mut error, mut room) = (None, Room::empty());
        let end = loop {
            room.fit(stdout.memory() + stderr.memory() + result_bytes).await?;
            let (capture, text) = match cell.next().await? {
                CellEvent::Stdout { text } => (&mut stdout, text),
                CellEvent::Stderr { text } => (&mut stderr, text),
                CellEvent::Result(result) => {
                    let total = result_bytes + result.size();
                    // The main one comes last, and is what a caller least wants to lose.
                    let most = MOST_RESULTS - usize::from(!result.is_main_result);
                    if total <= RESULT_BYTES && results.len() < most {
                        result_bytes = total;
                        results.push(*result);
                    } else {
                        dropped_results += 1;
                    }
                    continue;
                }
                CellEvent::Exception(raised) => {
                    error = Some(raised);
                    continue;
                }
                CellEvent::Ended(end) => break end,
            };
            hear(&text);
            capture.push(text.as_bytes());
        };
        let [(stdout, stdout_dropped_bytes), (stderr, stderr_dropped_bytes)] = [stdout, stderr]
            .map(Capture::finish)
            .map(|(bytes, dropped)| (String::from_utf8_lossy(&bytes).into_owned(), dropped));
        Ok(Self {
            end,
            stdout,
            stderr,
            stdout_dropped_bytes,
            stderr_dropped_bytes,
            results,
            dropped_results,
            error,
        })
    }
}
