//! Makes a writable folder that holds some differences and no others, so that everywhere else the
//! host shows through again.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use belljar_storage::{Cursor, Intent, attributes, copy_entry, finish_folder};
use belljar_wire::{Error, Result};
use rustix::fs::{self, AtFlags};

use super::difference::{Comparison, Difference};

struct Builder<'a> {
    new: Cursor,
    held: Cursor,
    host: Cursor,
    /// Files in a shared layer must not become writable under another name.
    may_link: bool,
    /// The folders that have been made, and whether each takes after the sandbox's or the host's.
    folders: BTreeMap<&'a Path, bool>,
}

/// `writable` is empty.
pub(super) fn rebuild<'a>(
    comparison: &Comparison,
    kept: impl Iterator<Item = &'a Difference>,
    writable: PathBuf,
) -> Result<()> {
    let failed =
        |path: &Path, cause| Error::io("keep the changes to", comparison.host.join(path), cause);
    let open = |layers: &[PathBuf], intent| {
        Cursor::open(layers, intent).map_err(|cause| failed("".as_ref(), cause))
    };
    let mut builder = Builder {
        new: open(&[writable], Intent::Write)?,
        held: open(&comparison.held, Intent::Read)?,
        host: open(std::slice::from_ref(&comparison.host), Intent::Read)?,
        may_link: comparison.held.len() == 1,
        folders: BTreeMap::new(),
    };
    let mut covered: Option<&Difference> = None;
    for difference in kept {
        if covered.is_none_or(|above| !above.holds(difference)) {
            builder.add(difference).map_err(|cause| failed(&difference.path, cause))?;
            covered = difference.removes_folder().then_some(difference);
        }
    }
    while let Some((path, is_held)) = builder.folders.pop_last() {
        builder.finish(path, is_held).map_err(|cause| failed(path, cause))?;
    }
    Ok(())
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
        if difference.new.is_none() {
            return new.top().make_whiteout(name);
        }
        let (held, node) = self.held.parent_of(path)?.0.get(name)?;
        match self.may_link && fs::linkat(held, name, new.top(), name, AtFlags::empty()).is_ok() {
            true => Ok(()),
            false => copy_entry(held, &node, new.top(), name),
        }
    }

    fn make_folder(&mut self, path: &'a Path, is_held: bool) -> io::Result<()> {
        let (new, name) = self.new.parent_of(path)?;
        self.folders.insert(path, is_held);
        attributes::set_copied_up(new.top().make_child(name)?)
    }

    fn finish(&mut self, path: &Path, is_held: bool) -> io::Result<()> {
        let (new, name) = self.new.parent_of(path)?;
        if let Ok(held) = self.held.enter(path) {
            attributes::copy_owner(&held.top().node, new.top(), name)?;
        }
        let original = if is_held { &mut self.held } else { &mut self.host }.enter(path)?;
        finish_folder(original.top(), new.top().child(name)?)
    }
}
