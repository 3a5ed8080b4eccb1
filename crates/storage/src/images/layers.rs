//! Layers that are known by what they hold, so that each is stored once.

use std::collections::HashSet;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belljar_base::name;
use belljar_wire::{Error, Flush, Result};
use serde::{Deserialize, Serialize};

use super::{Digest, VERSION, folder, share};
use crate::volume::layers::folder as layers_folder;
use crate::{Dir, Intent, Layer, Lock, Stack, Store, attributes, copy, json};
use crate::{list, make_private, remove_tree};

/// The names of a mount's layers must fit in one option of 255 bytes.
const MOST_STACKED: usize = 32;
/// Leaves room for more, so that each layer added does not mean another merge.
const AFTER_MERGING: usize = 24;
const SIZE_RECORD: &str = "layer.json";
const CLAIMS: &str = "claims";

#[derive(Serialize, Deserialize)]
struct Measured {
    version: u32,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Claimed {
    version: u32,
    layers: Vec<String>,
}

/// Keeps layers that no image names yet, however long they take to come, and holds nobody up.
pub struct Claim {
    path: PathBuf,
    _record: Option<File>,
}

/// A layer that is being filled, out of sight.
pub struct NewLayer {
    folder: PathBuf,
}

impl Claim {
    pub fn new(store: &Store, keys: &[Digest], _pin: &Lock) -> Result<Self> {
        let claims = folder(store).join(CLAIMS);
        make_private(&claims)?;
        let path = claims.join(name::random("claim")?);
        let layers = keys.iter().map(layer_id).collect();
        json::save_unflushed(&path, &Claimed { version: VERSION, layers })?;
        Ok(Self { _record: share(&path)?, path })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Removes the claims of processes that have died.
pub(super) fn claimed(store: &Store) -> Result<HashSet<String>> {
    let mut layers = HashSet::new();
    for path in list(&folder(store).join(CLAIMS))? {
        if Lock::try_exclusive(&path)?.is_some() {
            remove_tree(&path)?;
        }
        let claimed: Option<Claimed> = json::load(&path, VERSION, "remove it")?;
        layers.extend(claimed.into_iter().flat_map(|claimed| claimed.layers));
    }
    Ok(layers)
}

impl NewLayer {
    /// `staging` is scratch space, which the caller clears.
    pub fn new(staging: &Path) -> Result<Self> {
        let layer = Self { folder: staging.join(name::random("layer")?) };
        let files = layer.files();
        make_private(&files)?;
        let opened = std::fs::set_permissions(&files, Permissions::from_mode(0o755));
        opened.map(|()| layer).map_err(|cause| Error::io("set the mode of", &files, cause))
    }

    pub fn files(&self) -> PathBuf {
        self.folder.join(crate::volume::FILES)
    }

    /// Stores it as `key`, which the caller has claimed or pinned. It may block for long.
    pub fn keep(self, store: &Store, key: &Digest, bytes: u64) -> Result<Layer> {
        let measured = Measured { version: VERSION, bytes };
        json::save_unflushed(&self.folder.join(SIZE_RECORD), &measured)?;
        // Before it has its name, under which it is trusted to be whole.
        let mut flush = Flush::new(&self.folder);
        flush.tree(&self.folder);
        flush.finish()?;
        let place = layers_folder(store.root()).join(layer_id(key));
        match std::fs::rename(&self.folder, &place) {
            // Another has stored the same.
            Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            moved => moved.map_err(|cause| Error::io("store", &place, cause))?,
        }
        store.flush_name(&place).map(|()| Layer { id: layer_id(key), bytes })
    }
}

/// The caller has claimed or pinned it.
pub fn stored_layer(store: &Store, key: &Digest) -> Result<Option<Layer>> {
    let id = layer_id(key);
    let path = layers_folder(store.root()).join(&id).join(SIZE_RECORD);
    let repair = "remove the images that have this layer, and pull them again";
    Ok(json::load(&path, VERSION, repair)?.map(|Measured { bytes, .. }| Layer { id, bytes }))
}

/// Layers that show the same as `layers`, the topmost first, and that one mount can stack. The
/// lowest stay as they are, since other images share those. It may block for long.
pub fn stackable(
    store: &Store,
    mut layers: Vec<Layer>,
    staging: &Path,
    _pin: &Lock,
) -> Result<Vec<Layer>> {
    // The kernel refuses a folder twice, and the upper of the two covers all of the lower.
    let mut seen = HashSet::new();
    layers.retain(|layer| seen.insert(layer.id.clone()));
    // It also ignores this mark on a layer's top.
    let hides_all =
        |it: &Layer| File::open(it.files(store.root())).is_ok_and(attributes::is_opaque);
    layers.truncate(layers.iter().position(hides_all).map_or(layers.len(), |last| last + 1));
    if layers.is_empty() {
        return Ok(vec![NewLayer::new(staging)?.keep(store, &Digest::of(b""), 0)?]);
    }
    let most = if layers.len() > MOST_STACKED { AFTER_MERGING } else { MOST_STACKED };
    while layers.len() > most {
        // A few at a time, as each costs a descriptor for every level of folders.
        let count = MOST_STACKED.min(layers.len() - most + 1);
        let merged = merge(store, &layers[..count], staging)?;
        layers.splice(..count, [merged]);
    }
    Ok(layers)
}

fn merge(store: &Store, layers: &[Layer], staging: &Path) -> Result<Layer> {
    let key = Digest::of_json(&("merged", layers));
    if let Some(merged) = stored_layer(store, &key)? {
        return Ok(merged);
    }
    let merged = NewLayer::new(staging)?;
    let failed = |cause| Error::os("merge an image's layers", cause);
    let trees: Vec<_> = layers.iter().map(|layer| layer.files(store.root())).collect();
    let stack = Stack::open(&trees, Intent::Read).map_err(failed)?;
    let top = Dir::open(&merged.files(), Intent::Write).map_err(failed)?;
    merged.keep(store, &key, copy::flatten(&stack, top, Path::new("/"))?)
}

fn layer_id(key: &Digest) -> String {
    format!("sha256-{}", key.hex())
}
