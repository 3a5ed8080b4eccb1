//! Images: a list of layers with a configuration, and the names that lead to them.
//!
//! An image's record never changes. It lasts while it has a name or a [`Pinned`]; a sandbox needs
//! neither, since its own record names the layers.

mod layers;
mod name;
mod names;

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_wire::{Error, Result};

pub use self::layers::{Claim, NewLayer, stackable, stored_layer};
pub use self::name::{Name, Reference};
pub use self::names::{Named, Shelf, find, missing};
pub use crate::digest::{Digest, Hasher};
use crate::image::VERSION;
pub use crate::image::{Config, Image};
use crate::{Lock, Store, json, list, make_private, remove_tree};

const REPAIR: &str = "remove the image with `belljar image rm`, and pull it again";

/// An image whose layers are not collected while this lives.
#[derive(Clone, Debug)]
pub struct Pinned {
    pub image: Image,
    _record: Arc<File>,
}

/// Stores an image without a name. `_pin` keeps the layers until then.
pub fn add(store: &Store, image: &Image, _pin: &Lock) -> Result<Pinned> {
    let id = image.id.parse()?;
    let path = record(store, &id);
    make_private(&folder(store))?;
    loop {
        match pin(store, &id) {
            Ok(Some(pinned)) => return Ok(pinned),
            Ok(None) => {}
            Err(error) if json::is_damaged(&error) => remove_tree(&path)?,
            Err(error) => return Err(error),
        }
        match json::save_new(&path, image) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            saved => saved.map_err(|cause| Error::io("write", &path, cause))?,
        }
    }
}

pub fn pin(store: &Store, id: &Digest) -> Result<Option<Pinned>> {
    let path = record(store, id);
    let Some(file) = share(&path)? else { return Ok(None) };
    Ok(json::load(&path, VERSION, REPAIR)?.map(|image| Pinned { image, _record: file.into() }))
}

/// Removes the images that have neither a name nor a pin, and returns the layers that the others
/// need, or that are claimed. The caller keeps all others from pinning layers.
pub(crate) fn sweep(store: &Store) -> Result<HashSet<String>> {
    let (mut needed, mut named) = (layers::claimed(store)?, None);
    for id in ids(store)? {
        let path = record(store, &id);
        // The names are read under the lock: whoever gives one has the image pinned meanwhile.
        let is_named =
            |named: &Option<HashSet<_>>| named.as_ref().is_some_and(|it| it.contains(&id));
        if !is_named(&named)
            && let Some(_alone) = Lock::try_exclusive(&path)?
        {
            named = Some(names::named_ids(store)?);
            if !is_named(&named) {
                remove_tree(&path)?;
            }
        }
        let image: Option<Image> = json::load(&path, VERSION, REPAIR)?;
        needed.extend(image.into_iter().flat_map(|image| image.layers).map(|layer| layer.id));
    }
    Ok(needed)
}

fn ids(store: &Store) -> Result<Vec<Digest>> {
    let id = |path: PathBuf| Digest::from_hex(path.file_name()?.to_str()?.strip_suffix(".json")?);
    Ok(list(&folder(store))?.into_iter().filter_map(id).collect())
}

/// Opens a file with a shared lock, unless it is missing.
fn share(path: &Path) -> Result<Option<File>> {
    let failed = |cause| Error::io("read", path, cause);
    let file = match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file.map_err(failed)?,
    };
    match file.try_lock_shared() {
        // A sweep has it, for as long as it takes to read the names.
        Err(TryLockError::WouldBlock) => file.lock_shared().map_err(failed)?,
        locked => locked.map_err(|cause| failed(cause.into()))?,
    }
    Ok((file.metadata().map_err(failed)?.nlink() > 0).then_some(file))
}

fn folder(store: &Store) -> PathBuf {
    store.root().join("images")
}

fn record(store: &Store, id: &Digest) -> PathBuf {
    folder(store).join(format!("{}.json", id.hex()))
}
