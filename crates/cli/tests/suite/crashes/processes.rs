//! The processes of a test's own machine.

use std::fs;

use rustix::process::{Pid, Signal};

use crate::support::eventually;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub is_stopped: bool,
    pub words: String,
}

/// The living ones, but for the test and the shell that started it.
pub fn all() -> Vec<Process> {
    let own = rustix::process::getpid().as_raw_pid();
    assert!(own < 100, "the test is not on a machine of its own");
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    let pids = names.filter_map(|name| name.to_str()?.parse().ok());
    pids.filter(|pid| ![1, own].contains(pid)).filter_map(Process::read).collect()
}

pub fn running(program: &str) -> Vec<Process> {
    all().into_iter().filter(|process| process.words.starts_with(program)).collect()
}

/// Kills `victim`, and returns it with all that it had started.
pub fn kill(victim: &Process, among: &[Process]) -> Vec<Process> {
    victim.signal(Signal::KILL);
    let is_of_family = |process: &&Process| process.lineage(among).any(|it| it.pid == victim.pid);
    among.iter().filter(is_of_family).cloned().collect()
}

pub fn stop_all() {
    eventually("all stand still", || {
        let moving = all().into_iter().filter(|process| !process.is_stopped);
        moving.inspect(|process| process.signal(Signal::STOP)).count() == 0
    });
}

pub fn await_end(processes: &[Process]) {
    let what = format!("these ended: {processes:#?}");
    eventually(&what, || processes.iter().all(|process| Process::read(process.pid).is_none()));
}

pub fn await_none() {
    while let left @ [_, ..] = &all()[..] {
        await_end(left);
    }
}

impl Process {
    /// Itself, its parent, and so on.
    pub fn lineage<'a>(&'a self, among: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        std::iter::successors(Some(self), |child| among.iter().find(|it| it.pid == child.parent))
    }

    fn signal(&self, signal: Signal) {
        // It may have ended by itself meanwhile.
        let _ = rustix::process::kill_process(Pid::from_raw(self.pid).unwrap(), signal);
    }

    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (state, parent, threads) = (fields[0], fields[1].parse().ok()?, fields[17]);
        let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let words = String::from_utf8_lossy(&words).replace('\0', " ").trim_end().to_owned();
        // Its other threads hold its locks until they have gone too.
        (state != "Z" || threads != "1").then(|| Self {
            pid,
            parent,
            is_stopped: state == "T",
            words,
        })
    }
}
