//! Runs a command as if it were this process: its stdio, its terminal, its signals, its status.

pub mod attach;
mod questions;
mod screen;
mod signals;

use std::future::pending;
use std::io;
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::time::Duration;

use belljar::{
    Capability, Child, ChildStdin, Command, Error, Event, Outcome, Result, Sandbox, Stream,
};
use rustix::event::{PollFd, PollFlags};

use crate::options::ProgramOptions;
use crate::report::{self, Format};
use crate::terminal;

const INPUT_CHUNK: usize = 128 << 10;
const DEFAULT_PIPE_SIZE: usize = 64 << 10;
const LARGE_PIPE_SIZE: usize = 1 << 20;
/// A silent command that ends within this time is spared the cost of a thread for signals.
const BRIEF: Duration = Duration::from_millis(5);

/// Returns the status to exit with.
pub async fn run(
    sandbox: &Sandbox,
    mut command: Command,
    options: &ProgramOptions,
    format: Format,
) -> Result<u8> {
    let exec = sandbox.exec()?;
    let may_default = format == Format::Text && !options.no_tty && !options.no_stdin;
    let has_terminal = options.tty
        || may_default && terminal::is_interactive() && sandbox.supports(Capability::Pty);
    if has_terminal {
        let (rows, columns) = terminal::size();
        command = command.terminal(rows, columns);
    } else if format == Format::Text && outputs_are_one_file() {
        command = command.merge_output();
    }
    if !options.no_stdin && !stdin_is_null() {
        command = command.open_stdin();
    }
    let _questions = questions::announce(sandbox).await;
    let mut child = exec.start(command).await?;
    let forward_signals =
        signals::catch(child.control(), has_terminal, options.shared.grace.map(|time| time.0))
            .map_err(|cause| Error::os("watch for signals", cause))?;
    let stdin = child.take_stdin();
    if has_terminal && stdin.is_some() {
        terminal::make_raw();
    }
    let finished = tokio::select! {
        finished = finish(child, format, forward_signals) => finished,
        never = feed(stdin) => never,
    };
    terminal::restore();
    let Some(outcome) = finished? else { return Ok(report::READER_GONE) };
    if format == Format::Text {
        report::note_intervention(&outcome);
    }
    Ok(outcome.shell_status())
}

/// There is no outcome if the reader of its output has gone.
async fn finish(
    mut child: Child,
    format: Format,
    forward_signals: impl FnOnce(),
) -> Result<Option<Outcome>> {
    if format == Format::Json {
        forward_signals();
        let output = child.output().await?;
        return report::print_json(&output).map(|()| Some(output.outcome));
    }
    let first = tokio::time::timeout(BRIEF, child.next()).await.ok().transpose()?;
    if let Some(Event::Ended(outcome)) = first {
        return Ok(Some(outcome));
    }
    forward_signals();
    let mut event = first;
    loop {
        match event {
            Some(Event::Stdout(bytes)) => {
                let is_flood = bytes.len() >= DEFAULT_PIPE_SIZE && enlarge_stdout();
                if !report::offer(Stream::Stdout, bytes)? {
                    return Ok(None);
                }
                if is_flood {
                    child.splice_stdout(io::stdout().as_fd()).await;
                }
            }
            Some(Event::Stderr(bytes)) if !report::offer(Stream::Stderr, bytes)? => {
                return Ok(None);
            }
            Some(Event::Suspended) => signals::suspend_with(child.control()).await,
            Some(Event::Ended(outcome)) => return Ok(Some(outcome)),
            _ => {}
        }
        event = Some(child.next().await?);
    }
}

/// Says whether stdout is a pipe, and makes it larger so that its reader is woken less often.
fn enlarge_stdout() -> bool {
    static IS_PIPE: OnceLock<bool> = OnceLock::new();
    *IS_PIPE.get_or_init(|| {
        let _ = rustix::pipe::fcntl_setpipe_size(io::stdout(), LARGE_PIPE_SIZE);
        rustix::pipe::fcntl_getpipe_size(io::stdout()).is_ok()
    })
}

/// Never completes: the command decides when the end is.
async fn feed<T>(stdin: Option<ChildStdin>) -> T {
    let Some(mut stdin) = stdin else { return pending().await };
    // Until there is something to read, no thread is needed. A plain file cannot be watched.
    if let Ok(watched) = belljar_jail::watch_shared(io::stdin()) {
        let _ = watched.readable().await;
    }
    let (sender, mut chunks) = tokio::sync::mpsc::channel(1);
    // Stdin is shared with the caller's shell, so it cannot be made non-blocking.
    std::thread::spawn(move || {
        while let Some(chunk) = read_stdin() {
            if sender.blocking_send(chunk).is_err() {
                break;
            }
        }
    });
    while let Some(chunk) = chunks.recv().await {
        if stdin.write(&chunk).await.is_err() {
            return pending().await;
        }
    }
    let _ = stdin.close().await;
    pending().await
}

fn read_stdin() -> Option<Vec<u8>> {
    let mut chunk = Vec::with_capacity(INPUT_CHUNK);
    loop {
        match rustix::io::read(io::stdin(), rustix::buffer::spare_capacity(&mut chunk)) {
            Ok(1..) => return Some(chunk),
            Err(rustix::io::Errno::INTR) => {}
            Err(rustix::io::Errno::AGAIN) => {
                let _ = rustix::event::poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], None);
            }
            _ => return None,
        }
    }
}

fn outputs_are_one_file() -> bool {
    let identity = |stat: rustix::fs::Stat| (stat.st_dev, stat.st_ino);
    let stdout = rustix::fs::fstat(io::stdout()).map(identity);
    stdout.is_ok() && stdout == rustix::fs::fstat(io::stderr()).map(identity)
}

fn stdin_is_null() -> bool {
    let is_null = |stat: rustix::fs::Stat| {
        rustix::fs::FileType::from_raw_mode(stat.st_mode).is_char_device()
            && stat.st_rdev == rustix::fs::makedev(1, 3)
    };
    rustix::fs::fstat(io::stdin()).is_ok_and(is_null)
}
