use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::{Entry, check_depth, open_directory};
use crate::atomic_file::temporary_name;
use crate::blocking::Connection;
use crate::{AtomicFile, Error, Result};

/// Writes a tree as `destination`, merging with a folder that is there. Each file appears whole or
/// not at all. `progress` hears the bytes written.
pub fn receive(
    connection: &mut Connection,
    destination: &Path,
    progress: &mut dyn FnMut(u64),
) -> Result<()> {
    let failed = |cause: io::Error| Error::io("write", destination, cause);
    let absolute = std::path::absolute(destination).map_err(failed)?;
    let (parent, name) = match (absolute.parent(), absolute.file_name()) {
        (Some(parent), Some(name)) => (parent, name),
        _ => (absolute.as_path(), OsStr::new(".")),
    };
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let parent = fs::open(parent, flags, Mode::empty()).map_err(|cause| failed(cause.into()))?;
    let first = connection.receive()?;
    Receiver { connection, progress }.entry(&first, parent.as_fd(), name, destination, 0)
}

struct Receiver<'a> {
    connection: &'a mut Connection,
    progress: &'a mut dyn FnMut(u64),
}

impl Receiver<'_> {
    fn entry(
        &mut self,
        entry: &Entry,
        parent: BorrowedFd,
        name: &OsStr,
        path: &Path,
        depth: usize,
    ) -> Result<()> {
        let failed = |cause: io::Error| Error::io("write", path, cause);
        match *entry {
            Entry::File { mode, modified, .. } => {
                let mut file = AtomicFile::create_in(parent, name).map_err(failed)?;
                while let Some(bytes) = self.connection.frame()?.data()? {
                    file.file().write_all(bytes).map_err(failed)?;
                    (self.progress)(bytes.len() as u64);
                }
                finish_file(file, mode, modified).map_err(failed)
            }
            Entry::Link { ref target, .. } => place_link(parent, name, target).map_err(failed),
            Entry::Directory { mode, .. } => {
                check_depth(depth, path)?;
                let (directory, is_new) = make_directory(parent, name).map_err(failed)?;
                while let Some(child) = self.connection.frame()?.item::<Entry>()? {
                    let name = checked_name(&child)?;
                    self.entry(&child, directory.as_fd(), name, &path.join(name), depth + 1)?;
                }
                if is_new {
                    let mode = Mode::from_raw_mode(mode & 0o777);
                    fs::fchmod(directory, mode).map_err(|cause| failed(cause.into()))?;
                }
                Ok(())
            }
        }
    }
}

fn checked_name(entry: &Entry) -> Result<&OsStr> {
    let (Entry::Directory { name, .. } | Entry::File { name, .. } | Entry::Link { name, .. }) =
        entry;
    match name.as_bytes() {
        b"" | b"." | b".." => {}
        bytes if bytes.contains(&b'/') => {}
        _ => return Ok(name),
    }
    Err(Error::protocol(format_args!("the file name {:?}", name.0)))
}

fn finish_file(mut file: AtomicFile, mode: u32, (seconds, nanos): (i64, i64)) -> io::Result<()> {
    let time = Timespec { tv_sec: seconds, tv_nsec: nanos };
    fs::futimens(file.file(), &Timestamps { last_access: time, last_modification: time })?;
    file.set_mode(mode)?;
    file.commit()
}

fn place_link(parent: BorrowedFd, name: &OsStr, target: &OsStr) -> io::Result<()> {
    match fs::symlinkat(target, parent, name) {
        Err(Errno::EXIST) => {}
        made => return Ok(made?),
    }
    let temporary = temporary_name()?;
    fs::symlinkat(target, parent, &temporary)?;
    fs::renameat(parent, &temporary, parent, name).map_err(|cause| {
        let _ = fs::unlinkat(parent, &temporary, AtFlags::empty());
        cause.into()
    })
}

/// Opens the folder, making it if need be, in place of a link but never of a file.
fn make_directory(parent: BorrowedFd, name: &OsStr) -> io::Result<(OwnedFd, bool)> {
    match open_directory(parent, name) {
        Ok(directory) => return Ok((directory, false)),
        Err(Errno::NOENT) => {}
        Err(_) if fs::readlinkat(parent, name, Vec::new()).is_ok() => {
            fs::unlinkat(parent, name, AtFlags::empty())?;
        }
        Err(cause) => return Err(cause.into()),
    }
    fs::mkdirat(parent, name, Mode::RWXU)?;
    Ok((open_directory(parent, name)?, true))
}
