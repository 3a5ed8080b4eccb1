//! Adds up the blocks of trees and of deleted files.

use std::collections::{HashMap, HashSet};
use std::ffi::CStr;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// The least that an entry counts for, since a filesystem can run out of those too.
pub(super) const ENTRY_BYTES: u64 = 1024;
/// What lies deeper cannot be counted, so it is taken to be past any limit.
const DEEPEST: usize = 900;
const UNCOUNTABLE: u64 = 1 << 62;

#[derive(Default)]
pub(super) struct Tally {
    pub bytes: u64,
    /// Files with several names, and those with none.
    seen: HashSet<(u64, u64)>,
}

/// What a process has to answer for.
#[derive(Default)]
pub(super) struct Share {
    /// All that it and its finished children have written.
    pub written: u64,
    /// The deleted files that it has open.
    pub held: u64,
}

impl Tally {
    /// Counts what has changed since a time, in nanoseconds since 1970.
    pub fn add_tree(&mut self, top: &OwnedFd, since: i128) {
        let mut open = Vec::from_iter(list(top, c".").ok());
        if let Ok(stat) = fs::fstat(top) {
            self.add(&stat, since);
        }
        while let Some(folder) = open.last_mut() {
            let Some((Ok(entry), Ok(folder))) = folder.next().map(|it| (it, folder.fd())) else {
                open.pop();
                continue;
            };
            let name = entry.file_name();
            if matches!(name.to_bytes(), b"." | b"..") {
                continue;
            }
            let Ok(stat) = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
            self.add(&stat, since);
            if FileType::from_raw_mode(stat.st_mode).is_dir() {
                match list(folder, name) {
                    Ok(inner) if open.len() < DEEPEST => open.push(inner),
                    Ok(_) | Err(Errno::MFILE) => self.bytes = self.bytes.max(UNCOUNTABLE),
                    // It has gone, or is closed to the workload too.
                    Err(_) => {}
                }
            }
        }
    }

    /// Counts the deleted files that the processes in `proc` have open, except on `counted`.
    pub fn add_processes(&mut self, proc: &OwnedFd, counted: u64) -> HashMap<i32, Share> {
        let share = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str().ok()?.parse().ok()?;
            let process = open_folder(proc, entry.file_name()).ok()?;
            let held = self.add_deleted(&process, counted).unwrap_or(0);
            Some((pid, Share { written: written(&process).unwrap_or(0), held }))
        };
        list(proc, c".").into_iter().flatten().map_while(Result::ok).filter_map(share).collect()
    }

    fn add_deleted(&mut self, process: &OwnedFd, counted: u64) -> rustix::io::Result<u64> {
        let (descriptors, mut held) = (open_folder(process, c"fd")?, 0u64);
        for entry in Dir::read_from(&descriptors)?.map_while(Result::ok) {
            let Ok(stat) = fs::statat(&descriptors, entry.file_name(), AtFlags::empty()) else {
                continue;
            };
            let is_memory = || {
                let path = fs::readlinkat(&descriptors, entry.file_name(), Vec::new());
                stat.st_dev == counted || path.is_ok_and(|it| it.as_bytes().starts_with(b"/memfd:"))
            };
            if stat.st_nlink == 0 && stat.st_blocks > 0 && !is_memory() {
                self.add(&stat, i128::MIN);
                held = held.saturating_add(stat.st_blocks as u64 * 512);
            }
        }
        Ok(held)
    }

    fn add(&mut self, stat: &Stat, since: i128) {
        let changed = i128::from(stat.st_ctime) * 1_000_000_000 + i128::from(stat.st_ctime_nsec);
        if changed >= since {
            let is_first = stat.st_nlink == 1 || self.seen.insert((stat.st_dev, stat.st_ino));
            let blocks = if is_first { stat.st_blocks as u64 } else { 0 };
            self.bytes = self.bytes.saturating_add((blocks * 512).max(ENTRY_BYTES));
        }
    }
}

fn written(process: &OwnedFd) -> Option<u64> {
    let file = fs::openat(process, "io", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let text = std::io::read_to_string(std::fs::File::from(file)).ok()?;
    text.lines().find_map(|line| line.strip_prefix("write_bytes: ")?.parse().ok())
}

fn list(parent: impl AsFd, name: &CStr) -> rustix::io::Result<Dir> {
    Dir::new(open_folder(parent, name)?)
}

fn open_folder(parent: impl AsFd, name: &CStr) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat(parent, name, flags, Mode::empty())
}
