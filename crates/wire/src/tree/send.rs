use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};

use super::{Entry, check_depth, open_directory};
use crate::blocking::Connection;
use crate::{Error, OsText, Result};

/// Decides whether to send an entry, from its path beneath the source.
pub type Filter<'a> = &'a mut dyn FnMut(&Path, &Stat) -> bool;

/// Sends `source`, following it if it is itself a link. Devices, pipes and sockets beneath it are
/// left out. `progress` hears the bytes sent.
pub fn send(
    connection: &mut Connection,
    source: &Path,
    filter: Filter<'_>,
    progress: &mut dyn FnMut(u64),
) -> Result<()> {
    let real = source.canonicalize().map_err(|cause| Error::io("read", source, cause))?;
    let stat = fs::stat(&real).map_err(|cause| Error::io("read", source, cause))?;
    if !matches!(FileType::from_raw_mode(stat.st_mode), FileType::RegularFile | FileType::Directory)
    {
        return Err(Error::invalid(format!("{} is not a file or a folder", source.display())));
    }
    let mut sender = Sender { connection, source, filter, progress };
    sender.entry(fs::CWD, real.as_os_str(), Path::new(""), &stat)?;
    connection.flush()
}

struct Sender<'a> {
    connection: &'a mut Connection,
    source: &'a Path,
    filter: Filter<'a>,
    progress: &'a mut dyn FnMut(u64),
}

impl Sender<'_> {
    fn entry(&mut self, parent: BorrowedFd, name: &OsStr, path: &Path, stat: &Stat) -> Result<()> {
        let source = self.source;
        let unreadable = |cause: std::io::Error| {
            Error::io("read", source.join(path).components().as_path(), cause)
        };
        let failed = |cause: rustix::io::Errno| unreadable(cause.into());
        let mode = stat.st_mode & 0o777;
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => {
                // Non-blocking, in case a pipe has taken the file's place.
                let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let file = fs::openat(parent, name, flags, Mode::empty()).map_err(failed)?;
                let modified = (stat.st_mtime, stat.st_mtime_nsec as i64);
                self.connection.queue(&Entry::File { name: name.into(), mode, modified })?;
                self.connection.queue_all(File::from(file), self.progress, unreadable)
            }
            FileType::Symlink => {
                let target = fs::readlinkat(parent, name, Vec::new()).map_err(failed)?;
                let target = OsText::from(OsStr::from_bytes(target.as_bytes()));
                self.connection.queue(&Entry::Link { name: name.into(), target })
            }
            FileType::Directory => {
                check_depth(path.components().count(), path)?;
                let directory = open_directory(parent, name).map_err(failed)?;
                self.connection.queue(&Entry::Directory { name: name.into(), mode })?;
                for child in Dir::read_from(&directory).map_err(failed)? {
                    let child = child.map_err(failed)?;
                    let name = OsStr::from_bytes(child.file_name().to_bytes());
                    if name == "." || name == ".." {
                        continue;
                    }
                    let path = path.join(name);
                    let stat = match fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW) {
                        Err(rustix::io::Errno::NOENT) => continue,
                        stat => stat.map_err(failed)?,
                    };
                    if (self.filter)(&path, &stat) {
                        self.entry(directory.as_fd(), name, &path, &stat)?;
                    }
                }
                self.connection.queue_end();
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
