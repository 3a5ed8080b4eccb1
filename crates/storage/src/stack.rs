//! Reads layers as overlayfs would show them, without mounting them.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use belljar_wire::tree::Folder;

use super::{Dir, Intent, Node};
use crate::attributes;

/// One folder, in every layer that has a say in it.
pub struct Stack {
    /// The topmost first. There is always one.
    dirs: Vec<Dir>,
    /// Whether nothing shows through from beneath these layers.
    pub is_opaque: bool,
}

/// Visits the folders of a stack by path. It is quickest if the paths come in order.
pub struct Cursor {
    top: Stack,
    entered: Vec<(OsString, Stack)>,
}

impl Stack {
    /// `layers` has the topmost first, and is not empty.
    pub fn open(layers: &[PathBuf], intent: Intent) -> io::Result<Self> {
        let dirs = layers.iter().map(|layer| Dir::open(layer, intent));
        Ok(Self { dirs: dirs.collect::<io::Result<_>>()?, is_opaque: false })
    }

    pub fn top(&self) -> &Dir {
        &self.dirs[0]
    }

    /// The topmost first.
    pub fn dirs(&self) -> &[Dir] {
        &self.dirs
    }

    /// Those of whiteouts too.
    pub fn names(&self) -> io::Result<BTreeSet<OsString>> {
        let mut names = BTreeSet::new();
        for dir in &self.dirs {
            names.extend(dir.names()?);
        }
        Ok(names)
    }

    /// The topmost entry of this name, which may be a whiteout, and its folder.
    pub fn find(&self, name: &OsStr) -> io::Result<Option<(&Dir, Node)>> {
        self.versions(name).next().transpose()
    }

    /// As `find`, for an entry that is known to be there.
    pub fn get(&self, name: &OsStr) -> io::Result<(&Dir, Node)> {
        self.find(name)?.ok_or_else(|| rustix::io::Errno::NOENT.into())
    }

    /// Each layer's entry of this name, the topmost first.
    pub fn versions<'a>(
        &'a self,
        name: &OsStr,
    ) -> impl Iterator<Item = io::Result<(&'a Dir, Node)>> {
        let found = |dir: &'a Dir| Ok(dir.find(name)?.map(|node| (dir, node)));
        self.dirs.iter().map(found).filter_map(Result::transpose)
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        let (mut dirs, mut is_covered) = (Vec::new(), false);
        for version in self.versions(name) {
            let (dir, node) = version?;
            is_covered = !node.is_folder();
            if !is_covered {
                let child = dir.child(name)?;
                is_covered = attributes::is_opaque(&child);
                dirs.push(child);
            }
            if is_covered {
                break;
            }
        }
        match dirs.is_empty() {
            true if is_covered => Err(rustix::io::Errno::NOTDIR.into()),
            true => Err(rustix::io::Errno::NOENT.into()),
            false => Ok(Self { dirs, is_opaque: self.is_opaque || is_covered }),
        }
    }
}

impl Folder for Stack {
    fn sorted_names(&self) -> io::Result<Vec<OsString>> {
        self.names().map(Vec::from_iter)
    }

    fn entry(&self, name: &OsStr) -> io::Result<(&Dir, Node)> {
        self.get(name)
    }

    fn enter(&self, name: &OsStr) -> io::Result<Self> {
        self.child(name)
    }
}

impl Cursor {
    pub fn open(layers: &[PathBuf], intent: Intent) -> io::Result<Self> {
        Ok(Self { top: Stack::open(layers, intent)?, entered: Vec::new() })
    }

    pub fn enter(&mut self, folder: &Path) -> io::Result<&Stack> {
        let shared = self.entered.iter().zip(folder).take_while(|((own, _), name)| own == name);
        self.entered.truncate(shared.count());
        for name in folder.iter().skip(self.entered.len()) {
            self.entered.push((name.to_owned(), self.current().child(name)?));
        }
        Ok(self.current())
    }

    /// The folder that holds `path`, and its name there.
    pub fn parent_of<'a>(&mut self, path: &'a Path) -> io::Result<(&Stack, &'a OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(rustix::io::Errno::INVAL)?;
        Ok((self.enter(folder)?, name))
    }

    fn current(&self) -> &Stack {
        self.entered.last().map_or(&self.top, |(_, stack)| stack)
    }
}
