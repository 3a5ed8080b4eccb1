//! The far end's half of a push and of a pull.

use std::collections::BTreeSet;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use belljar_storage::{json, remove_tree};
use belljar_wire::blocking::Connection;
use belljar_wire::{Error, OsText, Result};
use serde::{Deserialize, Serialize};

use super::allowance::Allowance;
use super::edit::{self, Target};
use super::survey::Survey;

const VERSION: u32 = 1;
/// File times move in ticks, and a file that changes twice in one looks the same.
const TICK: Duration = Duration::from_millis(20);

/// A tree at the far end.
pub(in crate::remote) struct Kept {
    pub files: PathBuf,
    pub mode: u32,
    pub manifest: PathBuf,
}

/// The tree as it was when the host last had all of it.
#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    stamp: String,
    survey: Survey,
    /// What the workload has changed under this stamp. Another stamp's file may look the same.
    #[serde(default)]
    pulled: BTreeSet<OsText>,
}

impl Kept {
    fn survey(&self) -> Result<Survey> {
        Survey::of(std::slice::from_ref(&self.files), &|_, _| false)
    }

    fn load(&self) -> Result<Option<Manifest>> {
        json::load(
            &self.manifest,
            VERSION,
            "remove it where the sandbox runs, which gives up the changes that were not fetched",
        )
    }

    fn save(&self, stamp: &str, survey: Survey, pulled: BTreeSet<OsText>) -> Result<()> {
        let manifest = Manifest { version: VERSION, stamp: stamp.to_owned(), survey, pulled };
        let write = || json::stage(&self.manifest, &serde_json::to_vec(&manifest)?)?.commit();
        write().map_err(|cause| Error::io("write", &self.manifest, cause))
    }
}

pub(in crate::remote) fn pull(host: &mut Connection, kept: &Kept, stamp: &str) -> Result<()> {
    let Some(mut before) = kept.load()?.filter(|manifest| manifest.stamp == stamp) else {
        host.queue_end();
        host.flush()?;
        return host.receive().and_then(|()| host.send(&()));
    };
    let (began, mut now) = (SystemTime::now(), kept.survey()?);
    edit::send(host, std::slice::from_ref(&kept.files), &before.survey, &now, |old, new| {
        old == new
    })?;
    host.receive::<()>()?;
    let changed = now.0.iter().filter(|(path, entry)| before.survey.0.get(*path) != Some(entry));
    before.pulled.extend(changed.map(|(path, _)| OsText::from(path)));
    now.doubt_changes_after(began - TICK);
    kept.save(stamp, now, before.pulled)?;
    host.send(&())
}

pub(in crate::remote) fn push(
    host: &mut Connection,
    kept: &Kept,
    stamp: &str,
    renew: bool,
) -> Result<()> {
    let before = kept.load()?;
    let is_wanted = renew || before.as_ref().is_none_or(|manifest| manifest.stamp != stamp);
    host.send(&is_wanted)?;
    if !is_wanted {
        return Ok(());
    }
    let made = std::fs::DirBuilder::new().recursive(true).mode(kept.mode).create(&kept.files);
    made.map_err(|cause| Error::io("make the folder", &kept.files, cause))?;
    let mut now = kept.survey()?;
    let mut pulled = BTreeSet::new();
    if let Some(mut before) = before {
        if before.stamp == stamp {
            pulled = before.pulled;
        } else {
            before.survey.0.retain(|path, _| !before.pulled.contains(&OsText::from(path)));
        }
        now.disguise_changes_since(&before.survey);
    }
    // Without it, a push that is cut short is never taken for the workload's changes.
    remove_tree(&kept.manifest)?;
    now.send(host)?;
    let allowance = Allowance::with_data(u64::MAX);
    if edit::receive(host, &kept.files, Target::Plain, &|_, _| false, allowance)? > 0 {
        std::thread::sleep(TICK);
    }
    kept.save(stamp, kept.survey()?, pulled)?;
    host.send(&())
}
