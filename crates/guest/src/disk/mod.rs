//! Holds the sandbox to `--disk`. No quota can be had without privileges, so its use is watched:
//! a command that takes it past the limit is killed, and until there is room again new work can
//! read and delete files, but not write them.

pub mod meter;
mod walk;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::convert::Infallible;
use std::future::pending;
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::{Duration, Instant};

use belljar_jail::process::Exit;
use belljar_wire::{Connection, Result};
use rustix::process::Signal;
use tokio::sync::Mutex;

use self::meter::{Question, Reading, SLACK};
use crate::helper::Pool;
use crate::process::{Process, Table};

/// The next look comes before a writer this fast could have used up the room that is left.
const FASTEST_BYTES_A_SECOND: f64 = 4e9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// After an excess that was nobody's, a command that fails within this time is taken for its cause.
const AFTERMATH: Duration = Duration::from_secs(2);
/// If the excess keeps growing and no command is seen to write, all are ended.
const MOST_UNEXPLAINED: u32 = 3;

pub struct Disk {
    limit: u64,
    /// With whether a question is still to be answered, for a caller that has gone.
    meter: Mutex<(Connection, bool)>,
    bytes: Cell<Option<u64>>,
    /// What the meter has yet to be told of.
    written: Cell<u64>,
    looked_at: Cell<Instant>,
    /// Growth beyond this is a new excess.
    mark: Cell<u64>,
    unexplained: Cell<u32>,
    last_unexplained: Cell<Option<Instant>>,
    /// The commands that were killed, by their place in the order of starting.
    killed: RefCell<HashSet<u64>>,
}

/// The limit, with what it acts on.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    pub disk: &'a Disk,
    pub processes: &'a Table,
    pub helpers: &'a Pool,
}

impl Disk {
    pub fn new(limit: u64, meter: UnixStream) -> Result<Self> {
        Ok(Self {
            limit,
            meter: Mutex::new((Connection::new(meter)?, false)),
            bytes: Cell::new(None),
            written: Cell::new(0),
            looked_at: Cell::new(Instant::now()),
            mark: Cell::new(limit),
            unexplained: Cell::new(0),
            last_unexplained: Cell::new(None),
            killed: RefCell::default(),
        })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.get().unwrap_or(0)
    }

    pub fn is_full(&self) -> bool {
        self.bytes() > self.limit
    }

    pub fn wrote(&self, bytes: u64) {
        self.written.update(|written| written.saturating_add(bytes));
    }

    fn pause(&self) -> Duration {
        let room = self.limit.saturating_sub(self.bytes()) as f64;
        Duration::from_secs_f64(room / FASTEST_BYTES_A_SECOND).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }

    /// Safe to cancel.
    async fn ask(&self, coming: u64, is_urgent: bool) -> Result<Reading> {
        let (meter, unanswered) = &mut *self.meter.lock().await;
        if *unanswered {
            meter.receive::<Reading>().await?;
            *unanswered = false;
        }
        meter.send(&Question { written: self.written.take(), coming, is_urgent }).await?;
        *unanswered = true;
        meter.receive().await.inspect(|_| *unanswered = false)
    }
}

/// Watches for as long as some work lasts.
pub async fn follow(watch: Option<Watch<'_>>) -> Infallible {
    let Some(watch @ Watch { disk, .. }) = watch else { return pending().await };
    loop {
        let due = || disk.looked_at.get() + disk.pause();
        tokio::time::sleep_until(due().into()).await;
        // Another piece of work may have looked meanwhile.
        if Instant::now() >= due() {
            disk.looked_at.set(Instant::now());
            watch.read(0, false).await;
        }
    }
}

impl Watch<'_> {
    /// Before and after work. Says whether it found an excess that no running command caused.
    pub async fn look(self) -> bool {
        self.read(0, true).await
    }

    /// Whether so much more fits.
    pub async fn admits(self, bytes: u64) -> bool {
        self.read(bytes, true).await;
        let fits = self.disk.bytes().saturating_add(bytes) <= self.disk.limit;
        if fits {
            self.disk.wrote(bytes);
        } else {
            self.disk.last_unexplained.set(Some(Instant::now()));
        }
        fits
    }

    /// Whether a command that has just ended took the sandbox past its limit, or tried to.
    pub async fn overran(self, process: &Process, exit: Exit) -> bool {
        self.disk.wrote(exit.written_bytes);
        let (is_fresh, disk) = (self.look().await, self.disk);
        let during = disk.last_unexplained.get().filter(|then| *then > process.running_since.get());
        let is_cause = |then: Instant| match exit.code != Some(0) {
            true => then.elapsed() < AFTERMATH,
            false => disk.is_full() && self.processes.unfinished() == 1,
        };
        disk.killed.borrow_mut().remove(&process.sequence)
            || is_fresh
            || during.is_some_and(is_cause)
    }

    async fn read(self, coming: u64, is_urgent: bool) -> bool {
        let disk = self.disk;
        // Without its meter the sandbox would have no limit.
        let Ok(Reading { bytes, writers }) = disk.ask(coming, is_urgent).await else {
            belljar_jail::process::exit_now(1)
        };
        disk.looked_at.set(Instant::now());
        let has_grown = disk.bytes.replace(Some(bytes)).is_some_and(|_| bytes > disk.mark.get());
        self.helpers.forbid_writing(disk.is_full());
        if !disk.is_full() {
            disk.mark.set(disk.limit);
            disk.unexplained.set(0);
            return false;
        }
        if bytes > disk.mark.get() || bytes.saturating_add(SLACK) < disk.mark.get() {
            disk.mark.set(bytes.saturating_add(SLACK));
        }
        has_grown && !self.kill(&writers)
    }

    /// Says whether a command was seen to write.
    fn kill(self, writers: &[i32]) -> bool {
        let disk = self.disk;
        let writes = |process: &Rc<Process>| {
            let members = process.tree.get().map(|tree| tree.lineage()).unwrap_or_default();
            members.iter().any(|(pid, _)| writers.contains(pid))
        };
        let mut victims: Vec<_> = self.processes.all().into_iter().filter(writes).collect();
        let is_explained = !victims.is_empty();
        disk.unexplained.set(if is_explained { 0 } else { disk.unexplained.get() + 1 });
        if !is_explained {
            disk.last_unexplained.set(Some(Instant::now()));
        }
        if disk.unexplained.get() >= MOST_UNEXPLAINED {
            victims = self.processes.all();
        }
        for victim in victims.iter().filter(|it| it.signal(Signal::KILL.as_raw()).is_ok()) {
            disk.killed.borrow_mut().insert(victim.sequence);
        }
        is_explained
    }
}
