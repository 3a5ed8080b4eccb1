//! Tells by change times what the user has changed where no snapshot has a copy to compare with.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_wire::OsText;
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use crate::Node;

/// Several ticks of the slowest kernel clock. It ends the wait if the time is set back.
const MOST_TICK_WAITS: usize = 50;

/// The last moment at which the sandbox is known to have seen the host as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// In nanoseconds since 1970.
    since_ns: u64,
    /// The host paths that were in conflict by then already.
    conflicts: BTreeSet<OsText>,
}

impl Baseline {
    /// Whatever changes after this has returned has a later change time.
    pub fn now() -> Self {
        let now = SystemTime::now();
        let _ = await_file_time(now);
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { since_ns: now.as_nanos() as u64, ..Self::default() }
    }

    /// Keeps conflicts at these host paths, whose change times are older than this baseline.
    pub fn remember(&mut self, conflicts: impl Iterator<Item = PathBuf>) {
        self.conflicts.extend(conflicts.map(|path| OsText(path.into())));
    }

    pub fn forget(&mut self, settled: impl Iterator<Item = PathBuf>) {
        settled.for_each(|path| drop(self.conflicts.take(&OsText(path.into()))));
    }

    pub fn remembers(&self, host: &Path, path: &Path) -> bool {
        !self.conflicts.is_empty() && self.conflicts.contains(&OsText::from(&host.join(path)))
    }

    pub fn has_changed(&self, node: &Node) -> bool {
        changed_ns(node) > self.since_ns.into()
    }
}

/// Files get their times from a clock that lags by up to a tick. Since Linux 6.13, writing to a file
/// whose time has been looked at moves that clock on, so there is no wait.
fn await_file_time(moment: SystemTime) -> io::Result<()> {
    let mut probe = File::from(memfd_create("clock", MemfdFlags::CLOEXEC)?);
    probe.metadata()?;
    for _ in 0..MOST_TICK_WAITS {
        probe.write_all(&[0])?;
        if probe.metadata()?.modified()? > moment {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn changed_ns(node: &Node) -> i128 {
    i128::from(node.stat.st_ctime) * 1_000_000_000 + i128::from(node.stat.st_ctime_nsec)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dir, Intent};

    #[test]
    fn a_file_saved_right_after_a_baseline_has_changed() {
        let top = tempfile::tempdir().unwrap();
        let folder = Dir::open(top.path(), Intent::Read).unwrap();
        let save = |name: String| {
            File::create(top.path().join(&name)).unwrap();
            folder.find(name.as_ref()).unwrap().unwrap()
        };
        for round in 0..20 {
            let (before, baseline) = (save(format!("before{round}")), Baseline::now());
            assert!(baseline.has_changed(&save(format!("after{round}"))));
            assert!(!baseline.has_changed(&before));
        }
    }
}
