//! The guest's hold on the workload's cgroups, which are read-only inside.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

use rustix::thread::{ThreadNameSpaceType, UnshareFlags};

use super::{CPU_PERIOD_MICROSECONDS, Limit, Limits, Shown};
use crate::error::Result;
use crate::scout::Scout;

/// The most that the kernel takes in `pids.max`.
const MOST_PIDS: u64 = 1 << 22;
/// On v1 and on v2.
const MEMORY_FILES: &[&str] = &["memory.limit_in_bytes", "memory.max"];
const CPU_FILES: &[&str] = &["cpu.cfs_quota_us", "cpu.max"];
const PIDS_FILES: &[&str] = &["pids.max"];

#[derive(Debug, Default)]
pub struct Workload {
    pub(crate) shown: Vec<Shown>,
    entrances: Vec<File>,
    /// The files that hold the limits, by name, for reading only.
    settings: Vec<(&'static str, File)>,
    memory: Option<Memory>,
    pids: Option<Rc<Pids>>,
    /// How much of a limit on processes that the guest cannot change is meant for Belljar's own.
    own_tasks: u64,
}

#[derive(Debug)]
struct Memory {
    limit: u64,
    events: File,
    usage: File,
}

#[derive(Debug)]
struct Pids {
    control: File,
    promised: u64,
    allowed: Cell<u64>,
}

/// Room under the limit on processes for one of the guest's own, until this is dropped.
pub struct Exemption(Option<Rc<Pids>>);

impl Workload {
    /// The descriptors that [`join`](Self::join) needs.
    pub fn entrances(&self) -> impl Iterator<Item = RawFd> {
        self.entrances.iter().map(AsRawFd::as_raw_fd)
    }

    /// Puts this process, which must have one thread, under the limits.
    pub fn join(&self) -> io::Result<()> {
        self.entrances.iter().try_for_each(|mut entrance| entrance.write_all(b"0"))
    }

    /// Makes a cgroup namespace whose root is the workload's cgroup, if it has one. Runtimes look
    /// for their limits at the path that `/proc/self/cgroup` gives.
    pub(crate) fn start_namespace(&self) -> io::Result<Option<Scout>> {
        let make = || {
            self.join()?;
            // SAFETY: only unsharing the descriptor table could invalidate anything that Rust owns.
            Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWCGROUP) }?)
        };
        let start = || Scout::start(ThreadNameSpaceType::CONTROL_GROUP, make);
        (!self.entrances.is_empty()).then(start).transpose()
    }

    /// Keeps one helper from using up a process that the workload was promised.
    pub fn exempt_one(&self) -> io::Result<Exemption> {
        self.pids.iter().try_for_each(|pids| pids.allow(pids.allowed.get() + 1))?;
        Ok(Exemption(self.pids.clone()))
    }

    /// How many processes the kernel has killed for the memory limit.
    pub fn oom_kills(&self) -> u64 {
        let events = self.memory.as_ref().and_then(|memory| read(&memory.events));
        let count = |line: &str| line.strip_prefix("oom_kill ")?.parse().ok();
        events.unwrap_or_default().lines().find_map(count).unwrap_or(0)
    }

    pub fn memory_limit(&self) -> Option<u64> {
        Some(self.memory.as_ref()?.limit)
    }

    pub fn memory_bytes(&self) -> Option<u64> {
        read(&self.memory.as_ref()?.usage)?.trim().parse().ok()
    }

    /// The limits as the kernel has them now.
    pub fn read_limits(&self) -> Limits {
        let lowest = |names: &[&str]| {
            let files = self.settings.iter().filter(|(name, _)| names.contains(name));
            files
                .filter_map(|(_, file)| read(file)?.split_whitespace().next()?.parse::<u64>().ok())
                .min()
        };
        let exempt = self.pids.as_ref().map_or(self.own_tasks, |pids| {
            pids.allowed.get().min(MOST_PIDS).saturating_sub(pids.promised)
        });
        let pids = lowest(PIDS_FILES).map(|most| most.saturating_sub(exempt));
        let cpus = lowest(CPU_FILES).map(|quota| quota as f64 / CPU_PERIOD_MICROSECONDS as f64);
        Limits { memory: lowest(MEMORY_FILES), cpus, pids }
    }

    pub(super) fn shared_with(own_tasks: u64) -> Self {
        Self { own_tasks, ..Self::default() }
    }

    pub(super) fn add_settings(&mut self, folder: &Path) {
        let open = |name| Some((name, File::open(folder.join(name)).ok()?));
        self.settings
            .extend([MEMORY_FILES, CPU_FILES, PIDS_FILES].concat().into_iter().filter_map(open));
    }

    pub(super) fn add_entrance(&mut self, limit: Limit, path: &Path) -> Result<()> {
        path.parent().inspect(|folder| self.add_settings(folder));
        let entrance = File::options().write(true).open(path);
        self.entrances.push(entrance.map_err(|cause| limit.error("open", path, cause))?);
        Ok(())
    }

    pub(super) fn limit_pids(&mut self, count: u64, folder: &Path) -> Result<()> {
        let path = folder.join("pids.max");
        let limited = File::options().write(true).open(&path).and_then(|control| {
            let pids = Pids { control, promised: count, allowed: Cell::new(0) };
            pids.allow(count).map(|()| Rc::new(pids))
        });
        self.pids = Some(limited.map_err(|cause| Limit::Pids(count).error("write", &path, cause))?);
        Ok(())
    }

    pub(super) fn watch_memory(
        &mut self,
        limit: u64,
        folder: &Path,
        events: &str,
        usage: &str,
    ) -> Result<()> {
        let open = |name| {
            let path = folder.join(name);
            File::open(&path).map_err(|cause| Limit::Memory(limit).error("open", &path, cause))
        };
        self.memory = Some(Memory { limit, events: open(events)?, usage: open(usage)? });
        Ok(())
    }
}

impl Pids {
    fn allow(&self, count: u64) -> io::Result<()> {
        self.control.write_all_at(count.min(MOST_PIDS).to_string().as_bytes(), 0)?;
        self.allowed.set(count);
        Ok(())
    }
}

impl Drop for Exemption {
    fn drop(&mut self) {
        if let Some(pids) = &self.0 {
            let _ = pids.allow(pids.allowed.get() - 1);
        }
    }
}

fn read(file: &File) -> Option<String> {
    let mut buffer = [0; 512];
    let length = file.read_at(&mut buffer, 0).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}
