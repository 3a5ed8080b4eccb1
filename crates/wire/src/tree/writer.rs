//! Puts entries in place beneath one folder. It is quickest if they come depth first.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, Timespec, Timestamps};
use rustix::io::Errno;

use super::{Dir, Entry, Intent, Kind, stays_inside};
use crate::{AtomicFile, Error, Result, temporary_name};

pub struct Writer {
    top: Dir,
    /// Each gets its mode as it is left, since a mode may forbid what goes into it.
    entered: Vec<(OsString, Dir, Option<u32>)>,
}

impl Writer {
    /// Folders that are there keep their modes, unless `top` was opened with [`Intent::Write`].
    pub fn new(top: Dir) -> Self {
        Self { top, entered: Vec::new() }
    }

    /// The folder that holds `path`, and its name there.
    pub fn parent_of<'a>(&mut self, path: &'a Path) -> io::Result<(&Dir, &'a OsStr)> {
        self.reach(path, Dir::child)
    }

    /// As [`parent_of`](Self::parent_of), making the folders that are missing.
    pub fn make_parents<'a>(&mut self, path: &'a Path) -> io::Result<(&Dir, &'a OsStr)> {
        self.reach(path, |folder, name| match folder.find(name)? {
            Some(_) => folder.child(name),
            None => folder.make_child(name),
        })
    }

    /// A file appears once `fill` has succeeded, or not at all. Anything replaces a link, and a
    /// folder merges with a folder, but neither a folder nor a file replaces the other.
    pub fn put(
        &mut self,
        path: &Path,
        entry: &Entry,
        failed: impl Fn(io::Error) -> Error,
        fill: impl FnOnce(&File) -> Result<()>,
    ) -> Result<()> {
        match *entry {
            Entry::Folder { mode } => self.put_folder(path, mode),
            Entry::Link { ref target } => self.put_link(path, target),
            Entry::File { mode, modified: (tv_sec, tv_nsec), .. } => {
                let (folder, name) = self.parent_of(path).map_err(&failed)?;
                let mut file = AtomicFile::create_in(folder, name).map_err(&failed)?;
                fill(file.file())?;
                let time = Timespec { tv_sec, tv_nsec };
                let times = Timestamps { last_access: time, last_modification: time };
                fs::futimens(file.file(), &times).map_err(|cause| failed(cause.into()))?;
                file.set_mode(mode).and_then(|()| file.commit())
            }
        }
        .map_err(failed)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.leave_to(0)
    }

    fn put_folder(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        if path.as_os_str().is_empty() {
            return Ok(());
        }
        let (parent, name) = self.parent_of(path)?;
        let found = parent.find(name)?.map(|node| node.kind);
        if found == Some(Kind::Link) {
            fs::unlinkat(parent, name, AtFlags::empty())?;
        }
        let is_new = matches!(found, None | Some(Kind::Link));
        let folder = if is_new { parent.make_child(name) } else { parent.child(name) }?;
        let is_exact = folder.intent == Intent::Write;
        let mode = if is_exact { Some(mode & 0o1777) } else { is_new.then_some(mode & 0o777) };
        self.entered.push((name.to_owned(), folder, mode));
        Ok(())
    }

    fn put_link(&mut self, path: &Path, target: &OsStr) -> io::Result<()> {
        let (parent, name) = self.parent_of(path)?;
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

    fn reach<'a>(
        &mut self,
        path: &'a Path,
        open: fn(&Dir, &OsStr) -> io::Result<Dir>,
    ) -> io::Result<(&Dir, &'a OsStr)> {
        let outside = || io::Error::new(io::ErrorKind::InvalidInput, "it leads out of its folder");
        let parts = path.parent().zip(path.file_name()).filter(|_| stays_inside(path));
        let (folder, name) = parts.ok_or_else(outside)?;
        let shared = self.entered.iter().zip(folder).take_while(|((own, ..), name)| own == name);
        self.leave_to(shared.count())?;
        for name in folder.iter().skip(self.entered.len()) {
            self.entered.push((name.to_owned(), open(self.current(), name)?, None));
        }
        Ok((self.current(), name))
    }

    fn leave_to(&mut self, depth: usize) -> io::Result<()> {
        self.entered.drain(depth..).rev().try_for_each(|(_, folder, mode)| {
            mode.map_or(Ok(()), |mode| folder.close_as(Mode::from_raw_mode(mode)))
        })
    }

    fn current(&self) -> &Dir {
        self.entered.last().map_or(&self.top, |(_, folder, _)| folder)
    }
}
