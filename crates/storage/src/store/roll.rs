//! Which sandboxes there are, and which of them have changed, without reading them all.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use belljar_base::locked;
use belljar_wire::Result;
use rustix::fs::{AtFlags, CWD};

use super::Store;
use crate::folders::names_in;

/// A second change within this time may leave a folder's time as it is.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// It stays the same until a name comes or goes in its folder, or a file there is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FolderStamp(u64, Duration);

/// The names as they were last listed.
pub(super) type Roll = Arc<Mutex<Option<(FolderStamp, Vec<String>)>>>;

impl FolderStamp {
    /// Nothing, while the folder could change again without that showing.
    fn of(parent: impl AsFd, folder: &Path) -> Option<Self> {
        let stat = rustix::fs::statat(parent, folder, AtFlags::empty()).ok()?;
        let changed = Duration::new(stat.st_ctime.try_into().ok()?, stat.st_ctime_nsec as u32);
        let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
        (changed + tick < UNIX_EPOCH.elapsed().ok()?).then_some(Self(stat.st_ino, changed))
    }
}

impl Store {
    /// The sandboxes' names, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        let folder = self.root.join("sandboxes");
        let stamp = FolderStamp::of(CWD, &folder);
        if let Some((_, names)) = locked(&self.roll).as_ref().filter(|it| Some(it.0) == stamp) {
            return Ok(names.clone());
        }
        let names = names_in(&folder)?;
        *locked(&self.roll) = stamp.map(|stamp| (stamp, names.clone()));
        Ok(names)
    }

    /// As [`names`](Self::names), each with the stamp of its folder.
    pub fn stamps(&self) -> Result<Vec<(String, Option<FolderStamp>)>> {
        let (names, parent) = (self.names()?, File::open(self.root.join("sandboxes")).ok());
        let stamp = |name: &str| FolderStamp::of(parent.as_ref()?, name.as_ref());
        let stamps: Vec<_> = names.iter().map(|name| stamp(name)).collect();
        Ok(names.into_iter().zip(stamps).collect())
    }
}
