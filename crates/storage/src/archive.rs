//! Unpacks a client's archive.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use belljar_base::text::printable;
use belljar_base::units::Size;
use belljar_wire::tree::{self, Dir, Intent, Writer};
use belljar_wire::{Error, ErrorCode, Result};
use flate2::bufread::MultiGzDecoder;
use tar::{Archive, Entry, EntryType};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const MOST_ENTRIES: usize = 1_000_000;
const DEEPEST: usize = 128;
const LONGEST_PATH: usize = 4096;
/// The files that the host reads, and would read through a link.
const SETTINGS: [&str; 2] = [".belljarignore", "belljar.toml"];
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
    let unwritable = |cause| Error::io("make", top, cause);
    let folder = fs::create_dir(top).and_then(|()| Dir::open(top, Intent::AsPermitted));
    let folder = folder.map_err(unwritable)?;
    // What the umask has left.
    let (modes, mut writer) = (folder.node.stat.st_mode, Writer::new(folder));
    let allowance = std::cell::Cell::new(LARGEST_HEADERS);
    let mut archive = Archive::new(Metered { source, left: &allowance });
    for (count, entry) in archive.entries().map_err(unreadable)?.enumerate() {
        let mut entry = entry.map_err(unreadable)?;
        let end = entry.raw_file_position().saturating_add(entry.size());
        if end > limit || count == MOST_ENTRIES {
            let message = format!("the upload holds more than {} or a million files", Size(limit));
            return Err(Error::new(ErrorCode::LimitExceeded, message));
        }
        allowance.set(entry.size().saturating_add(LARGEST_HEADERS));
        place(&mut entry, &mut writer, top, modes)?;
        allowance.set(LARGEST_HEADERS);
    }
    writer.finish().map_err(unwritable)
}

fn place(
    entry: &mut Entry<'_, impl Read>,
    writer: &mut Writer,
    top: &Path,
    modes: u32,
) -> Result<()> {
    let name = entry.path().map_err(unreadable)?.into_owned();
    let failed = |cause| failed(&name, cause);
    let refused = |problem| Err(failed(io::Error::other(problem)));
    let (path, header, size) = (plain(&name), entry.header(), entry.size());
    let target = entry.link_name().map_err(failed)?.unwrap_or_default();
    if path.iter().count() > DEEPEST || path.as_os_str().len() > LONGEST_PATH {
        return refused("it is more than 128 folders deep, or its path is too long");
    }
    let wanted = match header.entry_type() {
        EntryType::XGlobalHeader => return Ok(()),
        EntryType::Directory if path.as_os_str().is_empty() => return Ok(()),
        EntryType::Directory => tree::Entry::Folder { mode: 0o700 },
        EntryType::Symlink if !SETTINGS.iter().any(|name| path == Path::new(name)) => {
            tree::Entry::Link { target: (&*target).into() }
        }
        EntryType::Link => return hard_link(writer, top, &plain(&target), &path).map_err(failed),
        EntryType::Regular | EntryType::Continuous => {
            let mode = (header.mode().map_err(failed)? | 0o600) & modes;
            let seconds = header.mtime().unwrap_or_default().try_into().unwrap_or_default();
            tree::Entry::File { mode, size, modified: (seconds, 0), changed: (0, 0) }
        }
        _ => return refused("it is not a plain file or a folder"),
    };
    writer.make_parents(&path).map_err(failed)?;
    writer.put(&path, &wanted, failed, |mut file| match io::copy(entry, &mut file) {
        Ok(count) if count < size => refused("the archive ends within it"),
        copied => copied.map(drop).map_err(failed),
    })
}

fn hard_link(writer: &mut Writer, top: &Path, original: &Path, path: &Path) -> io::Result<()> {
    // These show that the original is a file, and that neither path leads through a link.
    writer.parent_of(original).and_then(|(folder, name)| folder.file(name))?;
    writer.make_parents(path)?;
    // Of two entries with one name, the later counts.
    let _ = fs::remove_file(top.join(path));
    fs::hard_link(top.join(original), top.join(path))
}

fn plain(name: &Path) -> PathBuf {
    name.components().filter(|part| *part != Component::CurDir).collect()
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
