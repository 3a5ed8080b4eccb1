//! How much of the disk a state folder takes.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use belljar_sandbox::Host;
use belljar_storage::{Layer, Shelf};
use belljar_wire::Result;

use crate::image::Images;

/// What a tree takes on the disk.
pub struct DiskUse {
    /// Of all that could be read.
    pub bytes: u64,
    /// Whether that was all of it.
    pub is_whole: bool,
}

impl DiskUse {
    /// It follows no link.
    pub fn of(tree: &Path) -> Self {
        let mut found = Self { bytes: 0, is_whole: true };
        for entry in ignore::WalkBuilder::new(tree).standard_filters(false).build() {
            match entry.and_then(|entry| entry.metadata()) {
                Ok(facts) => found.bytes += facts.blocks() * 512,
                Err(_) => found.is_whole = false,
            }
        }
        found
    }
}

/// What no sandbox's `disk` bounds: images, checkpoints, warm bases and cached repositories. A
/// checkpoint's files count once, and for as long as a sandbox stands on them.
pub fn shared_bytes(host: &Host) -> Result<u64> {
    let (store, mut layers) = (&host.store, HashMap::new());
    for shelf in [Shelf::User, Shelf::Internal] {
        for (_, saved) in shelf.load_all(store)?.into_iter().flatten() {
            layers.extend(saved.layers().map(|layer| (layer.id.clone(), layer.bytes)));
        }
    }
    let mut bytes = DiskUse::of(crate::session::Mirrors::of(store).path()).bytes;
    for image in Images::of(host).list()?.into_iter().flatten() {
        layers.extend(image.layers.into_iter().map(|id| (id, 0)));
        bytes += image.bytes;
    }
    // The sandboxes, which can be thousands, are read only for a layer that nothing else names.
    if Layer::count(store.root())? > layers.len() {
        for record in store.names()?.iter().flat_map(|name| store.folder(name)?.load()) {
            for layer in record.volumes.by_role.into_values().flat_map(|it| it.base.layers) {
                layers.entry(layer.id).or_insert(layer.bytes);
            }
        }
    }
    Ok(bytes + layers.values().sum::<u64>())
}
