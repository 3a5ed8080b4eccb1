//! A list of all that is in a tree.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_wire::blocking::Connection;
use belljar_wire::{Error, OsText, Result};
use serde::{Deserialize, Serialize};

use super::allowance::{Allowance, MOST_ENTRIES, can_travel};
use crate::volume::{Intent, Kind, Stack};

/// Says, of a path and whether it is a folder's, that it is to be left out.
pub(super) type Withheld<'a> = &'a dyn Fn(&Path, bool) -> bool;
/// Seconds and nanoseconds since 1970.
type Time = (i64, i64);

/// Pipes, sockets and devices are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Folder { mode: u32 },
    File { mode: u32, size: u64, modified: Time, changed: Time },
    Link { target: OsText },
}

/// A folder comes just before what is in it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(OsText, Entry)>", into = "Vec<(OsText, Entry)>")]
pub(super) struct Survey(pub BTreeMap<PathBuf, Entry>);

impl Entry {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether it would pass for a copy of the other.
    pub fn looks_like(&self, other: &Self) -> bool {
        match (self.clone(), other) {
            (Self::File { mode, size, modified, .. }, Self::File { changed, .. }) => {
                Self::File { mode, size, modified, changed: *changed } == *other
            }
            (own, _) => own == *other,
        }
    }
}

impl Survey {
    /// `layers` has the topmost first.
    pub fn of(layers: &[PathBuf], is_withheld: Withheld<'_>) -> Result<Self> {
        let (mut survey, mut path) = (Self::default(), PathBuf::new());
        let walked = Stack::open(layers, Intent::Read)
            .and_then(|top| survey.walk(&top, &mut path, is_withheld));
        walked.map_err(|cause| Error::io("read", layers[layers.len() - 1].join(path), cause))?;
        Ok(survey)
    }

    pub fn send(&self, peer: &mut Connection) -> Result<()> {
        self.0.iter().try_for_each(|(path, entry)| peer.queue(&(OsText::from(path), entry)))?;
        peer.queue_end();
        peer.flush()
    }

    pub fn receive(peer: &mut Connection) -> Result<Self> {
        let (mut survey, mut allowance) = (Self::default(), Allowance::with_data(0));
        while let Some((path, entry)) = peer.frame()?.item::<(OsText, Entry)>()? {
            allowance.take_entry(path.path(), Some(&entry))?;
            survey.0.insert(path.0.into(), entry);
        }
        Ok(survey)
    }

    /// Makes the files that changed last differ from whatever they are found to be next.
    pub fn doubt_changes_after(&mut self, moment: SystemTime) {
        let moment = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
        let moment = (moment.as_secs() as i64, i64::from(moment.subsec_nanos()));
        for entry in self.0.values_mut() {
            if let Entry::File { changed, .. } = entry
                && *changed >= moment
            {
                *changed = (0, 0);
            }
        }
    }

    /// Keeps a file that was changed, and given its old size and time again, from passing for a copy.
    pub fn disguise_changes_since(&mut self, before: &Self) {
        for (_, entry) in
            self.0.iter_mut().filter(|(path, entry)| before.0.get(*path) != Some(entry))
        {
            if let Entry::File { size, .. } = entry {
                *size = u64::MAX;
            }
        }
    }

    fn walk(
        &mut self,
        folder: &Stack,
        path: &mut PathBuf,
        is_withheld: Withheld<'_>,
    ) -> io::Result<()> {
        for name in folder.names()? {
            path.push(&name);
            match self.visit(folder, &name, path, is_withheld) {
                // The sandbox is running, and has just removed it.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                visited => visited?,
            }
            path.pop();
        }
        Ok(())
    }

    fn visit(
        &mut self,
        folder: &Stack,
        name: &std::ffi::OsStr,
        path: &mut PathBuf,
        is_withheld: Withheld<'_>,
    ) -> io::Result<()> {
        let (holder, node) = folder.get(name)?;
        let (stat, mode) = (node.stat, node.stat.st_mode & 0o777);
        let entry = match node.kind {
            _ if !can_travel(path) || is_withheld(path, node.is_folder()) => return Ok(()),
            Kind::Folder => Entry::Folder { mode: stat.st_mode & 0o1777 },
            Kind::Link => Entry::Link { target: OsText(holder.link_target(name)?) },
            Kind::File => Entry::File {
                mode,
                size: node.size(),
                modified: (stat.st_mtime as _, stat.st_mtime_nsec as _),
                changed: (stat.st_ctime as _, stat.st_ctime_nsec as _),
            },
            _ => return Ok(()),
        };
        if self.0.len() == MOST_ENTRIES {
            let problem = format!("the tree has more than {MOST_ENTRIES} entries");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
        }
        self.0.insert(path.clone(), entry);
        if node.is_folder() { self.walk(&folder.child(name)?, path, is_withheld) } else { Ok(()) }
    }
}

impl From<Vec<(OsText, Entry)>> for Survey {
    fn from(entries: Vec<(OsText, Entry)>) -> Self {
        Self(entries.into_iter().map(|(path, entry)| (path.0.into(), entry)).collect())
    }
}

impl From<Survey> for Vec<(OsText, Entry)> {
    fn from(survey: Survey) -> Self {
        survey.0.into_iter().map(|(path, entry)| (OsText(path.into()), entry)).collect()
    }
}
