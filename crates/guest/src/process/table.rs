//! Every process that is running or remembered, within the sandbox's room for logs.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_wire::{
    CommandSpec, Error, ErrorCode, LogLimits, Outcome, ProcessInfo, Result, State, Stream,
};
use tokio::sync::Notify;

use super::blame::OomKills;
use super::entry::Cancellation;
use super::records::Records;
use super::{Autostarts, Process};
use crate::log::Log;

/// How much of each argument, and how many of them, a row shows.
const SHOWN_CHARACTERS: usize = 4096;
const SHOWN_ARGUMENTS: usize = 64;
/// How much of each stream of a foreground command is kept, and for how many of them.
const FOREGROUND_BYTES: u64 = 256 << 10;
const FOREGROUND_COMMANDS: usize = 200;

pub struct Table {
    rows: RefCell<BTreeMap<u64, Rc<Process>>>,
    sequences: RefCell<HashMap<String, u64>>,
    last_sequence: Cell<u64>,
    unfinished: Cell<usize>,
    /// They make room first, and never at the cost of a background process.
    finished_foreground: RefCell<BTreeSet<u64>>,
    logged_bytes: Cell<u64>,
    is_closed: Cell<bool>,
    closing: Notify,
    records: Records,
    limits: LogLimits,
    /// How many of the kernel's kills for memory have been put down to a program.
    pub oom_kills: OomKills,
}

impl Table {
    pub fn load(folder: Option<OwnedFd>, limits: LogLimits) -> Result<Self> {
        let table = Self {
            rows: RefCell::default(),
            sequences: RefCell::default(),
            last_sequence: Cell::new(0),
            unfinished: Cell::new(0),
            finished_foreground: RefCell::default(),
            logged_bytes: Cell::new(0),
            is_closed: Cell::new(false),
            closing: Notify::new(),
            records: Records::new(folder),
            limits,
            oom_kills: OomKills::default(),
        };
        table.last_sequence.set(table.records.last_sequence());
        for process in table.records.load()? {
            let sequence = process.is_foreground.then_some(process.sequence);
            table.finished_foreground.borrow_mut().extend(sequence);
            table.logged_bytes.update(|bytes| bytes + kept_bytes(&process));
            table.insert(Rc::new(process));
        }
        Ok(table)
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Rc<Process>> {
        self.rows.borrow().values().cloned().collect()
    }

    pub fn find(&self, id: &str) -> Result<Rc<Process>> {
        let found = self.sequences.borrow().get(id).map(|row| self.rows.borrow()[row].clone());
        found.ok_or_else(|| Error::new(ErrorCode::NotFound, format!("there is no process {id}")))
    }

    pub fn autostarts(&self) -> Autostarts {
        self.records.autostarts()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    pub fn unfinished(&self) -> usize {
        self.unfinished.get()
    }

    pub fn add(&self, command: &CommandSpec, left_by: Option<String>) -> Result<Rc<Process>> {
        if self.is_closed.get() && left_by.is_none() {
            return Err(Error::new(ErrorCode::SandboxStopped, "the sandbox is stopping"));
        }
        let mut info = ProcessInfo::default();
        info.id = self.choose_id(command.id.as_deref())?;
        let shown = command.arguments.iter().take(SHOWN_ARGUMENTS);
        info.command = shown
            .map(|word| word.to_string_lossy().chars().take(SHOWN_CHARACTERS).collect())
            .collect();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        info.started_at_ms = now.as_millis() as u64;
        info.left_by = left_by;
        info.note = command.note.clone();

        let places = self.records.log_places(&info.id, command.combined_log);
        // A command's own id must be free again as soon as it has ended.
        let is_kept = self.records.are_kept() && command.id.is_none();
        let logs = places.filter(|_| command.logged || is_kept);
        let most = if command.logged { u64::MAX } else { FOREGROUND_BYTES };
        let logs = logs.map(|place| Log::new(place, self.limits.stream_bytes.min(most))).collect();
        let process =
            Rc::new(Process::new(self.last_sequence.get() + 1, info, !command.logged, logs));
        self.insert(process.clone());
        self.unfinished.update(|count| count + 1);
        Ok(process)
    }

    /// Takes back a row whose program could not be started.
    pub fn withdraw(&self, process: &Process) {
        let mut outcome = Outcome::default();
        outcome.state = State::Lost;
        process.set_outcome(outcome);
        self.unfinished.update(|count| count - 1);
        self.remove(process);
    }

    pub fn update(&self, process: &Process, outcome: Outcome) {
        // Not in `add`, where it would hold up the start. No event has the id before this.
        self.records.save_last_sequence(self.last_sequence.get());
        process.set_outcome(outcome);
        let has_kept_output = process.has_ended() && process.output_bytes() > 0;
        if !process.is_foreground || has_kept_output {
            // On a full disk the outcome is still known for as long as the sandbox runs.
            let _ = self.records.save(process);
        }
        if !process.has_ended() {
            return;
        }
        self.unfinished.update(|count| count - 1);
        process.logs.borrow_mut().iter_mut().for_each(Log::finish);
        if !process.has_logs() {
            return self.remove(process);
        }
        let foreground = || self.finished_foreground.borrow().len();
        if process.is_foreground {
            self.finished_foreground.borrow_mut().insert(process.sequence);
            while foreground() > FOREGROUND_COMMANDS && self.evict_foreground() {}
            return;
        }
        while self.rows.borrow().len() - self.unfinished() - foreground()
            > self.limits.finished_processes
            && self.evict_oldest(|other| !other.is_foreground && other.sequence != process.sequence)
        {
        }
    }

    pub fn log(&self, process: &Process, stream: Stream, bytes: &[u8]) {
        for stream in [stream, Stream::Combined] {
            let is_growing = process.log(stream).is_some_and(|log| log.is_growing());
            let has_room = !is_growing || self.make_room(process, bytes.len() as u64);
            let Some(mut log) = process.log(stream) else { continue };
            let before = log.kept();
            if !has_room {
                log.stop_growing();
            }
            // On a full disk, the end of the output goes round in the room that the log has.
            if log.append(bytes).is_err() {
                log.stop_growing();
            }
            self.logged_bytes.update(|total| total + log.kept() - before);
        }
        process.note_output();
    }

    /// Completes once the sandbox is stopping.
    pub async fn closed(&self) {
        while !self.is_closed.get() {
            self.closing.notified().await;
        }
    }

    /// Ends every process, and refuses new ones.
    pub async fn end_all(&self) {
        self.is_closed.set(true);
        self.closing.notify_waiters();
        while self.unfinished() > 0 {
            let processes = self.all();
            processes.iter().for_each(|process| process.cancel(Cancellation::TERMINATE));
            for process in processes {
                process.ended().await;
            }
        }
    }

    fn choose_id(&self, wanted: Option<&str>) -> Result<String> {
        let is_taken = |id: &str| self.sequences.borrow().contains_key(id);
        match wanted {
            Some(id) if is_taken(id) => {
                Err(Error::new(ErrorCode::AlreadyExists, format!("the id {id} is taken")))
            }
            Some(id) if id.is_empty() || id.contains('/') => {
                Err(Error::invalid(format!("{id:?} cannot be a process id")))
            }
            Some(id) => Ok(id.to_owned()),
            None => loop {
                let id = format!("p{}", self.last_sequence.get() + 1);
                if !is_taken(&id) {
                    return Ok(id);
                }
                self.last_sequence.update(|last| last + 1);
            },
        }
    }

    fn insert(&self, process: Rc<Process>) {
        self.last_sequence.update(|last| last.max(process.sequence));
        self.sequences.borrow_mut().insert(process.id(), process.sequence);
        self.rows.borrow_mut().insert(process.sequence, process);
    }

    pub fn remove(&self, process: &Process) {
        self.logged_bytes.update(|bytes| bytes - kept_bytes(process));
        if !process.is_foreground || process.output_bytes() > 0 {
            self.records.remove(process);
        }
        self.finished_foreground.borrow_mut().remove(&process.sequence);
        self.sequences.borrow_mut().remove(&process.id());
        self.rows.borrow_mut().remove(&process.sequence);
    }

    fn make_room(&self, needy: &Process, bytes: u64) -> bool {
        while self.logged_bytes.get() + bytes > self.limits.total_bytes {
            let may_go = |process: &Process| !needy.is_foreground && kept_bytes(process) > 0;
            if !self.evict_foreground() && !self.evict_oldest(may_go) {
                return false;
            }
        }
        true
    }

    fn evict_foreground(&self) -> bool {
        let oldest = self.finished_foreground.borrow_mut().pop_first();
        let oldest = oldest.and_then(|sequence| self.rows.borrow().get(&sequence).cloned());
        oldest.inspect(|process| self.remove(process)).is_some()
    }

    fn evict_oldest(&self, may_go: impl Fn(&Process) -> bool) -> bool {
        let rows = self.rows.borrow();
        let oldest = rows.values().find(|process| process.has_ended() && may_go(process)).cloned();
        drop(rows);
        oldest.inspect(|process| self.remove(process)).is_some()
    }
}

fn kept_bytes(process: &Process) -> u64 {
    process.logs.borrow().iter().map(Log::kept).sum()
}
