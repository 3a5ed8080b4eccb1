//! Makes changes survive a power cut, at a cost that grows with what changed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags, ResolveFlags};

use crate::{Error, Result};

/// For more paths than this, flushing the whole filesystem once is quicker than flushing each.
pub const MOST_FLUSHED_SINGLY: usize = 100;

/// The changed paths beneath one folder.
#[derive(Debug)]
pub struct Flush {
    top: PathBuf,
    /// Nothing, once the whole filesystem is to be flushed.
    paths: Option<BTreeSet<PathBuf>>,
}

impl Flush {
    pub fn new(top: &Path) -> Self {
        Self { top: top.to_owned(), paths: Some(BTreeSet::new()) }
    }

    /// For changes that nobody has kept track of.
    pub fn everything(top: &Path) -> Self {
        Self { top: top.to_owned(), paths: None }
    }

    /// A link, a folder or a removal, or a file whose contents were flushed under another name.
    pub fn name(&mut self, path: &Path) {
        let depth = path.strip_prefix(&self.top).map_or(1, |inner| inner.iter().count());
        path.ancestors().skip(1).take(depth).for_each(|folder| self.add(folder));
    }

    /// A regular file.
    pub fn file(&mut self, path: &Path) {
        self.add(path);
        self.name(path);
    }

    /// A folder with all that is in it.
    pub fn tree(&mut self, path: &Path) {
        self.file(path);
        let mut pending = vec![path.to_owned()];
        while let Some(folder) = pending.pop() {
            if self.add_entries(&folder, &mut pending).is_err() {
                self.paths = None;
            }
        }
    }

    /// Waits until the disk has them.
    pub fn finish(self) -> Result<()> {
        let failed = |cause| Error::io("flush", &self.top, cause);
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        // A workload may have put a link in a path meanwhile.
        let open = |path| {
            fs::openat2(fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
                .ok()
                .map(File::from)
        };
        // The folders last, so that no name is on the disk before its contents.
        let mut files = self.paths.iter().flatten().rev().map(open);
        match files.try_for_each(|file| file.ok_or(None)?.sync_all().map_err(Some)) {
            Err(Some(cause)) => Err(failed(cause)),
            Ok(()) if self.paths.is_some() => Ok(()),
            // There are too many, or one cannot be opened.
            _ => File::open(&self.top).and_then(|top| Ok(fs::syncfs(top)?)).map_err(failed),
        }
    }

    fn add_entries(&mut self, folder: &Path, pending: &mut Vec<PathBuf>) -> io::Result<()> {
        for entry in folder.read_dir()? {
            if self.paths.is_none() {
                pending.clear();
                break;
            }
            let entry = entry?;
            let kind = entry.file_type()?;
            if kind.is_file() || kind.is_dir() {
                self.add(&entry.path());
            }
            pending.extend(kind.is_dir().then(|| entry.path()));
        }
        Ok(())
    }

    fn add(&mut self, path: &Path) {
        let Some(paths) = &mut self.paths else { return };
        paths.insert(path.to_owned());
        if paths.len() > MOST_FLUSHED_SINGLY {
            self.paths = None;
        }
    }
}
