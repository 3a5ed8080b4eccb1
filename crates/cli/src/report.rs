//! Results on stdout, notes on stderr.

use std::fmt::Display;
use std::io;
use std::os::fd::AsFd;
use std::process::exit;

use belljar::text::{escape_line_ends, printable};
use belljar::{Error, Outcome, Result, State, Stream};
use clap::error::ErrorKind;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use serde::Serialize;

pub const SUCCESS: u8 = 0;
const OWN_ERROR: i32 = 125;
/// As after SIGPIPE.
pub const READER_GONE: u8 = 141;
/// A wider cell sticks out, and leaves the other rows as they are.
const WIDEST_COLUMN: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Prints `value` as JSON, or else `text` and, unless it is empty, a newline. The text may
    /// come from a sandbox, so its only control characters are line ends and tabs.
    pub fn print(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<u8> {
        match self {
            Self::Json => print_json(value)?,
            Self::Text => match text() {
                text if text.is_empty() => {}
                text => {
                    let line = |line: &str| {
                        line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n"
                    };
                    write_stdout(text.split('\n').map(line).collect::<String>().as_bytes())?
                }
            },
        }
        Ok(SUCCESS)
    }

    pub fn exit_for(self, error: &Error) -> ! {
        if self == Self::Text || print_json(&serde_json::json!({ "error": error })).is_err() {
            note(error);
            for line in error.output().unwrap_or_default().lines() {
                let _ = write_stderr(format!("  {}\n", printable(line)).as_bytes());
            }
        }
        exit(OWN_ERROR)
    }
}

pub fn exit_for_usage(error: &clap::Error) -> ! {
    let mut own_arguments = std::env::args_os().take_while(|argument| argument != "--");
    let format = if own_arguments.any(|it| it == "--json") { Format::Json } else { Format::Text };
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let _ = error.print();
        exit(if error.use_stderr() { OWN_ERROR } else { 0 });
    }
    let rendered = error.render().to_string();
    let mut paragraphs =
        rendered.split("\n\n").map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let message = paragraphs.next().unwrap_or_default();
    let tip = paragraphs
        .find_map(|text| Some(text.strip_prefix("tip: ")?.split(" tip: ").next()?.to_owned()));
    let usual = match std::env::args_os().nth(1).is_some_and(|command| command == "agent") {
        true => "the agent's own arguments go after --; see --help",
        false => "see --help",
    };
    let hint = tip.filter(|tip| tip.contains("similar")).unwrap_or_else(|| usual.to_owned());
    format.exit_for(&Error::invalid(message.trim_start_matches("error: ")).with_hint(hint))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value).map_err(|cause| Error::os("write JSON", cause))?;
    write_stdout((escape_line_ends(json) + "\n").as_bytes())
}

/// One line on stderr.
pub fn note(text: impl Display) {
    let _ = write_stderr(format!("belljar: {}\n", printable(&text.to_string())).as_bytes());
}

pub fn notes(texts: Vec<String>) {
    texts.iter().for_each(note);
}

/// Says so if Belljar ended a program, denied it a host, or is why it failed.
pub fn note_intervention(outcome: &Outcome) {
    let ending = match (outcome.state, outcome.limit) {
        (State::TimedOut, _) => Some("the program timed out".to_owned()),
        (State::Cancelled, _) => Some("the program was cancelled".to_owned()),
        (State::Lost, _) => Some("the sandbox died under the program".to_owned()),
        (_, Some(limit)) => Some(format!("the program reached its {limit} limit")),
        _ => None,
    };
    let denial = Some(&outcome.denied_hosts).filter(|hosts| !hosts.is_empty()).map(|hosts| {
        format!("denied {} (allow a host with --allow-host or `belljar allow`)", hosts.join(", "))
    });
    let parts: Vec<_> = ending.into_iter().chain(denial).collect();
    if !parts.is_empty() {
        note(parts.join("; "));
    }
    outcome.hints.iter().for_each(note);
}

/// A state with its exit code, signal or limit, such as "exited 0".
pub fn describe(outcome: &Outcome) -> String {
    let limit = outcome.limit.map(|limit| limit.to_string());
    match limit.or(outcome.exit_code.map(|code| code.to_string())).or(outcome.signal.clone()) {
        Some(detail) => format!("{} {detail}", outcome.state),
        None => outcome.state.to_string(),
    }
}

/// Aligned columns. The cells may come from a sandbox.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows = rows.map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] =
        std::array::from_fn(
            |column| if column + 1 < N { width(column).min(WIDEST_COLUMN) } else { 0 },
        );
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn write_stdout(bytes: &[u8]) -> Result<()> {
    offer(Stream::Stdout, bytes).map(exit_unless_read)
}

pub fn write_stderr(bytes: &[u8]) -> Result<()> {
    offer(Stream::Stderr, bytes).map(exit_unless_read)
}

fn exit_unless_read(is_read: bool) {
    if !is_read {
        crate::terminal::restore();
        exit(READER_GONE.into())
    }
}

/// Writes, and returns whether there is still a reader.
pub fn offer(stream: Stream, bytes: &[u8]) -> Result<bool> {
    let (name, written) = match stream {
        Stream::Stderr => ("write to stderr", write_all(io::stderr(), bytes)),
        _ => ("write to stdout", write_all(io::stdout(), bytes)),
    };
    match written {
        Ok(()) => Ok(true),
        Err(Errno::PIPE) => Ok(false),
        Err(cause) => Err(Error::os(name, cause)),
    }
}

fn write_all(output: impl AsFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&output, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::INTR) => {}
            // Node, for one, hands its children non-blocking pipes.
            Err(Errno::AGAIN) => {
                let _ = rustix::event::poll(&mut [PollFd::new(&output, PollFlags::OUT)], None);
            }

            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}
