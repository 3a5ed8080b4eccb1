//! A list of all that is in a tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use belljar_storage::{Intent, Stack};
use belljar_wire::blocking::Connection;
use belljar_wire::tree::{self, Entry, LeftOut};
use belljar_wire::{Error, ErrorCode, OsText, Result};
use serde::{Deserialize, Serialize};

use super::allowance::{Allowance, MOST_ENTRIES, can_travel};

/// A folder comes just before what is in it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(OsText, Entry)>", into = "Vec<(OsText, Entry)>")]
pub(super) struct Survey(pub BTreeMap<PathBuf, Entry>);

/// Whether one would pass for a copy of the other.
pub(super) fn looks_like(one: &Entry, other: &Entry) -> bool {
    match (one.clone(), other) {
        (Entry::File { mode, size, modified, .. }, Entry::File { changed, .. }) => {
            Entry::File { mode, size, modified, changed: *changed } == *other
        }
        (one, _) => one == *other,
    }
}

impl Survey {
    /// `layers` has the topmost first.
    pub fn of(layers: &[PathBuf], is_withheld: LeftOut<'_>) -> Result<Self> {
        let (mut entries, shown) = (BTreeMap::new(), &layers[layers.len() - 1]);
        let top = Stack::open(layers, Intent::Read);
        let top = top.map_err(|cause| Error::io("read", shown, cause))?;
        let is_left_out =
            |path: &Path, is_folder| !can_travel(path) || is_withheld(path, is_folder);
        tree::walk(&top, shown, &is_left_out, &mut |found| {
            if entries.len() == MOST_ENTRIES {
                let message = format!("{} has more than {MOST_ENTRIES} entries", shown.display());
                return Err(Error::new(ErrorCode::LimitExceeded, message));
            }
            entries.insert(found.path.to_owned(), found.entry);
            Ok(())
        })?;
        Ok(Self(entries))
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
