//! A scratch tmpfs that the sandbox's own files are made on. Only parts of it are shown inside.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, mkdirat, openat};
use rustix::io::Errno;

use super::{READ_ONLY, WRITABLE, attach_at, clone_tree, instantiate};
use crate::sys::{Depth, restrict_mount};

/// Older kernels clone only attached mounts. This folder exists everywhere, and covering it hides
/// nothing that is still needed.
const PLACE: &str = "/dev";

pub(super) struct Stage {
    top: OwnedFd,
    /// Gives each text and each folder in memory a name of its own.
    count: usize,
}

impl Stage {
    pub fn new(storage: Option<OwnedFd>, room: Option<u64>) -> io::Result<Self> {
        let room = room.map(|bytes| bytes.to_string());
        let size = room.iter().map(|bytes| ("size", bytes.as_str()));
        let top = instantiate("tmpfs", &Vec::from_iter(size.chain([("mode", "755")])), WRITABLE)?;
        attach_at(&top, CWD, PLACE)?;
        mkdirat(&top, "storage", Mode::RWXU)?;
        if let Some(storage) = storage {
            attach_at(storage, &top, "storage")?;
        }
        Ok(Self { top, count: 0 })
    }

    /// A mount of a folder in memory, or in the storage if `name` lies under `storage`.
    pub fn folder(&self, name: &Path, mode: u32) -> io::Result<OwnedFd> {
        match mkdirat(&self.top, name, Mode::from_raw_mode(mode)) {
            Ok(()) | Err(Errno::EXIST) => clone_tree(&self.top, name),
            Err(cause) => Err(cause.into()),
        }
    }

    pub fn private(&self, name: &Path, mode: u32) -> io::Result<OwnedFd> {
        self.folder(&Path::new("storage").join(name), mode)
    }

    pub fn make_private(&self, name: &Path, mode: u32) -> io::Result<()> {
        Ok(mkdirat(&self.top, Path::new("storage").join(name), Mode::from_raw_mode(mode))?)
    }

    /// A mount that hides what it is put on.
    pub fn empty(&self) -> io::Result<OwnedFd> {
        let tree = self.folder(Path::new("empty"), 0o555)?;
        restrict_mount(&tree, Depth::Top, READ_ONLY)?;
        Ok(tree)
    }

    pub fn memory(&mut self) -> io::Result<OwnedFd> {
        self.count += 1;
        self.folder(format!("memory-{}", self.count).as_ref(), 0o755)
    }

    pub fn text(&mut self, text: &str) -> io::Result<OwnedFd> {
        self.count += 1;
        let name = format!("text-{}", self.count);
        let flags = OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC;
        let mode = if text.starts_with("#!") { 0o755 } else { 0o644 };
        let file = openat(&self.top, &name, flags, Mode::from_raw_mode(mode))?;
        std::fs::File::from(file).write_all(text.as_bytes())?;
        let tree = clone_tree(&self.top, name)?;
        restrict_mount(&tree, Depth::Top, READ_ONLY)?;
        Ok(tree)
    }

    /// Puts `tree` on the stage, so that other mounts can be attached to it.
    pub fn hold(&self, tree: &OwnedFd, name: &str) -> io::Result<()> {
        mkdirat(&self.top, name, Mode::RWXU)?;
        attach_at(tree, &self.top, name)
    }

    /// Makes relative paths start from the stage.
    pub fn enter(&self) -> io::Result<()> {
        Ok(rustix::process::fchdir(&self.top)?)
    }
}
