//! Publishes layers, and deletes those that nothing names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_wire::{Error, ErrorCode, Flush, Result};

use crate::history::History;
use crate::volume::layers::folder;
use crate::{Lock, Store, Volumes, checkpoints, images, list, make_private, remove_tree};

/// No layer is collected while this is held.
pub async fn pin_layers(store: &Store) -> Result<Lock> {
    make_private(&folder(store.root()))?;
    Lock::shared(&lock_path(store)).await
}

/// Moves the layers in `staging` to where they are shared, and waits until the disk has them.
pub async fn publish(store: &Store, staging: &Path, _pin: &Lock) -> Result<()> {
    let (layers, state) = (list(staging)?, store.root().to_owned());
    blocking(move || {
        let mut flush = Flush::new(&state);
        for layer in layers {
            flush.tree(&move_into(&layer, &folder(&state))?);
        }
        flush.finish()
    })
    .await
}

/// Deletes the layers that no sandbox, checkpoint or image names.
pub async fn collect(store: &Store) -> Result<()> {
    let folder = folder(store.root());
    if !folder.exists() {
        return Ok(());
    }
    let alone = Lock::exclusive(&lock_path(store)).await?;
    // A record that cannot be read could name any of them.
    let (Ok(mut named), Ok(of_images)) = (used_layers(store), images::sweep(store)) else {
        return Ok(());
    };
    named.extend(of_images);
    let mut unused = list(&folder)?;
    unused
        .retain(|path| !path.file_name().is_some_and(|id| named.contains(&*id.to_string_lossy())));
    if unused.is_empty() {
        return Ok(());
    }
    // Out of sight under the lock, since a pull may come to want the same layer again.
    let (scratch, _scratch) = store.scratch().await?;
    let doomed: Vec<_> =
        (0..unused.len()).map(|it| scratch.with_extension(it.to_string())).collect();
    for (layer, place) in unused.iter().zip(&doomed) {
        std::fs::rename(layer, place).map_err(|cause| Error::io("remove", layer, cause))?;
    }
    drop(alone);
    let state = store.root().to_owned();
    blocking(move || {
        // A power cut must not bring back the name of a layer that has lost files.
        let mut flush = Flush::new(&state);
        flush.name(&unused[0]);
        flush.finish().and_then(|()| doomed.iter().try_for_each(|layer| remove_tree(layer)))
    })
    .await
}

/// The ids of those that sandboxes and checkpoints name.
pub fn used_layers(store: &Store) -> Result<HashSet<String>> {
    let mut named: HashSet<_> = checkpoints::layer_ids(store)?.collect();
    named.extend(crate::last_snapshot::layers(store)?.map(|layer| layer.id));
    for name in History::names(store)? {
        named.extend(History::load(store, &name)?.layers().map(|layer| layer.id.clone()));
    }
    for name in store.names()? {
        match store.folder(&name)?.load() {
            Err(error) if error.code() == ErrorCode::NotFound => {}
            record => named.extend(record?.volumes.layers().map(|layer| layer.id.clone())),
        }
    }
    Ok(named)
}

fn move_into(path: &Path, folder: &Path) -> Result<PathBuf> {
    let moved = folder.join(path.file_name().unwrap_or_default());
    std::fs::rename(path, &moved).map(|()| moved).map_err(|cause| Error::io("move", path, cause))
}

fn lock_path(store: &Store) -> PathBuf {
    store.root().join("layers.lock")
}

/// Once no record has these volumes, deletes the layers that only they needed.
pub async fn release(store: &Store, volumes: &Volumes) -> Result<()> {
    if volumes.has_layers() { collect(store).await } else { Ok(()) }
}
