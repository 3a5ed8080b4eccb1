//! The folder where logs and outcomes outlast the guest: `ID.json`, `ID.stdout` and `ID.stderr`.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use belljar_wire::{AtomicFile, Error, ErrorCode, ProcessInfo, Result, State};
use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::Process;
use crate::log::{Log, Place};

const VERSION: u32 = 1;
/// In the order of a process's logs.
const LOG_SUFFIXES: [&str; 3] = ["stdout", "stderr", "combined"];

/// Without a folder, nothing outlasts the guest.
pub struct Records(Option<Rc<OwnedFd>>);

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    sequence: u64,
    has_combined_log: bool,
    process: ProcessInfo,
}

/// All that can be assumed of a newer record.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl Records {
    pub fn new(folder: Option<OwnedFd>) -> Self {
        Self(folder.map(Rc::new))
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
        let mut processes = Vec::new();
        for entry in open(c".").and_then(Dir::new).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            if !entry.file_name().to_bytes().ends_with(b".json") {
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
        Ok(processes)
    }

    pub fn save(&self, process: &Process) -> io::Result<()> {
        let Some(folder) = &self.0 else { return Ok(()) };
        let record = Record {
            version: VERSION,
            sequence: process.sequence,
            has_combined_log: process.logs.borrow().len() == LOG_SUFFIXES.len(),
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
        Process::new(record.sequence, info, logs)
    }
}

fn record_name(process: &Process) -> String {
    format!("{}.json", process.id())
}
