//! The process that tells the guest how much the sandbox stores. It is outside the jail, where the
//! workload cannot reach it, but in the jail's user namespace, where no mode keeps it out.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use belljar_wire::blocking::Connection;
use belljar_wire::{DiskLimit, descriptors};
use rustix::fs::{self, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::walk::{ENTRY_BYTES, Share, Tally};

/// Past the limit, less growth than this is let pass: the guest's own records grow too.
pub(super) const SLACK: u64 = 256 << 10;
/// Others can free as much as the sandbox takes, so the files are counted now and then anyway.
const LEAST_REST: Duration = Duration::from_secs(1);
const REST_FACTOR: u32 = 50;
/// A file's times come from a clock that is a tick behind.
const CLOCK_LAG_MS: u64 = 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Question {
    /// By the work that has ended since the last question.
    pub written: u64,
    /// So much is about to be taken.
    pub coming: u64,
    /// Whether it matters now that room has been freed.
    pub is_urgent: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reading {
    pub bytes: u64,
    /// The processes that caused much of the growth since the last reading.
    pub writers: Vec<i32>,
}

struct Meter {
    limit: u64,
    /// Each with the time from which its changes count.
    trees: Vec<(OwnedFd, i128)>,
    proc: OwnedFd,
    memory: OwnedFd,
    /// What was free on each tree's filesystem at the last reading.
    free: Vec<u64>,
    count: Option<Count>,
}

struct Count {
    bytes: u64,
    shares: HashMap<i32, Share>,
    stale_at: Instant,
    /// By how much the filesystems have filled since.
    taken: u64,
    /// By work that has ended since. This shows what was taken while others freed as much.
    written: u64,
    has_changed: bool,
}

/// In the launcher. The meter ends when the guest does.
pub fn start(limit: &DiskLimit, guest: UnixStream) -> io::Result<()> {
    let kept = [guest.as_raw_fd()];
    belljar_jail::process::fork_helper(&kept, || drop(serve(limit, Connection::new(guest))))
        .map(drop)
}

/// In the jail: shows the meter what only the jail can see.
pub fn introduce(meter: &UnixStream) -> io::Result<()> {
    let [users, proc, memory] = ["/proc/self/ns/user", "/proc", "/dev/shm"].map(File::open);
    descriptors::send(meter, &[users?.as_fd(), proc?.as_fd(), memory?.as_fd()])
}

fn serve(limit: &DiskLimit, mut guest: Connection) -> io::Result<()> {
    let handed = <[OwnedFd; 3]>::try_from(descriptors::receive(guest.socket())?);
    let [users, proc, memory] = handed.map_err(|_| io::ErrorKind::InvalidData)?;
    let since = i128::from(limit.since_ms.saturating_sub(CLOCK_LAG_MS)) * 1_000_000;
    let open = |path: &PathBuf| fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    let own = limit.own.iter().map(|path| Ok((open(path)?, i128::MIN)));
    let trees = own.chain(limit.shared.iter().map(|path| Ok((open(path)?, since))));
    let trees = trees.collect::<io::Result<_>>()?;
    if !rustix::process::geteuid().is_root() {
        rustix::thread::move_into_link_name_space(users.as_fd(), None)?;
    }
    let mut meter =
        Meter { limit: limit.bytes, trees, proc, memory, free: Vec::new(), count: None };
    while let Ok(question) = guest.receive() {
        guest.send(&meter.read(question)?).map_err(io::Error::other)?;
    }
    Ok(())
}

impl Meter {
    /// Counting takes long, so it is left out while nothing suggests that it matters.
    fn read(&mut self, question: Question) -> io::Result<Reading> {
        let memory = fs::fstatvfs(&self.memory)?;
        let in_memory = (memory.f_blocks - memory.f_bfree) * memory.f_frsize
            + (memory.f_files - memory.f_ffree) * ENTRY_BYTES;
        let free: Vec<_> = self.trees.iter().map(|(top, _)| free_bytes(top)).collect();
        let earlier = std::mem::replace(&mut self.free, free);
        if let Some(count) = &mut self.count {
            let drops = earlier.iter().zip(&self.free).map(|(then, now)| then.saturating_sub(*now));
            count.taken = drops.fold(count.taken, u64::saturating_add);
            count.written = count.written.saturating_add(question.written);
            count.has_changed |= earlier != self.free;
            let bytes = count.bytes.saturating_add(in_memory);
            let is_over = bytes > self.limit;
            let room = if is_over { SLACK } else { self.limit - bytes };
            let is_due = count.has_changed && Instant::now() > count.stale_at;
            let may_matter = count.taken.max(count.written).saturating_add(question.coming) > room;
            if !(is_due || may_matter || is_over && question.is_urgent) {
                return Ok(Reading { bytes, writers: Vec::new() });
            }
        }
        let (bytes, writers) = self.count()?;
        Ok(Reading { bytes: bytes.saturating_add(in_memory), writers })
    }

    fn count(&mut self) -> io::Result<(u64, Vec<i32>)> {
        let (start, mut tally) = (Instant::now(), Tally::default());
        // First, so that a file that is deleted meanwhile is not counted twice.
        let shares = tally.add_processes(&self.proc, fs::fstat(&self.memory)?.st_dev);
        self.trees.iter().for_each(|(top, since)| tally.add_tree(top, *since));
        let (before, earlier) =
            self.count.take().map(|it| (it.bytes, it.shares)).unwrap_or_default();
        let much = (tally.bytes.saturating_sub(before) / 4).max(1);
        let is_writer = |(pid, now): &(&i32, &Share)| {
            let then = earlier.get(pid).map_or((0, 0), |it| (it.written, it.held));
            now.written.saturating_sub(then.0).max(now.held.saturating_sub(then.1)) >= much
        };
        let writers = shares.iter().filter(is_writer).map(|(pid, _)| *pid).collect();
        let stale_at = Instant::now() + LEAST_REST.max(start.elapsed() * REST_FACTOR);
        let bytes = tally.bytes;
        self.count =
            Some(Count { bytes, shares, stale_at, taken: 0, written: 0, has_changed: false });
        Ok((bytes, writers))
    }
}

fn free_bytes(file: &OwnedFd) -> u64 {
    fs::fstatvfs(file).map_or(0, |it| {
        it.f_bfree.saturating_mul(it.f_frsize).wrapping_add(it.f_ffree.wrapping_mul(ENTRY_BYTES))
    })
}
