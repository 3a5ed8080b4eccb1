//! Host folders that are held open, to hear when a name comes or goes in them.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};

use belljar_jail::Doorbell;
use rustix::fs::{OFlags, Stat};

use super::disk::open_folder;

pub(super) struct Watches {
    folders: HashMap<PathBuf, Watch>,
    by_descriptor: HashMap<RawFd, PathBuf>,
    /// Those for which the kernel had no watch to give. They can have changed at any time.
    pub unwatched: BTreeSet<PathBuf>,
    most: usize,
}

struct Watch {
    folder: OwnedFd,
    /// No other folder can get it while this one is open.
    identity: (u64, u64),
    is_armed: bool,
}

impl Watches {
    pub fn new(most: usize) -> Self {
        let (folders, by_descriptor, unwatched) = Default::default();
        Self { folders, by_descriptor, unwatched, most }
    }

    /// Makes the bell ring at the next change in the folder that is at `path`. Returns whether
    /// that is another folder than before.
    pub fn ensure(&mut self, bell: &Doorbell, path: &Path) -> bool {
        if let Some(watch) = self.folders.get_mut(path) {
            // One that has been made unreachable is still the one to watch.
            let is_same = rustix::fs::lstat(path).map_or_else(
                |cause| cause == rustix::io::Errno::ACCESS,
                |stat| identity(&stat) == watch.identity,
            );
            if is_same && (watch.is_armed || bell.arm(&watch.folder).is_ok()) {
                watch.is_armed = true;
                return false;
            }
        }
        self.read(bell, path, |_, _| ()).is_ok() && !self.unwatched.contains(path)
    }

    /// Makes those that have rung ring again. What changes before this, only a later look can find.
    pub fn arm_again(&mut self, bell: &Doorbell) {
        for watch in self.folders.values_mut().filter(|watch| !watch.is_armed) {
            watch.is_armed = bell.arm(&watch.folder).is_ok();
        }
    }

    /// Watches the folder at `path`, and only then lets `look` see it.
    pub fn read<T>(
        &mut self,
        bell: &Doorbell,
        path: &Path,
        look: impl FnOnce(&OwnedFd, &Stat) -> T,
    ) -> io::Result<T> {
        self.forget(path);
        let folder = open_folder(path, OFlags::RDONLY)?;
        let is_armed = self.folders.len() < self.most && bell.arm(&folder).is_ok();
        let stat = rustix::fs::fstat(&folder)?;
        let seen = look(&folder, &stat);
        if is_armed {
            self.by_descriptor.insert(folder.as_raw_fd(), path.to_owned());
            let watch = Watch { folder, identity: identity(&stat), is_armed };
            self.folders.insert(path.to_owned(), watch);
        } else {
            self.unwatched.insert(path.to_owned());
        }
        Ok(seen)
    }

    /// Which of its folders are among those that rang. Without a list, all may be.
    pub fn changed(&mut self, rung: Option<&[RawFd]>) -> Vec<PathBuf> {
        let paths: Vec<_> = match rung {
            Some(rung) => {
                rung.iter().filter_map(|it| self.by_descriptor.get(it)).cloned().collect()
            }
            None => self.folders.keys().cloned().collect(),
        };
        for path in &paths {
            self.folders.entry(path.clone()).and_modify(|watch| watch.is_armed = false);
        }
        paths
    }

    /// Folders that are read from here on are not watched.
    pub fn take_no_more(&mut self) {
        self.most = 0;
    }

    pub fn forget(&mut self, path: &Path) {
        self.unwatched.remove(path);
        if let Some(watch) = self.folders.remove(path) {
            self.by_descriptor.remove(&watch.folder.as_raw_fd());
        }
    }

    pub fn keep_only(&mut self, wanted: &BTreeSet<PathBuf>) {
        let all = self.folders.keys().chain(&self.unwatched);
        let others: Vec<_> = all.filter(|path| !wanted.contains(*path)).cloned().collect();
        others.iter().for_each(|path| self.forget(path));
    }
}

fn identity(stat: &Stat) -> (u64, u64) {
    (stat.st_dev, stat.st_ino)
}
