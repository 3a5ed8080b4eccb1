//! Lists a tree, depth first and by name.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use super::{Dir, Entry, Kind, Node};
use crate::{Error, OsText, Result};

/// Says, of a path and whether it is a folder's, that it is to be left out.
pub type LeftOut<'a> = &'a dyn Fn(&Path, bool) -> bool;

/// A [`Dir`], or several that show as one.
pub trait Folder: Sized {
    fn sorted_names(&self) -> io::Result<Vec<OsString>>;
    /// An entry, and the folder that really holds it.
    fn entry(&self, name: &OsStr) -> io::Result<(&Dir, Node)>;
    fn enter(&self, name: &OsStr) -> io::Result<Self>;
}

pub struct Found<'a> {
    /// From the top.
    pub path: &'a Path,
    pub entry: Entry,
    pub node: Node,
    pub holder: &'a Dir,
    pub name: &'a OsStr,
}

pub(super) struct Walk<'a> {
    /// What errors call the top.
    pub shown: &'a Path,
    pub is_left_out: LeftOut<'a>,
    pub visit: &'a mut dyn FnMut(Found<'_>) -> Result<()>,
}

/// Visits all that is beneath `top`, which errors call `shown`.
pub fn walk(
    top: &impl Folder,
    shown: &Path,
    is_left_out: LeftOut<'_>,
    visit: &mut dyn FnMut(Found<'_>) -> Result<()>,
) -> Result<()> {
    let names = top.sorted_names().map_err(|cause| Error::io("read", shown, cause))?;
    let mut walk = Walk { shown, is_left_out, visit };
    names.iter().try_for_each(|name| walk.entry(top, name, name.as_ref()))
}

impl Walk<'_> {
    /// With an empty `path`, the entry is the top itself.
    pub fn entry(&mut self, parent: &impl Folder, name: &OsStr, path: &Path) -> Result<()> {
        let is_top = path.as_os_str().is_empty();
        let look = || {
            let (holder, node) = parent.entry(name)?;
            let (stat, mut inner) = (node.stat, None);
            let entry = match node.kind {
                _ if !is_top && (self.is_left_out)(path, node.is_folder()) => return Ok(None),
                Kind::Folder => {
                    let folder = parent.enter(name)?;
                    inner = Some((folder.sorted_names()?, folder));
                    Entry::Folder { mode: stat.st_mode & 0o1777 }
                }
                Kind::Link => Entry::Link { target: OsText(holder.link_target(name)?) },
                Kind::File => Entry::File {
                    mode: stat.st_mode & 0o777,
                    size: node.size(),
                    modified: (stat.st_mtime as _, stat.st_mtime_nsec as _),
                    changed: (stat.st_ctime as _, stat.st_ctime_nsec as _),
                },
                _ => return Ok(None),
            };
            io::Result::Ok(Some((Found { path, entry, node, holder, name }, inner)))
        };
        let looked = match look() {
            // It has gone since its folder was listed.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !is_top => None,
            looked => looked.map_err(|cause| super::failed("read", self.shown, path, cause))?,
        };
        let Some((found, inner)) = looked else { return Ok(()) };
        (self.visit)(found)?;
        let Some((names, folder)) = inner else { return Ok(()) };
        names.iter().try_for_each(|name| self.entry(&folder, name, &path.join(name)))
    }
}

impl Folder for Dir {
    fn sorted_names(&self) -> io::Result<Vec<OsString>> {
        let mut names = self.names()?;
        names.sort_unstable();
        Ok(names)
    }

    fn entry(&self, name: &OsStr) -> io::Result<(&Dir, Node)> {
        Ok((self, self.find(name)?.ok_or(rustix::io::Errno::NOENT)?))
    }

    fn enter(&self, name: &OsStr) -> io::Result<Self> {
        self.child(name)
    }
}
