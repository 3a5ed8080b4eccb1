//! One stream's log, in a file of bounded size.
//!
//! The file starts with the format's version, the capacity and the count of all bytes ever written,
//! each a little-endian `u64`. Output follows. The first half of the capacity keeps the start of the
//! stream, and the second half is a ring that keeps its end.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use belljar_wire::CHUNK;
use rustix::fs::{AtFlags, MemfdFlags, Mode, OFlags};

const VERSION: u64 = 1;
const HEADER: u64 = 24;
/// What a log may still grow to when the sandbox has no room left.
const LEAST_CAPACITY: u64 = 64 << 10;

pub enum Place {
    Memory,
    File { folder: Rc<OwnedFd>, name: String },
}

pub struct Log {
    place: Place,
    /// Made by the first write, and closed when a log on disk is finished.
    file: Option<Rc<File>>,
    capacity: u64,
    total: u64,
    /// They count from the next write, so that readers never take old bytes for new ones.
    skipped: u64,
}

/// Bytes of a stream, and where in it they start.
pub struct Piece {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Log {
    pub fn new(place: Place, capacity: u64) -> Self {
        Self { place, file: None, capacity: capacity.max(16), total: 0, skipped: 0 }
    }

    /// Opens a finished log. A stream that printed nothing has no file.
    pub fn load(place: Place) -> Self {
        let mut log = Self::new(place, 0);
        let mut header = [[0; 8]; 3];
        let read = log.open(OFlags::RDONLY);
        let read = read.and_then(|file| {
            file.read_exact_at(header.as_flattened_mut(), 0)?;
            Ok(file.metadata()?.len().saturating_sub(HEADER))
        });
        if let (Ok(stored), [VERSION, capacity @ (16..), total]) =
            (read, header.map(u64::from_le_bytes))
        {
            (log.capacity, log.total) = (capacity, total);
            // A power cut can take the end of the file. What is left before the ring is the start.
            if stored < log.kept() {
                log.total = stored.min(if total > capacity { capacity / 2 } else { capacity });
            }
        }
        log
    }

    /// The count of all bytes written, dropped ones too.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn kept(&self) -> u64 {
        self.total.min(self.capacity)
    }

    pub fn is_growing(&self) -> bool {
        self.total < self.capacity
    }

    pub fn stop_growing(&mut self) {
        self.capacity = self.capacity.min(self.total.max(LEAST_CAPACITY));
    }

    /// Of the bytes that come next, it would keep only the last so many.
    pub fn kept_of_next(&self) -> usize {
        if self.is_growing() { usize::MAX } else { (self.capacity - self.capacity / 2) as usize }
    }

    /// Counts bytes that come before the last [`kept_of_next`](Self::kept_of_next).
    pub fn skip(&mut self, count: usize) {
        self.skipped += count as u64;
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.total += std::mem::take(&mut self.skipped);
        let file = self.open(OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC)?;
        self.file = Some(file.clone());
        while !bytes.is_empty() {
            let (position, room) = self.locate(self.total);
            let (now, later) = bytes.split_at(bytes.len().min(room as usize));
            file.write_all_at(now, position)?;
            self.total += now.len() as u64;
            bytes = later;
        }
        let header = [VERSION, self.capacity, self.total].map(u64::to_le_bytes);
        file.write_all_at(header.as_flattened(), 0)
    }

    pub fn finish(&mut self) {
        if let Place::File { .. } = self.place {
            self.file = None;
        }
    }

    pub fn remove(&mut self) {
        if let Place::File { folder, name } = &self.place {
            let _ = rustix::fs::unlinkat(folder, name, AtFlags::empty());
        }
        (self.file, self.total) = (None, 0);
    }

    /// The first bytes that are kept at or after `offset`; none at the end.
    pub fn read(&self, offset: u64) -> io::Result<Piece> {
        let (offset, end) = match self.gap()? {
            Some((start, _)) if offset < start => (offset, start),
            Some((_, end)) => (offset.max(end), self.total),
            None => (offset, self.total),
        };
        Ok(Piece {
            offset,
            bytes: self.bytes(offset, end.min(offset.saturating_add(CHUNK as u64)))?,
        })
    }

    /// Where the last `lines` lines start. If they reach into what was dropped, the answer is 0.
    pub fn start_of_last(&self, lines: u64) -> io::Result<u64> {
        let floor = self.gap()?.map_or(0, |(_, end)| end);
        let Some(mut to_skip) = lines.checked_sub(1) else { return Ok(self.total) };
        // A newline at the very end starts no line.
        let mut end = self.total.saturating_sub(1);
        while end > floor {
            let start = end.saturating_sub(CHUNK as u64).max(floor);
            for index in memchr::memrchr_iter(b'\n', &self.bytes(start, end)?) {
                let Some(fewer) = to_skip.checked_sub(1) else {
                    return Ok(start + index as u64 + 1);
                };
                to_skip = fewer;
            }
            end = start;
        }
        Ok(0)
    }

    /// The offsets between which the stream was dropped, widened so as to split no character.
    fn gap(&self) -> io::Result<Option<(u64, u64)>> {
        if self.total <= self.capacity {
            return Ok(None);
        }
        let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
        let start = self.capacity / 2;
        let before = self.bytes(start - 3, start)?;
        let begun = before.iter().rev().take_while(is_continuation).count() + 1;
        let lead = before.len().checked_sub(begun).map(|index| before[index]);
        let is_split =
            lead.is_some_and(|lead| (begun + 1..=4).contains(&(lead.leading_ones() as usize)));

        let end = self.total - (self.capacity - start);
        let orphaned = self.bytes(end, end + 3)?.iter().take_while(is_continuation).count();
        Ok(Some((start - if is_split { begun as u64 } else { 0 }, end + orphaned as u64)))
    }

    fn bytes(&self, mut offset: u64, end: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; end.saturating_sub(offset) as usize];
        let mut rest = &mut bytes[..];
        while !rest.is_empty() {
            let (position, room) = self.locate(offset);
            let (now, later) = rest.split_at_mut(rest.len().min(room as usize));
            self.open(OFlags::RDONLY)?.read_exact_at(now, position)?;
            offset += now.len() as u64;
            rest = later;
        }
        Ok(bytes)
    }

    /// Where in the file a stream offset lies, and how many bytes follow it there.
    fn locate(&self, offset: u64) -> (u64, u64) {
        let head = self.capacity / 2;
        let index =
            offset.checked_sub(head).map_or(offset, |past| head + past % (self.capacity - head));
        (HEADER + index, self.capacity - index)
    }

    fn open(&self, flags: OFlags) -> io::Result<Rc<File>> {
        let opened = match (&self.file, &self.place) {
            (Some(file), _) => return Ok(file.clone()),
            (None, Place::Memory) => rustix::fs::memfd_create("log", MemfdFlags::CLOEXEC),
            (None, Place::File { folder, name }) => {
                rustix::fs::openat(folder, name, flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)
            }
        };
        Ok(Rc::new(opened?.into()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pieces(log: &Log) -> Vec<Piece> {
        let next = |offset| Some(log.read(offset).unwrap()).filter(|piece| !piece.bytes.is_empty());
        std::iter::successors(next(0), |last| next(last.offset + last.bytes.len() as u64)).collect()
    }

    fn filled(place: Place, capacity: u64, text: &[u8], step: usize) -> Log {
        let mut log = Log::new(place, capacity);
        text.chunks(step).for_each(|chunk| log.append(chunk).unwrap());
        log
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn both_ends_are_kept_and_no_character_is_split(
            text in "[aé€😀\n]{0,120}", capacity in 16..200u64, step in 1..300usize,
        ) {
            let log = filled(Place::Memory, capacity, text.as_bytes(), step);
            let pieces = pieces(&log);
            for piece in &pieces {
                let original = text.get(piece.offset as usize..).and_then(|rest| rest.get(..piece.bytes.len()));
                prop_assert_eq!(original.map(str::as_bytes), Some(&piece.bytes[..]));
            }
            let kept: u64 = pieces.iter().map(|piece| piece.bytes.len() as u64).sum();
            prop_assert!(kept <= capacity && kept + 6 >= capacity.min(text.len() as u64));
            prop_assert_eq!(pieces.first().map_or(0, |piece| piece.offset), 0);
            let end = pieces.last().map_or(0, |piece| piece.offset as usize + piece.bytes.len());
            prop_assert_eq!(end, text.len());
        }

        #[test]
        fn the_last_lines_are_those_that_tail_prints(text in "[ab\n]{0,60}", lines in 0..12usize) {
            let log = filled(Place::Memory, 64, text.as_bytes(), 7);
            let expected: usize = text.split_inclusive('\n').rev().take(lines).map(str::len).sum();
            prop_assert_eq!(log.start_of_last(lines as u64).unwrap() as usize, text.len() - expected);
        }
    }

    #[test]
    fn what_is_skipped_shows_as_a_gap_once_its_successors_have_come() {
        let end = |log: &Log| pieces(log).pop().map(|piece| (piece.offset, piece.bytes)).unwrap();
        let mut log = filled(Place::Memory, 16, b"01234567-abcdefgh", 17);
        log.skip(11 - log.kept_of_next());
        assert_eq!(end(&log), (9, b"abcdefgh".to_vec()));
        log.append(b"ABCDEFGH").unwrap();
        assert_eq!(end(&log), (20, b"ABCDEFGH".to_vec()));
    }

    #[test]
    fn a_wrapped_log_reads_the_same_after_loading() {
        let folder = tempfile::tempdir().unwrap();
        let handle = Rc::new(OwnedFd::from(File::open(folder.path()).unwrap()));
        let place = || Place::File { folder: handle.clone(), name: "p1.stdout".into() };
        drop(filled(place(), 16, b"01234567-dropped-abcdefgh", 5));

        let loaded = pieces(&Log::load(place()));
        let loaded: Vec<_> = loaded.iter().map(|piece| (piece.offset, &piece.bytes[..])).collect();
        assert_eq!(loaded, [(0, &b"01234567"[..]), (17, &b"abcdefgh"[..])]);
    }
}
