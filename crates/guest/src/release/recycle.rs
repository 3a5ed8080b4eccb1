//! Takes the untouched files out of a checkout that is no longer used, a whole folder at a time
//! where it can.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;
use std::{fs, io};

use belljar_wire::release::{Content, Manifest, modified_ns};
use belljar_wire::tree::{Dir, Folder, Intent, Kind};

use super::disk;

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    /// Missing or changed.
    Lost,
    /// As it was checked out. A folder may lack entries, but has no others.
    Untouched,
    /// A folder that holds something that must stay.
    Mixed,
}

struct Survey<'a> {
    donor: &'a Path,
    manifest: &'a Manifest,
    places: HashMap<&'a OsStr, usize>,
    conditions: Vec<Condition>,
    keeps_outputs: bool,
}

/// Makes `folder` of what `donor` still has of `manifest`, and says which items those are.
pub fn take(
    donor: &Path,
    manifest: &Manifest,
    folder: &Path,
    keeps_outputs: bool,
) -> io::Result<Vec<bool>> {
    let conditions = vec![Condition::Lost; manifest.items.len()];
    let mut survey =
        Survey { donor, manifest, places: manifest.index(), conditions, keeps_outputs };
    if survey.folder(&open(donor)?, Path::new(""))? == Condition::Mixed {
        survey.move_untouched(folder)?;
    } else {
        fs::rename(donor, folder)?;
        if keeps_outputs {
            fs::create_dir(donor)?;
        }
    }
    Ok(survey.conditions.iter().map(|condition| *condition != Condition::Lost).collect())
}

impl Survey<'_> {
    fn folder(&mut self, folder: &Dir, path: &Path) -> io::Result<Condition> {
        let mut whole = Condition::Untouched;
        for name in folder.names()? {
            let path = path.join(&name);
            match self.entry(folder, &name, &path)? {
                Condition::Untouched => {}
                Condition::Lost if !self.keeps_outputs => {
                    disk::remove(&self.donor.join(path)).map_err(io::Error::other)?;
                }
                _ => whole = Condition::Mixed,
            }
        }
        Ok(whole)
    }

    fn entry(&mut self, parent: &Dir, name: &OsStr, path: &Path) -> io::Result<Condition> {
        let Some(&place) = self.places.get(path.as_os_str()) else { return Ok(Condition::Lost) };
        let (_, node) = parent.entry(name)?;
        let (stat, permissions) = (node.stat, node.stat.st_mode & 0o7777);
        let untouched_if = |is_so| if is_so { Condition::Untouched } else { Condition::Lost };
        let content = &self.manifest.items[place].content;
        self.conditions[place] = match (content, node.kind) {
            (Content::Folder, Kind::Folder) if permissions & 0o700 == 0o700 => {
                self.folder(&parent.child(name)?, path)?
            }
            (Content::File { size, mode, modified_ns: time, .. }, Kind::File) => {
                let found = (node.size(), permissions, modified_ns(&stat), stat.st_nlink);
                untouched_if(found == (*size, *mode, *time, 1))
            }
            (Content::Link { target }, Kind::Link) => {
                untouched_if(parent.link_target(name)? == *target)
            }
            _ => Condition::Lost,
        };
        Ok(self.conditions[place])
    }

    fn move_untouched(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)?;
        let (from, to) = (open(self.donor)?, open(folder)?);
        for (item, condition) in self.manifest.items.iter().zip(&self.conditions) {
            let parent = Path::new(&item.path).parent();
            let parent = parent.and_then(|parent| self.places.get(parent.as_os_str()));
            let has_moved = parent.is_some_and(|at| self.conditions[*at] == Condition::Untouched);
            match condition {
                Condition::Mixed => fs::create_dir(folder.join(&item.path))?,
                Condition::Untouched if !has_moved => {
                    rustix::fs::renameat(&from, &item.path, &to, &item.path)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn open(folder: &Path) -> io::Result<Dir> {
    Dir::open(folder, Intent::AsPermitted)
}
