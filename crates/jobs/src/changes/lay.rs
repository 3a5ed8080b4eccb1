//! Makes a layer that holds some paths and no others, so that elsewhere what is under it shows.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use belljar_storage::{Cursor, Dir, Intent, Node, attributes, copy_entry, finish_folder};
use belljar_wire::{Error, Result};
use rustix::fs::{self, AtFlags, Mode};

use super::difference::{Difference, Version};
use super::scan::has_vanished;

/// For a folder that neither side has.
const USUAL_FOLDER: u32 = 0o755;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Means {
    /// For a source that never changes, or that the new layer replaces.
    Link,
    Copy,
    /// The source is in use, so what has left it is left out.
    CopyLive,
}

/// Where a layer's files come from.
pub(super) struct Laying<'a> {
    /// For messages.
    pub host: &'a Path,
    /// What it is to lie on. The folders that only lead to a path take after those here.
    pub under: &'a [PathBuf],
    pub source: &'a [PathBuf],
    pub means: Means,
}

struct Builder<'a> {
    new: Cursor,
    under: Cursor,
    source: Cursor,
    means: Means,
    /// The folders that have been made, and whether each takes after the source's.
    folders: BTreeMap<&'a Path, bool>,
}

impl Laying<'_> {
    /// Fills the empty folder `top` with the new side of each difference, and returns their size.
    pub fn lay<'a>(
        &self,
        top: &Path,
        differences: impl Iterator<Item = &'a Difference>,
    ) -> Result<u64> {
        let failed = |path: &Path, cause| Error::io("copy", self.host.join(path), cause);
        let open = |layers: &[PathBuf], intent| {
            Cursor::open(layers, intent).map_err(|cause| failed("".as_ref(), cause))
        };
        let mut builder = Builder {
            new: open(&[top.to_owned()], Intent::Write)?,
            under: open(self.under, Intent::Read)?,
            source: open(self.source, Intent::Read)?,
            means: self.means,
            folders: BTreeMap::new(),
        };
        let (mut covered, mut bytes): (Option<&Difference>, _) = (None, 0);
        for difference in differences {
            if covered.is_some_and(|above| above.holds(difference)) {
                continue;
            }
            match builder.add(difference) {
                Err(cause) if self.means == Means::CopyLive && has_vanished(&cause) => {}
                added => added.map_err(|cause| failed(&difference.path, cause))?,
            }
            covered = (!difference.is_folder()).then_some(difference);
            bytes += difference.new.map_or(0, |new| new.size);
        }
        while let Some((path, is_own)) = builder.folders.pop_last() {
            builder.finish(path, is_own).map_err(|cause| failed(path, cause))?;
        }
        Ok(bytes)
    }
}

impl<'a> Builder<'a> {
    fn add(&mut self, difference: &'a Difference) -> io::Result<()> {
        let path = difference.path.as_path();
        let is_missing =
            |above: &&Path| above.parent().is_some() && !self.folders.contains_key(above);
        let missing: Vec<_> = path.ancestors().skip(1).take_while(is_missing).collect();
        missing.into_iter().rev().try_for_each(|above| self.make_folder(above, false))?;
        if difference.is_folder() {
            return self.make_folder(path, true);
        }
        let (new, name) = self.new.parent_of(path)?;
        let new = new.top();
        match (difference.new, &difference.merged) {
            (None, _) => new.make_whiteout(name),
            (Some(Version { mode, .. }), Some(file)) => {
                fs::renameat(fs::CWD, file, new, name)?;
                Ok(fs::chmodat(new, name, Mode::from_raw_mode(mode), AtFlags::empty())?)
            }
            (Some(_), None) => {
                let (source, node): (&Dir, Node) = self.source.parent_of(path)?.0.get(name)?;
                let link = || fs::linkat(source, name, new, name, AtFlags::empty()).is_ok();
                match self.means == Means::Link && link() {
                    true => Ok(()),
                    false if node.is_folder() => Err(rustix::io::Errno::NOENT.into()),
                    false => copy_entry(source, &node, new, name),
                }
            }
        }
    }

    fn make_folder(&mut self, path: &'a Path, is_own: bool) -> io::Result<()> {
        let (new, name) = self.new.parent_of(path)?;
        self.folders.insert(path, is_own);
        // Only a layer that is mounted needs the mark, and that has a filesystem which takes it.
        let _ = attributes::set_copied_up(new.top().make_child(name)?);
        Ok(())
    }

    fn finish(&mut self, path: &Path, is_own: bool) -> io::Result<()> {
        let (new, name) = self.new.parent_of(path)?;
        let (source, under) = (self.source.enter(path).ok(), self.under.enter(path).ok());
        if let Some(source) = source {
            attributes::copy_owner(&source.top().node, new.top(), name)?;
        }
        let folder = new.top().child(name)?;
        match if is_own { source.or(under) } else { under.or(source) } {
            Some(original) => finish_folder(original.top(), folder),
            None => folder.close_as(Mode::from_raw_mode(USUAL_FOLDER)),
        }
    }
}
