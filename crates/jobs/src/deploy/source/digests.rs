//! Remembers files' digests between deploys, as Git's index does, so that only changed files are
//! read.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use belljar_wire::release::{Digest, modified_ns};
use rustix::fs::Stat;
use sha2::{Digest as _, Sha256};

use crate::deploy::records;

const HEADER: &[u8] = b"belljar digests 1\n";
/// Within one tick of a file system's clock, a file can change again without its times showing it.
const FINE_TICK_MS: i64 = 20;
const COARSE_TICK_MS: i64 = 2000;

/// Changes whenever a file's contents do. Unlike the time of modification, that of the inode's
/// last change cannot be set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stamp([u8; 32]);

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        let changed_ns =
            stat.st_ctime.wrapping_mul(1_000_000_000).wrapping_add(stat.st_ctime_nsec as i64);
        let inode = stat.st_ino ^ stat.st_dev.rotate_left(40);
        let parts = [inode as i64, stat.st_size, modified_ns(stat), changed_ns];
        let mut bytes = [0; 32];
        bytes.copy_from_slice(parts.map(i64::to_le_bytes).as_flattened());
        Self(bytes)
    }
}

pub(super) struct Digests {
    known: HashMap<Stamp, Digest>,
    /// The stamp and the digest of each file of this scan that can be relied on.
    seen: Vec<u8>,
    has_learnt: bool,
    started_at_ms: i64,
}

impl Digests {
    /// A cache that is missing or damaged is an empty one.
    pub fn load(path: Option<&Path>) -> Self {
        let bytes = path.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        let halves = bytes.strip_prefix(HEADER).unwrap_or_default().as_chunks::<32>().0;
        let known = halves.as_chunks().0.iter().map(|[stamp, digest]| (Stamp(*stamp), *digest));
        let started_at_ms = records::now_ms() as i64;
        Self { known: known.collect(), seen: HEADER.to_vec(), has_learnt: false, started_at_ms }
    }

    pub fn of(
        &mut self,
        stat: &Stat,
        open: impl FnOnce() -> io::Result<File>,
    ) -> io::Result<Digest> {
        let stamp = Stamp::of(stat);
        let known = self.known.get(&stamp).copied();
        let digest = known.map_or_else(|| hash(open()?), Ok)?;
        let tick = if stat.st_ctime_nsec == 0 { COARSE_TICK_MS } else { FINE_TICK_MS };
        let changed_at_ms =
            stat.st_ctime.saturating_mul(1000) + stat.st_ctime_nsec as i64 / 1_000_000;
        if changed_at_ms + tick < self.started_at_ms {
            self.seen.extend_from_slice([stamp.0, digest].as_flattened());
            self.has_learnt |= known.is_none();
        }
        Ok(digest)
    }

    /// What to store for the next scan, unless that would teach it nothing.
    pub fn into_news(self) -> Option<Vec<u8>> {
        self.has_learnt.then_some(self.seen)
    }
}

fn hash(file: File) -> io::Result<Digest> {
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 16, file), Sha256::new());
    loop {
        let bytes = file.fill_buf()?;
        if bytes.is_empty() {
            return Ok(hasher.finalize().into());
        }
        hasher.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
}
