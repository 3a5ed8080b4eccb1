//! Makes an archive's files in the root folder, in the form that overlayfs reads. The process is
//! confined there, so no path and no link leads anywhere else.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use belljar_storage::attributes;
use belljar_wire::{Error, ErrorCode, Result};
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;
use tar::{Archive, Entry, EntryType};

use crate::blob::CHUNK;

/// Before a name: the layers beneath lose it.
const WHITEOUT: &[u8] = b".wh.";
/// After that: they lose all that they have in this folder.
const OPAQUE: &[u8] = b".wh..opq";
/// What an entry and a folder are taken to cost beside their contents.
const ENTRY_BYTES: u64 = 512;
const FOLDER_BYTES: u64 = 4096;
/// No set-id bit reaches the host.
const KEPT_MODES: u32 = 0o1777;
const USUAL_FOLDER: Mode = Mode::from_raw_mode(0o755);

struct Extractor {
    bytes: u64,
    /// Their times are set last, since each new entry changes them.
    folders: Vec<(PathBuf, Timestamps)>,
    buffer: Vec<u8>,
}

/// Returns about how much it made, or nothing if that would be more than `limit`.
pub fn extract(archive: impl Read, limit: u64) -> Result<Option<u64>> {
    // The parser's own message quotes the bytes.
    let unreadable = |_| Error::invalid("it is not a whole tar archive");
    let mut extractor = Extractor { bytes: 0, folders: Vec::new(), buffer: vec![0; CHUNK] };
    for entry in Archive::new(archive).entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        extractor.bytes = extractor.bytes.saturating_add(entry.size()).saturating_add(ENTRY_BYTES);
        if extractor.bytes > limit {
            return Ok(None);
        }
        let name = entry.path().map_err(unreadable)?.into_owned();
        extractor.place(&name, &mut entry).map_err(|cause| failed(&name, cause))?;
    }
    for (folder, times) in &extractor.folders {
        // A later entry may have replaced it.
        let _ = fs::utimensat(CWD, folder, times, AtFlags::SYMLINK_NOFOLLOW);
    }
    Ok(Some(extractor.bytes).filter(|bytes| *bytes <= limit))
}

impl Extractor {
    fn place(&mut self, name: &Path, entry: &mut Entry<'_, impl Read>) -> io::Result<()> {
        let (path, header) = (rooted(name)?, entry.header());
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        let is_bookkeeping = folder.iter().any(|part| part.as_bytes().starts_with(WHITEOUT));
        if header.entry_type() == EntryType::XGlobalHeader || is_bookkeeping {
            return Ok(());
        }
        if let Some(hidden) = name.as_bytes().strip_prefix(WHITEOUT) {
            return self.hide(folder, hidden);
        }
        let mode = Mode::from_raw_mode(header.mode()? & KEPT_MODES);
        let seconds = header.mtime().unwrap_or_default().try_into().unwrap_or_default();
        let time = Timespec { tv_sec: seconds, tv_nsec: 0 };
        let times = Timestamps { last_access: time, last_modification: time };
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        // The oldest archives mark a folder only by its name.
        let kind = if entry.path_bytes().ends_with(b"/") && header.entry_type().is_file() {
            EntryType::Directory
        } else {
            header.entry_type()
        };
        match kind {
            EntryType::Directory => {
                self.make_folder(folder)?;
                self.put_folder(&path, mode)?;
                self.folders.push((path, times));
                return Ok(());
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let file = File::from(self.put(&path, || fs::openat(CWD, &path, flags, mode))?);
                self.fill(&file, entry)?;
                return Ok(fs::futimens(&file, &times)?);
            }
            EntryType::Link => return self.link(&rooted(&target)?, &path),
            EntryType::Symlink => self.put(&path, || fs::symlinkat(&target, CWD, &path))?,
            EntryType::Fifo => {
                self.put(&path, || fs::mknodat(CWD, &path, FileType::Fifo, mode, 0))?
            }
            // A sandbox has devices of its own.
            EntryType::Char | EntryType::Block => return Ok(()),
            _ => return Err(io::Error::other("it is of an unknown kind")),
        }
        Ok(fs::utimensat(CWD, &path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    fn fill(&mut self, mut file: &File, entry: &mut Entry<'_, impl Read>) -> io::Result<()> {
        let mut left = entry.size();
        while left > 0 {
            let count = entry.read(&mut self.buffer)?;
            if count == 0 {
                return Err(io::Error::other("the archive ends within it"));
            }
            file.write_all(&self.buffer[..count])?;
            left -= count as u64;
        }
        Ok(())
    }

    fn link(&mut self, original: &Path, path: &Path) -> io::Result<()> {
        if kind_of(original).is_none_or(|kind| kind == FileType::CharacterDevice) {
            return Err(io::Error::other("it is a hard link to a file that its layer lacks"));
        }
        if original == path {
            return Ok(());
        }
        self.put(path, || fs::linkat(CWD, original, CWD, path, AtFlags::empty()))
    }

    /// What this layer itself has there stays, in whichever order the two come.
    fn hide(&mut self, folder: &Path, hidden: &[u8]) -> io::Result<()> {
        self.make_folder(folder)?;
        let path = folder.join(OsStr::from_bytes(hidden));
        match hidden {
            OPAQUE => attributes::set_opaque(open_folder(folder)?),
            b"" | b"." | b".." => Err(io::Error::other("it hides nothing")),
            _ if hidden.starts_with(WHITEOUT) => Ok(()),
            _ => match kind_of(&path) {
                Some(FileType::Directory) => attributes::set_opaque(open_folder(&path)?),
                Some(_) => Ok(()),
                None => {
                    fs::mknodat(CWD, &path, FileType::CharacterDevice, Mode::empty(), 0)?;
                    attributes::set_copied_up(open_folder(folder)?)
                }
            },
        }
    }

    /// Of two entries with one name, the later counts.
    fn put<T>(&mut self, path: &Path, make: impl Fn() -> Result<T, Errno>) -> io::Result<T> {
        match make() {
            Err(Errno::NOENT | Errno::NOTDIR) => self.make_folder(path.parent().unwrap_or(path))?,
            Err(Errno::EXIST) => match fs::unlinkat(CWD, path, AtFlags::empty()) {
                Err(Errno::ISDIR) => std::fs::remove_dir_all(path)?,
                removed => removed?,
            },
            made => return Ok(made?),
        }
        Ok(make()?)
    }

    fn put_folder(&mut self, path: &Path, mode: Mode) -> io::Result<()> {
        let found = kind_of(path);
        if found == Some(FileType::Directory) {
            return Ok(fs::fchmod(open_folder(path)?, mode)?);
        }
        self.bytes += FOLDER_BYTES;
        self.put(path, || fs::mkdirat(CWD, path, mode))?;
        // What it replaces had covered the layers beneath.
        found.map_or(Ok(()), |_| attributes::set_opaque(open_folder(path)?))
    }

    /// An archive need not list the folders of its entries.
    fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        let is_missing = |it: &&Path| kind_of(it).is_none_or(|it| it == FileType::CharacterDevice);
        let missing: Vec<_> = folder.ancestors().take_while(is_missing).collect();
        if let Some(found) = folder.ancestors().nth(missing.len()).filter(|_| !missing.is_empty()) {
            open_folder(found)?;
        }
        missing.into_iter().rev().try_for_each(|path| self.put_folder(path, USUAL_FOLDER))
    }
}

fn rooted(name: &Path) -> io::Result<PathBuf> {
    if name.components().any(|part| part == Component::ParentDir) {
        return Err(io::Error::other("its path has `..` in it"));
    }
    Ok(Path::new("/").join(name).components().collect())
}

/// A character device here is a whiteout.
fn kind_of(path: &Path) -> Option<FileType> {
    let stat = fs::statat(CWD, path, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    Some(FileType::from_raw_mode(stat.st_mode))
}

fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    Ok(fs::openat(CWD, path, OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())?)
}

fn failed(name: &Path, cause: io::Error) -> Error {
    let name: String = name.to_string_lossy().chars().take(150).collect();
    match Error::io("unpack", name, cause) {
        error if error.code() == ErrorCode::LimitExceeded => error,
        error => error.with_code(ErrorCode::InvalidArgument),
    }
}
