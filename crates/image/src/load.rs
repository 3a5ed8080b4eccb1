//! Loads the images in an archive.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use belljar_storage::Store;
use belljar_storage::images::{Named, Pinned, Reference, Shelf};
use belljar_wire::{Error, Result};

use crate::archive::{Layout, Listed};
use crate::{Blob, Importer};

/// `archive` may be a pipe, or a folder. Without `name` the images get the names that it gives
/// them, or else their ids. `limit` is for each image, and for the archive without its compression.
pub async fn load(
    store: &Store,
    binary: &Path,
    archive: File,
    name: Option<Reference>,
    limit: u64,
) -> Result<Vec<(Named, Pinned)>> {
    let importer = Importer::new(store, binary, limit).await?;
    let loaded = async {
        let layout = Layout(match archive.metadata().is_ok_and(|it| it.is_dir()) {
            true => format!("/proc/self/fd/{}", archive.as_raw_fd()).into(),
            false => importer.unpack(Blob::of_file(archive)).await?,
        });
        let listed = layout.images().await?;
        match (listed.len(), &name) {
            (0, _) => return Err(Error::invalid("it holds no image")),
            (count @ 2.., Some(name)) => {
                let message = format!("it holds {count} images, which cannot all be {name}");
                return Err(Error::invalid(message));
            }
            _ => {}
        }
        let mut imported = Vec::new();
        for Listed { names, config, layers } in listed {
            imported.push((names, importer.import("loading", &config, layers).await?));
        }
        // Only now, so that an archive that fails changes no name.
        let mut loaded = Vec::new();
        for (names, pinned) in imported {
            let names = name.clone().map_or(names, |name| vec![name]);
            let mut names: Vec<_> = names.iter().map(Reference::to_string).collect();
            names.extend(names.is_empty().then(|| pinned.image.id.clone()));
            for name in names {
                loaded.push((Shelf::User.give(store, &name, &pinned, None)?, pinned.clone()));
            }
        }
        Ok(loaded)
    };
    let loaded = loaded.await;
    importer.finish(loaded).await
}
