use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, Advice, AtFlags, MemfdFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::swap::{rename_new, temporary_name};

/// A file that appears whole or not at all. It replaces a link at its name, never the link's
/// target. Dropped without a commit, it leaves nothing.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    directory: OwnedFd,
    name: OsString,
    staging: Staging,
}

#[derive(Debug)]
enum Staging {
    /// Without a name, so that even SIGKILL leaves nothing behind.
    Unnamed,
    Named(String),
    /// The folder takes no new files, but the file itself can be written.
    Memory,
}

const WRITE: OFlags = OFlags::WRONLY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
const DEFAULT_MODE: Mode = Mode::from_raw_mode(0o666);

impl AtomicFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Self::create_in(fs::open(parent.unwrap_or(Path::new(".")), flags, Mode::empty())?, name)
    }

    pub fn create_in(directory: impl AsFd, name: &OsStr) -> io::Result<Self> {
        let directory = directory.as_fd().try_clone_to_owned()?;
        let unnamed = OFlags::RDWR | OFlags::TMPFILE | OFlags::CLOEXEC;
        let (file, staging) = match fs::openat(&directory, ".", unnamed, DEFAULT_MODE) {
            Ok(file) => (file, Staging::Unnamed),
            Err(Errno::ROFS | Errno::ACCESS) if is_writable(&directory, name) => {
                (fs::memfd_create("staged", MemfdFlags::CLOEXEC)?, Staging::Memory)
            }
            Err(_) => {
                let temporary = temporary_name()?;
                let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let file = fs::openat(&directory, &temporary, flags, DEFAULT_MODE)?;
                (file, Staging::Named(temporary))
            }
        };
        Ok(Self { file: file.into(), directory, name: name.to_owned(), staging })
    }

    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Sets the permission bits, never setuid or setgid.
    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        Ok(fs::fchmod(&self.file, Mode::from_raw_mode(mode & 0o777))?)
    }

    /// Starts to write it to the disk. Filesystems do so for a file that is renamed over another,
    /// lest a power cut leave neither, but not for one that is exchanged with it.
    pub fn start_flush(&self) {
        let _ = fs::fadvise(&self.file, 0, None, Advice::DontNeed);
    }

    pub fn commit(self) -> io::Result<()> {
        self.finish(true)
    }

    /// Fails with `AlreadyExists` if the name is taken.
    pub fn commit_new(self) -> io::Result<()> {
        self.finish(false)
    }

    fn finish(mut self, replaces: bool) -> io::Result<()> {
        if let Staging::Unnamed = self.staging {
            match self.link_as(&self.name) {
                Err(Errno::EXIST) if replaces => {}
                linked => return Ok(linked?),
            }
            let temporary = temporary_name()?;
            self.link_as(temporary.as_ref())?;
            self.staging = Staging::Named(temporary);
        }
        match &self.staging {
            Staging::Named(temporary) => {
                let directory = self.directory.as_fd();
                let renamed = match replaces {
                    true => fs::renameat(directory, temporary, directory, &self.name),
                    false => rename_new(directory, temporary.as_ref(), &self.name),
                };
                match renamed {
                    Ok(()) => self.staging = Staging::Unnamed,
                    // The file is a mount point.
                    Err(Errno::BUSY) => self.overwrite_in_place()?,
                    Err(cause) => return Err(cause.into()),
                }
            }
            _ if replaces => self.overwrite_in_place()?,
            _ => return Err(io::ErrorKind::AlreadyExists.into()),
        }
        Ok(())
    }

    fn link_as(&self, name: &OsStr) -> rustix::io::Result<()> {
        let unnamed = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        fs::linkat(fs::CWD, unnamed, &self.directory, name, AtFlags::SYMLINK_FOLLOW)
    }

    fn overwrite_in_place(&mut self) -> io::Result<()> {
        let target = fs::openat(&self.directory, &self.name, WRITE, Mode::empty())?;
        let mut target = File::from(target);
        self.file.rewind()?;
        let length = io::copy(&mut self.file, &mut target)?;
        target.set_len(length)
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        if let Staging::Named(temporary) = &self.staging {
            let _ = fs::unlinkat(&self.directory, temporary, AtFlags::empty());
        }
    }
}

fn is_writable(directory: &OwnedFd, name: &OsStr) -> bool {
    fs::openat(directory, name, WRITE | OFlags::NONBLOCK, Mode::empty()).is_ok()
}
