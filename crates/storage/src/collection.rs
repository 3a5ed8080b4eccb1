//! Publishes layers, and deletes those that nothing names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_wire::{Error, ErrorCode, Flush, Result};

use crate::volume::layers::folder;
use crate::{Lock, Store, Volumes, checkpoints, list, make_private};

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

/// Deletes the layers that no sandbox and no checkpoint names.
pub async fn collect(store: &Store) -> Result<()> {
    let folder = folder(store.root());
    if !folder.exists() {
        return Ok(());
    }
    let alone = Lock::exclusive(&lock_path(store)).await?;
    // A record that cannot be read could name any of them.
    let Ok(named) = named_layers(store) else { return Ok(()) };
    let mut unused = list(&folder)?;
    unused
        .retain(|path| !path.file_name().is_some_and(|id| named.contains(&*id.to_string_lossy())));
    if unused.is_empty() {
        return Ok(());
    }
    drop(alone);
    // Only a layer that is named can come to be named again, so these need no lock.
    for layer in unused {
        match store.discard(&layer).await {
            Err(error) if error.code() == ErrorCode::NotFound => {}
            discarded => discarded?,
        }
    }
    Ok(())
}

fn named_layers(store: &Store) -> Result<HashSet<String>> {
    let mut named: HashSet<_> = checkpoints::layer_ids(store)?.collect();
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
