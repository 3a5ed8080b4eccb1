//! Unpacks a client's archive. Symbolic links are made last, so that nothing is written through one.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use belljar::internal::{Size, printable};
use belljar::{Error, ErrorCode, Result};
use flate2::bufread::MultiGzDecoder;
use tar::{Archive, Entry, EntryType};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const MOST_ENTRIES: usize = 1_000_000;
const DEEPEST: usize = 128;
/// The one file that the host reads, and would read through a link.
const IGNORE_FILE: &str = ".belljarignore";
/// More than the headers of any honest entry. The parser keeps those in memory.
const LARGEST_HEADERS: u64 = 1 << 20;

/// Fails once it has given what `left` allows.
struct Metered<'a> {
    source: Box<dyn Read>,
    left: &'a std::cell::Cell<u64>,
}

/// `limit` is for the archive without its compression.
pub fn unpack(archive: File, top: &Path, limit: u64) -> Result<()> {
    let mut archive = BufReader::new(archive);
    let source: Box<dyn Read> = match archive.fill_buf().map_err(unreadable)? {
        [] => return Err(Error::invalid("the upload is empty")),
        start if start.starts_with(&GZIP) => Box::new(MultiGzDecoder::new(archive)),
        _ => Box::new(archive),
    };
    fs::create_dir(top).map_err(|cause| Error::io("make", top, cause))?;
    let allowance = std::cell::Cell::new(LARGEST_HEADERS);
    let mut archive = Archive::new(Metered { source, left: &allowance });
    let mut links = Vec::new();
    for (count, entry) in archive.entries().map_err(unreadable)?.enumerate() {
        let mut entry = entry.map_err(unreadable)?;
        let end = entry.raw_file_position().saturating_add(entry.size());
        if end > limit || count == MOST_ENTRIES {
            let message = format!("the upload holds more than {} or a million files", Size(limit));
            return Err(Error::new(ErrorCode::LimitExceeded, message));
        }
        allowance.set(entry.size().saturating_add(LARGEST_HEADERS));
        let name = entry.path().map_err(unreadable)?.into_owned();
        links.extend(place(&mut entry, top, &name).map_err(|cause| failed(&name, cause))?);
        allowance.set(LARGEST_HEADERS);
    }
    let link = |(name, target): (PathBuf, PathBuf)| {
        symlink(target, top.join(&name)).map_err(|cause| failed(&name, cause))
    };
    links.into_iter().try_for_each(link)
}

/// For a symbolic link, only returns its name and its target.
fn place(
    entry: &mut Entry<'_, impl Read>,
    top: &Path,
    name: &Path,
) -> io::Result<Option<(PathBuf, PathBuf)>> {
    let (name, kind) = (inside(name)?, entry.header().entry_type());
    let path = top.join(&name);
    let target = entry.link_name()?.unwrap_or_default().into_owned();
    match kind {
        EntryType::XGlobalHeader => return Ok(None),
        EntryType::Directory => return fs::create_dir_all(path).map(|()| None),
        _ => fs::create_dir_all(path.parent().unwrap_or(top))?,
    }
    // Of two entries with one name, the later counts.
    let _ = fs::remove_file(&path);
    match kind {
        EntryType::Symlink if name != Path::new(IGNORE_FILE) => return Ok(Some((name, target))),
        EntryType::Link => fs::hard_link(top.join(inside(&target)?), path)?,
        EntryType::Regular | EntryType::Continuous => {
            let mode = entry.header().mode()? & 0o777 | 0o600;
            let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
            if io::copy(entry, &mut file)? < entry.size() {
                return Err(io::Error::other("the archive ends within it"));
            }
            let seconds = Duration::from_secs(entry.header().mtime().unwrap_or_default());
            file.set_modified(UNIX_EPOCH.checked_add(seconds).unwrap_or(UNIX_EPOCH))?;
        }
        _ => return Err(io::Error::other("it is not a plain file or a folder")),
    }
    Ok(None)
}

fn inside(name: &Path) -> io::Result<PathBuf> {
    let parts: Vec<_> = name.components().filter(|part| *part != Component::CurDir).collect();
    if parts.len() > DEEPEST {
        return Err(io::Error::other("it is more than 128 folders deep"));
    }
    match parts.iter().all(|part| matches!(part, Component::Normal(_))) {
        true => Ok(parts.iter().collect()),
        false => Err(io::Error::other("it leads out of the archive")),
    }
}

fn failed(name: &Path, cause: io::Error) -> Error {
    let name: String = printable(&name.to_string_lossy()).chars().take(200).collect();
    let error = Error::io("unpack", name, cause);
    match error.code() {
        ErrorCode::LimitExceeded => error,
        _ => error.with_code(ErrorCode::InvalidArgument),
    }
}

/// The parser's own message quotes the bytes.
fn unreadable(_: io::Error) -> Error {
    Error::invalid("the upload is not a whole tar or tar.gz archive")
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.left.get().checked_sub(count as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("its headers are too large"))?);
        Ok(count)
    }
}
