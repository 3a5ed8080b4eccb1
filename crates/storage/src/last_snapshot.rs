//! The record of each host folder's last snapshot. It only saves work, so it can go at any time.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use belljar_wire::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Layer, Lock, Snapshot, Store, json, list, make_private, remove_tree};

const VERSION: u32 = 1;

/// While it is held, nobody else takes a snapshot of its folder.
pub(crate) struct LastSnapshot {
    pub snapshot: Option<Snapshot>,
    record: PathBuf,
    _alone: Lock,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    snapshot: Snapshot,
}

impl LastSnapshot {
    pub async fn of(store: &Store, host: &Path) -> Result<Self> {
        let digest = Sha256::digest(host.as_os_str().as_encoded_bytes());
        let name: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let record = folder(store).join(name + ".json");
        make_private(&folder(store))?;
        let _alone = Lock::exclusive(&record.with_extension("lock")).await?;
        let _ = File::open(&record).and_then(|file| file.set_modified(SystemTime::now()));
        Ok(Self { snapshot: load(&record), record, _alone })
    }

    pub fn replace(self, snapshot: Snapshot) -> Result<()> {
        json::save_unflushed(&self.record, &Record { version: VERSION, snapshot })
    }
}

/// Forgets those that have not been used for so long, and says whether there were any.
pub fn forget_unused_snapshots(store: &Store, for_how_long: Duration) -> Result<bool> {
    let is_unused = |lock: &PathBuf| {
        // A snapshot that was cut short or refused has left only its lock.
        let used = lock.with_extension("json").metadata().or_else(|_| lock.metadata());
        let used = used.and_then(|it| it.modified());
        used.is_ok_and(|used| used.elapsed().unwrap_or_default() >= for_how_long)
    };
    let mut has_forgotten = false;
    for lock in files(store, "lock")?.filter(is_unused) {
        let record = lock.with_extension("json");
        if let Some(_alone) = Lock::try_exclusive(&lock)? {
            remove_tree(&record).and_then(|()| remove_tree(&lock))?;
            has_forgotten = true;
        }
    }
    Ok(has_forgotten)
}

pub(crate) fn layers(store: &Store) -> Result<impl Iterator<Item = Layer>> {
    Ok(files(store, "json")?.filter_map(|record| load(&record)).flat_map(|it| it.layers))
}

fn folder(store: &Store) -> PathBuf {
    store.root().join("snapshots")
}

fn files(store: &Store, ending: &'static str) -> Result<impl Iterator<Item = PathBuf> + use<>> {
    let all = list(&folder(store))?.into_iter();
    Ok(all.filter(move |it| it.extension().is_some_and(|it| it == ending)))
}

fn load(record: &Path) -> Option<Snapshot> {
    json::load::<Record>(record, VERSION, "").ok().flatten().map(|last| last.snapshot)
}
