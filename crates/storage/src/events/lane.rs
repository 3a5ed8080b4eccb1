//! Lines in numbered files, `0.jsonl` and on, of which the newest few are kept.
//!
//! Any process may append without a lock, so one that is stopped holds nobody up. A line counts only
//! if it starts within the first `FILE_BYTES` of its file. A writer that finds its line past that
//! writes it again in the next file, so a reader that has moved on misses nothing.

use std::collections::VecDeque;
use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(super) const FILE_BYTES: u64 = 2 << 20;
pub(super) const FILES: u64 = 4;
const LINES_AT_ONCE: usize = 256;

/// The numbers of the files, in order.
fn numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let entries = match std::fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let number = |entry: std::fs::DirEntry| {
        entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse::<u32>().ok().map(u64::from)
    };
    let mut numbers: Vec<_> = entries.flatten().filter_map(number).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

fn path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number}.jsonl"))
}

/// Never the folders above it: the sandbox may just have been removed.
pub(super) fn make_folder(folder: &Path) {
    let _ = DirBuilder::new().mode(0o700).create(folder);
}

/// The file that a writer last added to, and where its line ended.
#[derive(Debug)]
pub(super) struct Tail {
    file: File,
    end: u64,
}

impl Tail {
    /// Says whether the line counts.
    fn add(&mut self, line: &[u8]) -> io::Result<bool> {
        let (facts, mut last) = (self.file.metadata()?, *b"\n");
        let was_deleted = self.end > 0 && facts.nlink() == 0;
        if facts.len() >= FILE_BYTES || was_deleted {
            return Ok(false);
        }
        if facts.len() > 0 && facts.len() != self.end {
            self.file.read_exact_at(&mut last, facts.len() - 1)?;
        }
        // A full disk or a power cut can leave half a line.
        let start: &[u8] = if last == *b"\n" { b"" } else { b"\n" };
        self.file.write_all(&[start, line, b"\n"].concat())?;
        self.end = self.file.stream_position()?;
        Ok(self.end - (line.len() as u64 + 1) < FILE_BYTES)
    }
}

pub(super) fn append(folder: &Path, tail: Option<Tail>, line: &[u8]) -> io::Result<Tail> {
    if let Some(mut tail) = tail
        && tail.add(line)?
    {
        return Ok(tail);
    }
    let known = numbers(folder)?;
    if known.is_empty() {
        folder.parent().into_iter().chain([folder]).for_each(make_folder);
    }
    let mut number = known.last().copied().unwrap_or(0);
    loop {
        let mut options = File::options();
        let file =
            options.read(true).append(true).create(true).mode(0o600).open(path(folder, number))?;
        let mut tail = Tail { file, end: 0 };
        if tail.add(line)? {
            return Ok(tail);
        }
        number += 1;
        for old in known.iter().filter(|old| **old + FILES <= number) {
            let _ = std::fs::remove_file(path(folder, *old));
        }
    }
}

/// The place after the last line, and so many bytes back. That may be within a line.
pub(super) fn near_end(folder: &Path, back: u64) -> io::Result<u64> {
    let Some(&last) = numbers(folder)?.last() else { return Ok(0) };
    let length = path(folder, last).metadata()?.len().min(FILE_BYTES);
    Ok((last * FILE_BYTES + length).saturating_sub(back))
}

pub(super) enum Found {
    Line(Vec<u8>),
    /// The files that held this place have been deleted.
    Gap,
}

/// What follows `place`, each with the place after it. It is empty at the end.
pub(super) fn read(folder: &Path, mut place: u64) -> io::Result<VecDeque<(Found, u64)>> {
    loop {
        let (number, mut offset) = (place / FILE_BYTES, place % FILE_BYTES);
        // First, because a file is complete once it has a successor.
        let next = numbers(folder)?.into_iter().find(|other| *other > number);
        let next = next.map(|next| next * FILE_BYTES);
        let mut file = match File::open(path(folder, number)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                return Ok(next.map(|next| (Found::Gap, next)).into_iter().collect());
            }
            file => BufReader::new(file?),
        };
        file.seek(SeekFrom::Start(offset))?;
        let mut found = VecDeque::new();
        while offset < FILE_BYTES && found.len() < LINES_AT_ONCE {
            let mut line = Vec::new();
            offset += file.read_until(b'\n', &mut line)? as u64;
            if line.pop() != Some(b'\n') {
                break;
            }
            found.push_back((Found::Line(line), number * FILE_BYTES + offset.min(FILE_BYTES)));
        }
        match next {
            Some(_) if found.is_empty() => place = (number + 1) * FILE_BYTES,
            _ => return Ok(found),
        }
    }
}
