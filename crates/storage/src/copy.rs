//! Copies layers into one that shows the same.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use belljar_wire::tree::contents::seek_stretch;
use belljar_wire::{Error, Result};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::{Dir, Kind, Node};
use crate::attributes;
use crate::stack::Stack;

/// What an entry is taken to cost beside its contents.
pub(super) const ENTRY_BYTES: u64 = 512;

struct Flattener<'a> {
    top: &'a Dir,
    /// What is being copied.
    path: PathBuf,
    /// Where the first name of each file with several was put.
    linked: HashMap<(u64, u64), PathBuf>,
    bytes: u64,
}

/// Fills the empty folder `top` with what `layers` show, and returns about how large that is.
/// `place` is where the sandbox sees them.
pub(super) fn flatten(layers: &Stack, top: Dir, place: &Path) -> Result<u64> {
    let mut flattener =
        Flattener { top: &top, path: PathBuf::new(), linked: HashMap::new(), bytes: 0 };
    let filled = flattener.fill(layers, &top);
    let Flattener { path, bytes, .. } = flattener;
    let finished = filled.and_then(|()| finish_folder(layers.top(), top));
    finished.map(|()| bytes).map_err(|cause| Error::io("copy", place.join(path), cause))
}

impl Flattener<'_> {
    fn fill(&mut self, from: &Stack, to: &Dir) -> io::Result<()> {
        for name in from.names()? {
            self.path.push(&name);
            self.bytes += ENTRY_BYTES;
            let (holder, node) = from.get(&name)?;
            match node.kind {
                Kind::Whiteout if from.is_opaque => {}
                Kind::Folder => {
                    let (inner, copy) = (from.child(&name)?, to.make_child(&name)?);
                    self.fill(&inner, &copy)?;
                    if !inner.is_opaque {
                        attributes::set_copied_up(&copy)?;
                    } else if !from.is_opaque {
                        attributes::set_opaque(&copy)?;
                    }
                    attributes::copy_owner(&node, to, &name)?;
                    finish_folder(inner.top(), copy)?;
                }
                Kind::File if self.link_to_twin(&node, to, &name) => {}
                _ => {
                    copy_entry(holder, &node, to, &name)?;
                    self.bytes += node.size().min(node.stat.st_blocks as u64 * 512);
                }
            }
            self.path.pop();
        }
        Ok(())
    }

    fn link_to_twin(&mut self, node: &Node, to: &Dir, name: &OsStr) -> bool {
        if node.stat.st_nlink == 1 {
            return false;
        }
        let identity = (node.stat.st_dev, node.stat.st_ino);
        let first = self.linked.entry(identity).or_insert_with(|| self.path.clone());
        *first != self.path && fs::linkat(self.top, &*first, to, name, AtFlags::empty()).is_ok()
    }
}

/// Makes a full folder like `original`.
pub fn finish_folder(original: &Dir, copy: Dir) -> io::Result<()> {
    attributes::copy_extended(original, &copy)?;
    fs::futimens(&copy, &attributes::times(&original.node))?;
    copy.close_as(original.node.mode())
}

/// Copies anything but a folder into a layer that no workload can reach yet.
pub fn copy_entry(from: &Dir, node: &Node, to: &Dir, name: &OsStr) -> io::Result<()> {
    match node.kind {
        Kind::Whiteout => return to.make_whiteout(name),
        Kind::Link => fs::symlinkat(from.link_target(name)?, to, name)?,
        Kind::File => from.with_file(name, |original| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let copy = File::from(fs::openat(to, name, flags, Mode::RUSR | Mode::WUSR)?);
            copy_contents(&original, &copy)?;
            if attributes::is_copied_up(&original) {
                attributes::set_copied_up(&copy)?;
            }
            attributes::copy_extended(&original, &copy)
        })?,
        _ => fs::mknodat(to, name, FileType::from_raw_mode(node.stat.st_mode), Mode::empty(), 0)?,
    }
    attributes::copy_owner(node, to, name)?;
    if node.kind != Kind::Link {
        fs::chmodat(to, name, node.mode(), AtFlags::empty())?;
    }
    Ok(fs::utimensat(to, name, &attributes::times(node), AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Shares the blocks where the filesystem can. Holes stay holes.
pub fn copy_contents(from: &File, mut to: &File) -> io::Result<()> {
    if fs::ioctl_ficlone(to, from).is_ok() {
        return Ok(());
    }
    let (length, mut copied) = (from.metadata()?.len(), 0);
    while copied < length {
        let start;
        (start, copied) = seek_stretch(from, copied, length)?;
        if start == length {
            return to.set_len(length);
        }
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(copied - start), &mut to)?;
    }
    Ok(())
}
