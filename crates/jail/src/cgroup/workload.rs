//! The guest's hold on the workload's cgroups, which have no path inside.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::Limit;
use crate::error::Result;

#[derive(Debug, Default)]
pub struct Workload {
    entrances: Vec<File>,
    memory_events: Option<File>,
    memory_usage: Option<File>,
}

impl Workload {
    /// The descriptors that [`join`](Self::join) needs.
    pub fn entrances(&self) -> impl Iterator<Item = RawFd> {
        self.entrances.iter().map(AsRawFd::as_raw_fd)
    }

    /// Puts this process, which must have one thread, under the limits.
    pub fn join(&self) -> io::Result<()> {
        self.entrances.iter().try_for_each(|mut entrance| entrance.write_all(b"0"))
    }

    /// How many processes the kernel has killed for the memory limit.
    pub fn oom_kills(&self) -> u64 {
        let events = self.memory_events.as_ref().and_then(read).unwrap_or_default();
        events.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
    }

    pub fn memory_bytes(&self) -> Option<u64> {
        read(self.memory_usage.as_ref()?)?.trim().parse().ok()
    }

    pub(super) fn add_entrance(&mut self, limit: Limit, path: &Path) -> Result<()> {
        let entrance = File::options().write(true).open(path);
        self.entrances.push(entrance.map_err(|cause| limit.error("open", path, cause))?);
        Ok(())
    }

    pub(super) fn watch_memory(
        &mut self,
        limit: Limit,
        folder: &Path,
        events: &str,
        usage: &str,
    ) -> Result<()> {
        let open = |name| {
            let path = folder.join(name);
            File::open(&path).map_err(|cause| limit.error("open", &path, cause))
        };
        (self.memory_events, self.memory_usage) = (Some(open(events)?), Some(open(usage)?));
        Ok(())
    }
}

fn read(file: &File) -> Option<String> {
    let mut buffer = [0; 512];
    let length = file.read_at(&mut buffer, 0).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}
