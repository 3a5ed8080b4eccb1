//! Makes each kind of lid in the workshop, and mounts it.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::root::Root;
use super::{Cover, Lid, READ_ONLY, attach_at, clone_tree, is_folder};
use crate::sys::{Depth, restrict_mount};

const FILE_MODE: Mode = Mode::from_raw_mode(0o644);
const FOLDER_MODE: Mode = Mode::from_raw_mode(0o755);

pub(super) struct Maker<'a> {
    pub root: &'a Root,
    pub folder: BorrowedFd<'a>,
}

impl Maker<'_> {
    pub fn put_on(&self, cover: &Cover, place: OwnedFd) -> io::Result<()> {
        let is_folder = is_folder(&place)?;
        let tree = match &cover.lid {
            Lid::Copy(copy) if is_folder && let Some(copy) = open_copy(self.root, copy) => {
                return attach_at(clone_tree(copy, "")?, place, "");
            }
            Lid::Draft { text, .. } if !is_folder => return self.draft(&cover.target, place, text),
            Lid::Seal | Lid::Copy(_) | Lid::Draft { .. } => clone_tree(&place, "")?,
            Lid::Blank(files) if is_folder => self.blank_folder(files)?,
            Lid::Blank(_) => self.file("blank", b"")?,
            Lid::Text(text) if !is_folder => self.file("text", text.as_bytes())?,
            _ => clone_tree(self.folder, if is_folder { "folder" } else { "file" })?,
        };
        // What is mounted beneath it was asked for by name, and keeps its access.
        lay(tree, place)
    }

    /// Programs inside tell a blank by its name in the table of mounts.
    fn new_name(&self, kind: &str) -> io::Result<String> {
        // On tmpfs a folder's size grows with each entry, and nothing is ever removed from this one.
        Ok(format!("{kind}-{}", fs::fstat(self.folder)?.st_size))
    }

    fn file(&self, kind: &str, text: &[u8]) -> io::Result<OwnedFd> {
        let name = self.new_name(kind)?;
        write_new(self.folder, &name, text)?;
        clone_tree(self.folder, name)
    }

    fn blank_folder(&self, files: &[PathBuf]) -> io::Result<OwnedFd> {
        let name = self.new_name("blank")?;
        fs::mkdirat(self.folder, &name, FOLDER_MODE)?;
        let is_plain =
            |file: &&PathBuf| file.components().all(|it| matches!(it, Component::Normal(_)));
        for file in files.iter().filter(is_plain) {
            // Names that clash or are too long are left out.
            let mut path = PathBuf::from(&name);
            for step in file.parent().into_iter().flatten() {
                path.push(step);
                let _ = fs::mkdirat(self.folder, &path, FOLDER_MODE);
            }
            let path = Path::new(&name).join(file);
            let _ = fs::mknodat(self.folder, path, FileType::RegularFile, FILE_MODE, 0);
        }
        clone_tree(self.folder, name)
    }

    fn draft(&self, target: &Path, place: OwnedFd, text: &str) -> io::Result<()> {
        let name = target.file_name().ok_or(Errno::INVAL)?;
        // First, so that the host's file is out of reach whatever becomes of the rest.
        if !self.root.is_own(&place)? {
            let link = self.new_name("link")?;
            fs::symlinkat(Path::new(Lid::DRAFTS).join(name), self.folder, &link)?;
            lay(clone_tree(self.folder, link)?, place)?;
        }
        let Some(mut drafts) = self.root.existing(&target.with_file_name(Lid::DRAFTS))? else {
            return Ok(());
        };
        if !self.root.is_own(&drafts)? {
            let own = self.new_name("drafts")?;
            fs::mkdirat(self.folder, &own, FOLDER_MODE)?;
            let tree = clone_tree(self.folder, own)?;
            attach_at(&tree, drafts, "")?;
            drafts = tree;
        }
        let _ = fs::unlinkat(&drafts, "next", AtFlags::empty());
        write_new(&drafts, "next", text.as_bytes())?;
        Ok(fs::renameat(&drafts, "next", &drafts, name)?)
    }
}

/// No link may lead to it, since one could lead back to the folder that it stands in for.
pub(super) fn open_copy(root: &Root, path: &Path) -> Option<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
    fs::openat2(root, path, flags, Mode::empty(), resolve).ok()
}

fn lay(tree: OwnedFd, place: OwnedFd) -> io::Result<()> {
    restrict_mount(&tree, Depth::Top, READ_ONLY)?;
    attach_at(tree, place, "")
}

fn write_new(folder: impl AsFd, name: &str, text: &[u8]) -> io::Result<()> {
    let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
    std::fs::File::from(fs::openat(folder, name, flags, FILE_MODE)?).write_all(text)
}
