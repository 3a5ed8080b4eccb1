//! Folders that a workload has filled, and may still be changing. No link in them is followed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// Each level costs stack, and a descriptor in every layer.
const DEEPEST: usize = 256;
const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    Pipe,
    /// The mark that overlayfs leaves for something deleted.
    Whiteout,
    /// A socket or a device.
    Other,
}

/// An entry of a folder.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: Kind,
    pub stat: Stat,
}

/// What the opener means to do in a folder, even if its owner has locked themselves out.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Write,
    /// Only what its mode allows.
    AsPermitted,
}

/// An open folder. If its intent needs it, it is unlocked until this is dropped.
pub struct Dir {
    handle: OwnedFd,
    /// As it was found.
    pub node: Node,
    pub(super) intent: Intent,
    depth: usize,
    is_unlocked: bool,
}

impl Node {
    fn new(stat: Stat) -> Self {
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Link,
            FileType::Fifo => Kind::Pipe,
            FileType::CharacterDevice if stat.st_rdev == 0 => Kind::Whiteout,
            _ => Kind::Other,
        };
        Self { kind, stat }
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    pub fn mode(&self) -> Mode {
        Mode::from_raw_mode(self.stat.st_mode)
    }

    pub fn size(&self) -> u64 {
        self.stat.st_size as u64
    }
}

impl Dir {
    pub fn open(path: &Path, intent: Intent) -> io::Result<Self> {
        Self::open_in(CWD, path.as_os_str(), intent, 0)
    }

    /// The folder that holds an absolute `path`, or else `path` itself. It may be reached through
    /// links and need not be readable, so it cannot be listed.
    pub fn around(path: &Path) -> io::Result<Self> {
        let folder = path.file_name().and(path.parent()).unwrap_or(path);
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let handle = fs::open(folder, flags, Mode::empty())?;
        let node = Node::new(fs::fstat(&handle)?);
        Ok(Self { handle, node, intent: Intent::AsPermitted, depth: 0, is_unlocked: false })
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        if self.depth == DEEPEST {
            let problem = format!("it is more than {DEEPEST} folders deep");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
        }
        Self::open_in(self.as_fd(), name, self.intent, self.depth + 1)
    }

    /// Makes a folder for its owner alone, and opens it.
    pub fn make_child(&self, name: &OsStr) -> io::Result<Self> {
        fs::mkdirat(self, name, Mode::RWXU)?;
        self.child(name)
    }

    pub fn find(&self, name: &OsStr) -> io::Result<Option<Node>> {
        match fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(Node::new(stat?))),
        }
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(self)? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(OsStr::from_bytes(name).to_owned()),
            }
        }
        Ok(names)
    }

    /// Opens a regular file to read. A pipe in its place cannot hold the reader up.
    pub fn file(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | NO_LINK;
        regular(fs::openat(self, name, flags, Mode::empty())?).map(|(file, _)| file.into())
    }

    /// Reads a regular file, even one that its owner may not read.
    pub fn with_file<T>(
        &self,
        name: &OsStr,
        read: impl FnOnce(File) -> io::Result<T>,
    ) -> io::Result<T> {
        match self.file(name) {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {}
            file => return read(file?),
        }
        let (place, node) =
            regular(fs::openat(self, name, OFlags::PATH | NO_LINK, Mode::empty())?)?;
        fs::chmod(reopening(&place), node.mode() | Mode::RUSR)?;
        let result = File::open(reopening(&place)).and_then(read);
        fs::chmod(reopening(&place), node.mode())?;
        result
    }

    pub fn link_target(&self, name: &OsStr) -> io::Result<OsString> {
        Ok(OsString::from_vec(fs::readlinkat(self, name, Vec::new())?.into_bytes()))
    }

    pub fn make_whiteout(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::mknodat(self, name, FileType::CharacterDevice, Mode::empty(), 0)?)
    }

    /// Gives it the mode that it keeps.
    pub fn close_as(mut self, mode: Mode) -> io::Result<()> {
        self.is_unlocked = false;
        Ok(fs::fchmod(&self, mode)?)
    }

    fn open_in(
        parent: BorrowedFd<'_>,
        name: &OsStr,
        intent: Intent,
        depth: usize,
    ) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | NO_LINK;
        let place = fs::openat(parent, name, flags | OFlags::PATH, Mode::empty())?;
        let node = Node::new(fs::fstat(&place)?);
        let needed = if intent == Intent::Write { Mode::RWXU } else { Mode::RUSR | Mode::XUSR };
        let is_unlocked = intent != Intent::AsPermitted
            && !node.mode().contains(needed)
            && !overrides_modes()
            && fs::chmod(reopening(&place), node.mode() | needed).is_ok();
        let handle = fs::openat(&place, ".", flags | OFlags::RDONLY, Mode::empty())?;
        Ok(Self { handle, node, intent, depth, is_unlocked })
    }
}

/// Root usually does, but not in a container without capabilities.
fn overrides_modes() -> bool {
    let own = rustix::thread::capabilities(None);
    own.is_ok_and(|own| own.effective.contains(rustix::thread::CapabilitySet::DAC_OVERRIDE))
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.handle.as_fd()
    }
}

impl Drop for Dir {
    fn drop(&mut self) {
        if self.is_unlocked {
            let _ = fs::fchmod(&self.handle, self.node.mode());
        }
    }
}

fn regular(file: OwnedFd) -> io::Result<(OwnedFd, Node)> {
    match Node::new(fs::fstat(&file)?) {
        node if node.kind == Kind::File => Ok((file, node)),
        _ => Err(io::Error::other("it is no longer a file")),
    }
}

/// The one way to change or open what an `O_PATH` descriptor names.
fn reopening(place: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", place.as_raw_fd())
}
