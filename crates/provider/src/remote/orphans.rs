//! Removes a sandbox's far end, at once or when it can next be reached.

use std::path::PathBuf;

use belljar_spec::SandboxSpec;
use belljar_storage::{Folder, Record, Store, json, list, make_private, remove_tree};
use belljar_wire::Result;
use serde::{Deserialize, Serialize};

use super::engine::Engine;
use super::{ADDRESS_VERSION, Address, installation};

/// All that is kept of a removed sandbox whose far end may still exist.
#[derive(Serialize, Deserialize)]
struct Orphan {
    version: u32,
    id: String,
    record: Record,
}

fn folder(store: &Store) -> PathBuf {
    store.root().join("orphans")
}

/// Removes what a sandbox has elsewhere. After an error, `prune` can do it.
pub async fn remove(
    store: &Store,
    sandbox: &Folder,
    binary: impl FnOnce(&SandboxSpec) -> Result<PathBuf>,
) -> Result<()> {
    let (Ok(mut record), Ok(Some(address))) = (sandbox.load(), Address::load(&sandbox.data()))
    else {
        return Ok(());
    };
    let engine = Engine::new(store, &record, &address.id, &binary(&record.spec)?);
    let Err(error) = Box::pin(engine.remove()).await else { return Ok(()) };
    // A far end that never answered has none of its files, but an engine may have a container.
    if address.workspace.is_none() && !engine.is_container() {
        return Ok(());
    }
    record.spec.env.clear();
    make_private(&folder(store))?;
    let path = folder(store).join(&address.id).with_extension("json");
    json::save(&path, &Orphan { version: ADDRESS_VERSION, id: address.id, record })?;
    let error = error.context("the sandbox is removed here, but not where it ran");
    Err(error.with_hint("`belljar prune` finishes that once it can be reached"))
}

/// Returns the ids of those that are gone now. The others stay for the next time.
pub async fn prune(
    store: &Store,
    binary: impl Fn(&SandboxSpec) -> Result<PathBuf>,
) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for path in list(&folder(store))? {
        let Ok(Some(Orphan { id, record, .. })) = json::load(&path, ADDRESS_VERSION, "") else {
            continue;
        };
        let engine = Engine::new(store, &record, &id, &binary(&record.spec)?);
        if Box::pin(engine.remove()).await.is_ok() {
            remove_tree(&path)?;
            removed.push(id);
        }
    }
    removed.extend(installation::prune(store).await?);
    Ok(removed)
}
