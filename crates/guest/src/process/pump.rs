//! Moves output from a process's pipes or terminal to its caller and its logs.

use std::future::pending;
use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use belljar_wire::{CHUNK, Kind, Stream, Turn, Writer};
use rustix::io::Errno;
use tokio::io::unix::AsyncFd;

use super::{Process, Table};

const DEFAULT_PIPE_SIZE: usize = 64 << 10;
const LARGE_PIPE_SIZE: usize = 4 * CHUNK;
/// A flood gathers in its pipe for up to so many pauses. The runtime's timers are too coarse.
const GATHERING_PAUSE: Duration = Duration::from_micros(100);
const MOST_PAUSES: usize = 4;
/// More than a terminal can hold. It cannot say how much it does hold.
const TERMINAL_BACKLOG: usize = 128 << 10;
/// How runtimes that ignore SIGXFSZ say that they met the file size limit.
const FILE_SIZE_COMPLAINTS: [&[u8]; 4] =
    [b"File too large", b"file too large", b"File size limit exceeded", b"SIGXFSZ"];

pub struct Source {
    reader: Rc<AsyncFd<OwnedFd>>,
    stream: Stream,
    is_terminal: bool,
    is_open: bool,
    is_enlarged: bool,
    /// Bytes since it was last found too slow to be a flood.
    streak: usize,
}

pub struct Sink<'a> {
    pub caller: Option<&'a Writer>,
    pub process: &'a Process,
    pub table: &'a Table,
}

pub struct Outputs {
    /// A pipe is closed at its end, while its program is still being reaped.
    sources: [Option<Source>; 2],
    /// Which of them gets the program's errors.
    errors: usize,
    pub complained_of_file_size: bool,
}

impl Source {
    pub fn pipe(reader: AsyncFd<OwnedFd>, stream: Stream) -> Self {
        Self { is_terminal: false, stream, ..Self::terminal(Rc::new(reader)) }
    }

    pub fn terminal(reader: Rc<AsyncFd<OwnedFd>>) -> Self {
        Self {
            reader,
            stream: Stream::Stdout,
            is_terminal: true,
            is_open: true,
            is_enlarged: false,
            streak: 0,
        }
    }

    fn waiting(&self) -> usize {
        rustix::io::ioctl_fionread(&self.reader).unwrap_or(0) as usize
    }

    /// Gives a busy pipe and its call more room. Pipe memory has a quota, so quiet ones get none.
    fn enlarge_if_full(&mut self, waiting: usize, caller: Option<&Writer>) {
        if waiting >= DEFAULT_PIPE_SIZE && !self.is_enlarged {
            let _ = rustix::pipe::fcntl_setpipe_size(&self.reader, LARGE_PIPE_SIZE);
            if let Some(caller) = caller {
                let _ = rustix::net::sockopt::set_socket_send_buffer_size(
                    caller.socket(),
                    LARGE_PIPE_SIZE,
                );
            }
            self.is_enlarged = true;
        }
    }

    /// How much is waiting. After a long streak it lets `wanted` bytes gather, if they come fast:
    /// a reader that keeps up with each write is woken for each, and slows the writer down.
    async fn gather(&mut self, wanted: usize) -> usize {
        let mut waiting = self.waiting();
        if self.streak < CHUNK || wanted > LARGE_PIPE_SIZE {
            return waiting;
        }
        for _ in 0..MOST_PAUSES {
            if waiting >= wanted {
                return waiting;
            }
            std::thread::sleep(GATHERING_PAUSE);
            tokio::task::yield_now().await;
            if std::mem::replace(&mut waiting, self.waiting()) == waiting {
                break;
            }
        }
        if waiting + CHUNK < wanted + DEFAULT_PIPE_SIZE {
            self.streak = 0;
        }
        waiting
    }
}

impl Outputs {
    pub fn new(first: Source, second: Option<Source>) -> Self {
        let errors = usize::from(second.is_some());
        Self { sources: [Some(first), second], errors, complained_of_file_size: false }
    }

    /// Carries output until `ended`, and then what had been written by that time. A descendant that
    /// goes on writing cannot hold it up.
    pub async fn pump(&mut self, sink: &mut Sink<'_>, ended: impl Future<Output = ()>) {
        let mut ended = pin!(ended);
        loop {
            let index = tokio::select! {
                () = &mut ended => break,
                () = sink.process.stopped.notified() => {
                    self.carry_backlog(sink).await;
                    sink.tell_of_suspension().await;
                    continue;
                }
                () = readable(&self.sources[0]) => 0,
                () = readable(&self.sources[1]) => 1,
            };
            // With both waiting, stdout first is the likelier order of a program's last words.
            if index == 1 && self.sources[0].as_ref().is_some_and(|it| it.waiting() > 0) {
                self.carry(0, CHUNK, sink).await;
            }
            if index == 1 || !self.pass_flood(sink).await {
                self.carry(index, CHUNK, sink).await;
            }
            tokio::task::coop::consume_budget().await;
        }
        self.carry_backlog(sink).await;
    }

    /// Hands the caller stdout that no log would keep, without copying it. Says whether it did.
    async fn pass_flood(&mut self, sink: &mut Sink<'_>) -> bool {
        let (Some(source), Some(caller)) = (&mut self.sources[0], sink.caller) else {
            return false;
        };
        if source.is_terminal || !sink.process.is_foreground {
            return false;
        }
        let kept = sink.process.log(Stream::Stdout).map_or(0, |log| log.kept_of_next());
        let waiting = source.gather(kept.saturating_add(CHUNK)).await;
        source.enlarge_if_full(waiting, Some(caller));
        let length = waiting.saturating_sub(kept).min(CHUNK);
        if length <= 4096 {
            return false;
        }
        source.streak += length;
        if caller.splice(Kind::Data, source.reader.get_ref(), length).await.is_err() {
            sink.caller = None;
        }
        sink.process.log(Stream::Stdout).into_iter().for_each(|mut log| log.skip(length));
        true
    }

    async fn carry_backlog(&mut self, sink: &mut Sink<'_>) {
        for index in 0..self.sources.len() {
            let mut backlog = match &self.sources[index] {
                Some(source) if source.is_terminal => TERMINAL_BACKLOG,
                Some(source) => source.waiting(),
                None => 0,
            };
            while backlog > 0 {
                match self.carry(index, backlog.min(CHUNK), sink).await {
                    0 => break,
                    count => backlog -= count,
                }
            }
        }
    }

    /// Carries up to `most` of the bytes that are waiting, and says how many.
    async fn carry(&mut self, index: usize, most: usize, sink: &mut Sink<'_>) -> usize {
        let Some(source) = &mut self.sources[index] else { return 0 };
        let waiting = if source.is_terminal { 4096 } else { source.waiting() };
        source.enlarge_if_full(waiting, sink.caller);
        let length = waiting.min(most);

        let mut bytes = vec![0; length.max(1)];
        match rustix::io::read(&source.reader, &mut bytes) {
            Ok(count @ 1..) => bytes.truncate(count),
            Err(Errno::AGAIN) => {
                forget_readiness(&source.reader);
                return 0;
            }
            _ => {
                source.is_open = false;
                self.sources[index].take_if(|source| !source.is_terminal);
                return 0;
            }
        }
        source.streak += bytes.len();
        if index == self.errors {
            let is_said = |complaint| memchr::memmem::find(&bytes, complaint).is_some();
            self.complained_of_file_size |= FILE_SIZE_COMPLAINTS.into_iter().any(is_said);
        }
        sink.deliver(source.stream, &bytes).await;
        bytes.len()
    }
}

impl Sink<'_> {
    async fn tell_of_suspension(&self) {
        self.process.is_suspended.set(true);
        self.process.note_output();
        if let Some(caller) = self.caller {
            let _ = caller.send(&Turn::Suspended).await;
        }
    }

    async fn deliver(&mut self, stream: Stream, bytes: &[u8]) {
        self.table.log(self.process, stream, bytes);
        let kind = if stream == Stream::Stderr { Kind::Stderr } else { Kind::Data };
        if let Some(caller) = self.caller
            && caller.data(kind, bytes).await.is_err()
        {
            self.caller = None;
        }
    }
}

async fn readable(source: &Option<Source>) {
    match source {
        Some(source) if source.is_open => drop(source.reader.readable().await),
        _ => pending().await,
    }
}

fn forget_readiness(reader: &AsyncFd<OwnedFd>) {
    let would_block = |_: &OwnedFd| io::Result::<()>::Err(io::ErrorKind::WouldBlock.into());
    let _ = reader.try_io(tokio::io::Interest::READABLE, would_block);
}
