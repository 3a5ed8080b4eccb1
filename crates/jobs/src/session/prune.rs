//! Removes the mirrors, and the notes on bases, that no session uses, and damaged mirrors.

use std::collections::HashSet;
use std::path::Path;

use belljar_storage::{Lock, Store, list};
use belljar_wire::{Error, Result};

use super::SessionLock;
use super::record::SessionRecord;
use super::remote::Mirrors;

pub(crate) async fn prune(store: &Store) -> Result<()> {
    SessionLock::sweep(store)?;
    let mirrors = Mirrors::of(store);
    let paths = list(mirrors.path())?;
    let ids: HashSet<_> = paths.iter().filter_map(|path| stem(path)).collect();
    let mut idle = Vec::new();
    for id in ids {
        idle.extend(Lock::try_exclusive(&mirrors.lock_path(id))?.map(|lock| (id, lock)));
    }
    // Only now, because a start holds its mirror's lock until its record is written.
    let used = if idle.is_empty() { None } else { in_use(store) };
    let Some(used) = used else { return Ok(()) };
    let remove =
        |path: &Path| std::fs::remove_file(path).map_err(|it| Error::io("remove", path, it));
    for (id, _lock) in idle {
        let folder = mirrors.folder(id);
        if used.contains(id) {
            mirrors.discard_if_damaged(store, id).await?;
            let notes = list(&folder.join("bases"))?;
            let is_unused =
                |path: &&_| stem(Path::new(path)).is_some_and(|key| !used.contains(key));
            notes.iter().filter(is_unused).try_for_each(|path| remove(path))?;
            continue;
        }
        if folder.exists() {
            store.discard(&folder).await?;
        }
        remove(&mirrors.lock_path(id))?;
    }
    Ok(())
}

/// The ids of mirrors and the keys of bases. Nothing, if a session's record cannot be read.
fn in_use(store: &Store) -> Option<HashSet<String>> {
    let mut used = HashSet::new();
    for name in store.names().ok()? {
        if let Some(record) = SessionRecord::find(&store.folder(&name).ok()?).ok()? {
            used.insert(record.origin().ok()?.mirror_id());
            used.extend(record.submodules.mirrors.into_iter().chain(record.warm_base));
        }
    }
    Some(used)
}

fn stem(path: &Path) -> Option<&str> {
    path.file_stem()?.to_str()
}
