//! The new root folder. Every path is resolved as the workload would resolve it, so a link that it
//! left in its home cannot lead the set-up out to the host.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::UnmountFlags;

use super::stage::Stage;
use super::{READ_ONLY, attach_at, clone_tree, is_folder};
use crate::sys::{Depth, restrict_mount};

const FOLDER_MODE: Mode = Mode::from_raw_mode(0o755);

pub(crate) struct Root {
    top: OwnedFd,
    /// What covers are made from. It is on the jail's own tmpfs.
    workshop: OwnedFd,
    device: u64,
}

impl AsFd for Root {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.top.as_fd()
    }
}

impl Root {
    pub(super) fn new(stage: &Stage) -> io::Result<Self> {
        let tree = stage.folder(Path::new("skeleton"), FOLDER_MODE.bits())?;
        stage.hold(&tree, "root")?;
        Self::adopt(tree, stage.folder(Path::new("covers"), 0o700)?)
    }

    /// Makes `tree` the root folder instead, with a `/dev` on the jail's own tmpfs.
    pub(super) fn replace(self, tree: OwnedFd, stage: &Stage) -> io::Result<Self> {
        stage.hold(&tree, "system")?;
        let root = Self { top: tree, ..self };
        for path in ["/dev", "/proc"] {
            // The guest relies on these, and the workload could point a link elsewhere.
            root.open(Path::new(path), OFlags::DIRECTORY | OFlags::NOFOLLOW)
                .map_err(|_| io::Error::other(format!("the image's {path} is not a folder")))?;
        }
        root.attach(stage.folder(Path::new("dev"), FOLDER_MODE.bits())?, Path::new("/dev"))?;
        Ok(root)
    }

    pub fn adopt(top: OwnedFd, workshop: OwnedFd) -> io::Result<Self> {
        Ok(Self { device: rustix::fs::fstat(&workshop)?.st_dev, top, workshop })
    }

    pub fn workshop(&self) -> &OwnedFd {
        &self.workshop
    }

    /// Mounts `tree` at `target`, which is made if it is missing.
    pub fn attach(&self, tree: OwnedFd, target: &Path) -> io::Result<OwnedFd> {
        let (parent, name) = self.parent(target)?;
        if !is_folder(&tree)? {
            attach_file(&tree, &parent, name)?;
        } else if rustix::fs::mkdirat(&parent, name, FOLDER_MODE).is_ok() {
            attach_at(&tree, parent, name)?;
        } else {
            // What is there may be a link.
            attach_at(&tree, self.folder(target)?, "")?;
        }
        Ok(tree)
    }

    pub fn link(&self, target: &Path, destination: &Path) -> io::Result<()> {
        let (parent, name) = self.parent(target)?;
        match rustix::fs::symlinkat(destination, parent, name) {
            Ok(()) | Err(Errno::EXIST) => Ok(()),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Makes `target` read-only, if it exists.
    pub fn seal(&self, target: &Path) -> io::Result<()> {
        let Some(place) = self.existing(target)? else { return Ok(()) };
        let tree = clone_tree(&place, "")?;
        restrict_mount(&tree, Depth::Top, READ_ONLY)?;
        attach_at(tree, place, "")
    }

    /// Whether a file is on the jail's own tmpfs, and so none of the host's.
    pub fn is_own(&self, file: &OwnedFd) -> io::Result<bool> {
        Ok(rustix::fs::fstat(file)?.st_dev == self.device)
    }

    /// Opens a folder, making it and its parents if need be.
    pub fn folder(&self, path: &Path) -> io::Result<OwnedFd> {
        match self.open(path, OFlags::DIRECTORY) {
            Err(Errno::NOENT) => {
                let (parent, name) = self.parent(path)?;
                rustix::fs::mkdirat(&parent, name, FOLDER_MODE)?;
                let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
            }
            result => Ok(result?),
        }
    }

    pub fn pivot(&self) -> io::Result<()> {
        rustix::process::fchdir(&self.top)?;
        // This stacks the old root on the new one, so it needs no folder of its own.
        rustix::process::pivot_root(".", ".")?;
        rustix::mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(rustix::process::chdir("/")?)
    }

    pub fn existing(&self, path: &Path) -> io::Result<Option<OwnedFd>> {
        match self.open(path, OFlags::NOFOLLOW) {
            // The workload cannot reach it either.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::LOOP) => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    pub fn parent<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.folder(parent)?, name))
    }

    pub fn open(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        let flags = flags | OFlags::PATH | OFlags::CLOEXEC;
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        loop {
            // A rename or mount anywhere on the host makes the kernel give up on a `..`.
            match rustix::fs::openat2(&self.top, path, flags, Mode::empty(), resolve) {
                Err(Errno::AGAIN) => {}
                result => return result,
            }
        }
    }
}

/// Mounts a file under a name in `folder`, which is made if it is missing.
pub(super) fn attach_file(tree: &OwnedFd, folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
    let kind = rustix::fs::FileType::RegularFile;
    match rustix::fs::mknodat(folder, name, kind, Mode::RUSR | Mode::WUSR, 0) {
        Ok(()) | Err(Errno::EXIST) => attach_at(tree, folder, name),
        Err(cause) => Err(cause.into()),
    }
}
