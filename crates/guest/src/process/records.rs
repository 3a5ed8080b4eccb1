//! The folder where logs and outcomes outlast the guest: `ID.json`, `ID.stdout` and `ID.stderr`.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use belljar_wire::{AtomicFile, Error, ErrorCode, ProcessInfo, Result, State};
use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::{Autostarts, Process};
use crate::log::{Log, Place};

const VERSION: u32 = 1;
/// In the order of a process's logs.
const LOG_SUFFIXES: [&str; 3] = ["stdout", "stderr", "combined"];

/// Holds the last place in the order of starting, so that no id in the sandbox's events is used twice.
const LAST_SEQUENCE: &str = "last";

/// Without a folder, nothing outlasts the guest.
pub struct Records(Option<Rc<OwnedFd>>, LastSequence);

#[derive(Default)]
struct LastSequence {
    file: OnceCell<Option<File>>,
    saved: Cell<u64>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    sequence: u64,
    has_combined_log: bool,
    #[serde(default)]
    is_foreground: bool,
    process: ProcessInfo,
}

/// All that can be assumed of a newer record.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl Records {
    pub fn new(folder: Option<OwnedFd>) -> Self {
        Self(folder.map(Rc::new), LastSequence::default())
    }

    pub fn are_kept(&self) -> bool {
        self.0.is_some()
    }

    pub fn autostarts(&self) -> Autostarts {
        Autostarts(self.0.clone())
    }

    pub fn last_sequence(&self) -> u64 {
        let mut bytes = [0; 8];
        let _ = self.open_last(OFlags::RDONLY).map(|file| file.read_exact_at(&mut bytes, 0));
        // Far from overflowing, whatever damage has put there.
        u64::from_le_bytes(bytes) % (1 << 48)
    }

    pub fn save_last_sequence(&self, sequence: u64) {
        let LastSequence { file, saved } = &self.1;
        if saved.replace(sequence) != sequence
            && let Some(file) = file.get_or_init(|| self.open_last(OFlags::WRONLY | OFlags::CREATE))
        {
            let _ = file.write_all_at(&sequence.to_le_bytes(), 0);
        }
    }

    fn open_last(&self, flags: OFlags) -> Option<File> {
        let (flags, mode) = (flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
        rustix::fs::openat(self.0.as_ref()?, LAST_SEQUENCE, flags, mode).ok().map(File::from)
    }

    pub fn log_places(&self, id: &str, has_combined_log: bool) -> impl Iterator<Item = Place> {
        let suffixes = &LOG_SUFFIXES[..if has_combined_log { 3 } else { 2 }];
        suffixes.iter().map(move |suffix| match &self.0 {
            Some(folder) => Place::File { folder: folder.clone(), name: format!("{id}.{suffix}") },
            None => Place::Memory,
        })
    }

    /// What an earlier guest recorded. Whatever was running under it has been lost.
    pub fn load(&self) -> Result<Vec<Process>> {
        let Some(folder) = &self.0 else { return Ok(Vec::new()) };
        let failed = |cause| Error::os("read the process records", cause);
        let open = |name: &std::ffi::CStr| {
            rustix::fs::openat(folder, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
        };
        let (mut processes, mut with_output) = (Vec::<Process>::new(), BTreeSet::new());
        for entry in open(c".").and_then(Dir::new).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            if !entry.file_name().to_bytes().ends_with(b".json") {
                with_output.extend(sequence_of_log(&entry.file_name().to_string_lossy()));
                continue;
            }
            let file = File::from(open(entry.file_name()).map_err(failed)?);
            let text = io::read_to_string(file).unwrap_or_default();
            if serde_json::from_str(&text).is_ok_and(|found: Versioned| found.version > VERSION) {
                let name = entry.file_name().to_string_lossy();
                let message = format!("the process record {name} was written by a newer Belljar");
                return Err(Error::new(ErrorCode::Conflict, message).with_hint("upgrade Belljar"));
            }
            // A power cut can leave a record empty, which must not keep the sandbox from starting.
            processes.extend(serde_json::from_str(&text).map(|record| self.revive(record)));
        }
        for process in &processes {
            with_output.remove(&process.sequence);
        }
        // A foreground command gets its record only when it ends.
        for sequence in with_output {
            let mut process = ProcessInfo::default();
            process.id = format!("p{sequence}");
            let (has_combined_log, is_foreground) = (false, true);
            let record =
                Record { version: VERSION, sequence, has_combined_log, is_foreground, process };
            if processes.iter().all(|other| other.id() != record.process.id) {
                processes.push(self.revive(record));
            }
        }
        Ok(processes)
    }

    pub fn save(&self, process: &Process) -> io::Result<()> {
        let Some(folder) = &self.0 else { return Ok(()) };
        let record = Record {
            version: VERSION,
            sequence: process.sequence,
            has_combined_log: process.logs.borrow().len() == LOG_SUFFIXES.len(),
            is_foreground: process.is_foreground,
            process: process.snapshot(),
        };
        let mut file = AtomicFile::create_in(folder, record_name(process).as_ref())?;
        file.file().write_all(&serde_json::to_vec(&record)?)?;
        file.commit()
    }

    pub fn remove(&self, process: &Process) {
        process.logs.borrow_mut().iter_mut().for_each(Log::remove);
        if let Some(folder) = &self.0 {
            let _ = rustix::fs::unlinkat(folder, record_name(process), AtFlags::empty());
        }
    }

    fn revive(&self, record: Record) -> Process {
        let mut info = record.process;
        if !info.outcome.has_ended() {
            info.outcome.state = State::Lost;
        }
        let logs = self.log_places(&info.id, record.has_combined_log).map(Log::load).collect();
        Process::new(record.sequence, info, record.is_foreground, logs)
    }
}

fn record_name(process: &Process) -> String {
    format!("{}.json", process.id())
}

fn sequence_of_log(name: &str) -> Option<u64> {
    name.strip_prefix('p')?.split_once('.')?.0.parse::<u32>().ok().map(u64::from)
}
