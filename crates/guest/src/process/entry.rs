//! One row of the process table.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use belljar_wire::{Error, ErrorCode, Outcome, ProcessInfo, Result, State, Stream, TerminalSize};
use rustix::process::Signal;
use tokio::io::unix::AsyncFd;
use tokio::sync::{Mutex, Notify};

use super::Tree;
use super::stdio::{self, Stdin};
use crate::log::Log;

pub const STREAMS: [Stream; 3] = [Stream::Stdout, Stream::Stderr, Stream::Combined];

pub struct Process {
    /// Its place in the order of starting.
    pub sequence: u64,
    pub info: RefCell<ProcessInfo>,
    /// A foreground command is listed only while it runs, and less of its output is kept.
    pub is_foreground: bool,
    /// In the order of [`STREAMS`]; a foreground command may have none.
    pub logs: RefCell<Vec<Log>>,
    pub tree: Cell<Option<Tree>>,
    pub terminal: RefCell<Option<Rc<AsyncFd<OwnedFd>>>>,
    pub stdin: Mutex<Option<Stdin>>,
    pub running_since: Cell<Instant>,
    /// Its job has stopped, and may have last words in its terminal.
    pub stopped: Notify,
    /// From when those have been carried, until it is continued.
    pub is_suspended: Cell<bool>,
    first_end: OnceCell<Outcome>,
    cancellation: Cell<Option<Cancellation>>,
    cancelled: Notify,
    changed: Notify,
    logged: Notify,
}

#[derive(Clone, Copy)]
pub struct Cancellation {
    pub signal: i32,
    /// In place of the command's own.
    pub grace: Option<Duration>,
}

impl Cancellation {
    pub const TERMINATE: Self = Self { signal: Signal::TERM.as_raw(), grace: None };
}

impl Process {
    pub fn new(sequence: u64, info: ProcessInfo, is_foreground: bool, logs: Vec<Log>) -> Self {
        Self {
            sequence,
            info: RefCell::new(info),
            is_foreground,
            logs: RefCell::new(logs),
            tree: Cell::new(None),
            terminal: RefCell::new(None),
            stdin: Mutex::new(None),
            running_since: Cell::new(Instant::now()),
            stopped: Notify::new(),
            is_suspended: Cell::new(false),
            first_end: OnceCell::new(),
            cancellation: Cell::new(None),
            cancelled: Notify::new(),
            changed: Notify::new(),
            logged: Notify::new(),
        }
    }

    pub fn id(&self) -> String {
        self.info.borrow().id.clone()
    }

    pub fn snapshot(&self) -> ProcessInfo {
        let mut info = self.info.borrow().clone();
        info.outcome = self.outcome();
        info
    }

    pub fn outcome(&self) -> Outcome {
        let mut outcome = self.info.borrow().outcome.clone();
        if outcome.state == State::Running {
            outcome.duration_ms = self.running_since.get().elapsed().as_millis() as u64;
        }
        outcome
    }

    pub fn set_outcome(&self, outcome: Outcome) {
        self.info.borrow_mut().outcome = outcome;
        self.changed.notify_waiters();
        self.note_output();
    }

    pub fn has_ended(&self) -> bool {
        self.info.borrow().outcome.has_ended()
    }

    pub async fn ended(&self) -> Outcome {
        while !self.has_ended() {
            self.changed.notified().await;
        }
        self.outcome()
    }

    pub fn note_end_of_run(&self, outcome: &Outcome) {
        self.first_end.get_or_init(|| outcome.clone());
        self.changed.notify_waiters();
    }

    /// How its first run ended, whether or not it has been started again.
    pub async fn first_end(&self) -> Outcome {
        while self.first_end.get().is_none() && !self.has_ended() {
            self.changed.notified().await;
        }
        self.first_end.get().cloned().unwrap_or_else(|| self.outcome())
    }

    pub fn has_logs(&self) -> bool {
        !self.logs.borrow().is_empty()
    }

    pub fn output_bytes(&self) -> u64 {
        self.logs.borrow().iter().take(2).map(Log::total).sum()
    }

    pub fn log(&self, stream: Stream) -> Option<RefMut<'_, Log>> {
        let index = STREAMS.iter().position(|known| *known == stream)?;
        RefMut::filter_map(self.logs.borrow_mut(), |logs| logs.get_mut(index)).ok()
    }

    pub fn note_output(&self) {
        self.logged.notify_waiters();
    }

    /// Completes when a log has grown or the state has changed since this was called.
    pub fn next_output(&self) -> impl Future<Output = ()> {
        self.logged.notified()
    }

    /// Asks the process's supervisor to end it. A later request replaces an earlier one.
    pub fn cancel(&self, cancellation: Cancellation) {
        self.cancellation.set(Some(cancellation));
        self.cancelled.notify_waiters();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancellation.get().is_some()
    }

    pub async fn cancellation(&self) -> Cancellation {
        loop {
            match self.cancellation.get() {
                Some(cancellation) => return cancellation,
                None => self.cancelled.notified().await,
            }
        }
    }

    /// Completes when someone asks for an end without any grace.
    pub async fn impatience(&self) {
        while self.cancellation().await.grace != Some(Duration::ZERO) {
            self.cancelled.notified().await;
        }
    }

    pub fn signal(&self, signal: i32) -> Result<()> {
        self.tree.get().ok_or_else(|| self.refusal("is not running"))?.signal(signal);
        self.is_suspended.update(|was| was && signal != Signal::CONT.as_raw());
        Ok(())
    }

    pub fn resize(&self, size: TerminalSize) -> Result<()> {
        let terminal = self.terminal.borrow();
        let terminal = terminal.as_ref().ok_or_else(|| self.refusal("has no terminal"))?;
        stdio::resize(terminal, size).map_err(|cause| Error::os("resize the terminal", cause))
    }

    pub fn refusal(&self, reason: &str) -> Error {
        Error::new(ErrorCode::Conflict, format!("process {} {reason}", self.id()))
    }
}
