//! The daemons and clusters that this state folder has used, and its label on each.
//!
//! The label is random, since two machines can look alike in every other way, and one must never
//! prune the other's sandboxes.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_base::name;
use belljar_spec::SandboxSpec;
use belljar_storage::{Lock, Store, json, list, make_private, remove_tree};
use belljar_wire::{Error, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Address;
use super::engine::Engine;

const VERSION: u32 = 1;
/// A cluster that is gone must not hold up `prune` for long.
const LONGEST_LISTING: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Installation {
    version: u32,
    id: String,
    /// Only the options that lead to the engine.
    spec: SandboxSpec,
}

impl Installation {
    fn load(path: &Path) -> Result<Option<Self>> {
        json::load(path, VERSION, "remove it")
    }

    /// A copy of the state folder gets another, and so leaves the original's sandboxes alone.
    fn label(&self, path: &Path) -> Result<String> {
        let file = path.metadata().map_err(|cause| Error::io("find", path, cause))?;
        Ok(format!("{}-{:x}", self.id, file.ino()))
    }
}

fn folder(store: &Store) -> PathBuf {
    store.root().join("engines")
}

fn way_to_engine(spec: &SandboxSpec) -> SandboxSpec {
    let SandboxSpec { provider, host, kubeconfig, context, namespace, .. } = spec.clone();
    SandboxSpec { provider, host, kubeconfig, context, namespace, ..SandboxSpec::new() }
}

async fn lock(store: &Store) -> Result<Lock> {
    Lock::exclusive(&store.root().join("engines.lock")).await
}

/// The label for a sandbox's objects. Its engine is noted first, so that `prune` will look there.
#[cfg_attr(not(any(feature = "docker", feature = "kubernetes")), allow(dead_code))]
pub(super) async fn label(store: &Store, spec: &SandboxSpec) -> Result<String> {
    let spec = way_to_engine(spec);
    let digest = Sha256::digest(serde_json::Value::from(spec.options()?).to_string());
    let name: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let path = folder(store).join(name).with_extension("json");
    let _alone = lock(store).await?;
    if let Some(known) = Installation::load(&path)? {
        return known.label(&path);
    }
    let new = Installation { version: VERSION, id: name::random("state")?, spec };
    make_private(&folder(store))?;
    json::save(&path, &new)?;
    new.label(&path)
}

/// Removes what has this installation's label and no sandbox, and returns the ids. An engine that
/// cannot be reached stays for the next time.
pub(super) async fn prune(store: &Store) -> Result<Vec<String>> {
    let paths = list(&folder(store))?;
    let each = paths.iter().map(|path| prune_engine(store, path));
    Ok(futures_util::future::join_all(each).await.into_iter().flatten().flatten().collect())
}

async fn prune_engine(store: &Store, path: &Path) -> Result<Vec<String>> {
    let Some(installation) = Installation::load(path)? else { return Ok(Vec::new()) };
    let engine = |id: &str| Engine::bare(store, &installation.spec, id);
    let (any, label) = (engine(""), installation.label(path)?);
    let listed = tokio::time::timeout(LONGEST_LISTING, Box::pin(any.labelled(&label))).await;
    let Ok(listed) = listed else { return Ok(Vec::new()) };
    // After the listing, since a sandbox's id is stored before anything is made with it.
    let (listed, living) = (listed?, living_ids(store)?);
    let mut removed = Vec::new();
    for id in listed.iter().filter(|id| !living.contains(*id) && name::check("", id).is_ok()) {
        if Box::pin(engine(id).remove()).await.is_ok() {
            removed.push(id.clone());
        }
    }
    let _alone = lock(store).await?;
    if removed.len() == listed.len() && !is_in_use(store, &installation.spec)? {
        remove_tree(path)?;
    }
    Ok(removed)
}

/// An id that cannot be read is an error, since any object might be that sandbox's.
fn living_ids(store: &Store) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    for name in store.names()? {
        ids.extend(Address::load(&store.folder(&name)?.data())?.map(|address| address.id));
    }
    Ok(ids)
}

fn is_in_use(store: &Store, way: &SandboxSpec) -> Result<bool> {
    let may_use = |name: &String| {
        let record = store.folder(name).and_then(|folder| folder.load());
        record.map_or(true, |record| way_to_engine(&record.spec) == *way)
    };
    Ok(store.names()?.iter().any(may_use))
}
