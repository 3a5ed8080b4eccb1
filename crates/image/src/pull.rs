//! Pulls an image from a registry.

use std::path::Path;

use belljar_storage::Store;
use belljar_storage::images::{self, Digest, Name, Named, Pinned, Reference, Shelf};
use belljar_wire::{Error, Result};

use crate::blob::mismatch;
use crate::documents::{self, DEEPEST_INDEX, Manifest};
use crate::registry::Registry;
use crate::{Importer, PullOptions};

/// Without a port, this registry stands for images that were built or loaded here.
const NO_REGISTRY: &str = "localhost";

/// The image of this name, which is pulled if it is not stored.
pub async fn obtain(
    store: &Store,
    binary: &Path,
    name: &str,
    options: &PullOptions,
) -> Result<Pinned> {
    match images::find(store, name)? {
        Some(pinned) => Ok(pinned),
        None => Ok(Box::pin(pull(store, binary, name, options)).await?.1),
    }
}

/// Gives the name to the image that has it in its registry.
pub async fn pull(
    store: &Store,
    binary: &Path,
    name: &str,
    options: &PullOptions,
) -> Result<(Named, Pinned)> {
    let reference = match name.parse()? {
        Name::Reference(reference) if reference.registry != NO_REGISTRY => reference,
        _ => {
            let hint = "an id, or a name under localhost/, is not pulled: build or load the image";
            return Err(images::missing(name).with_hint(hint));
        }
    };
    let pulled = async {
        let registry = Registry::open(&reference, &options.ca_file).await?;
        let (digest, manifest) = find_manifest(&registry, &reference).await?;
        let (config, layers) = manifest.parts()?;
        let config = registry.blob(&config).document().await?;
        let archives = layers.iter().map(|layer| (registry.blob(layer), layer.size)).collect();
        let importer = Importer::new(store, binary, options.limit()).await?;
        let imported = importer.import(&format!("pulling {name}"), &config, archives).await;
        let pinned = importer.finish(imported).await?;
        Ok((Shelf::User.give(store, &reference.to_string(), &pinned, Some(digest))?, pinned))
    };
    pulled.await.map_err(|error: Error| error.context(format_args!("cannot pull {reference}")))
}

/// The manifest for this machine, and the digest of what the reference itself leads to.
async fn find_manifest(registry: &Registry, reference: &Reference) -> Result<(Digest, Manifest)> {
    let (mut version, mut promised) = (reference.version(), reference.digest.clone());
    let mut outermost = None;
    for _ in 0..DEEPEST_INDEX {
        let bytes = registry.manifest(&version).document().await?;
        let digest = Digest::of(&bytes);
        if let Some(promised) = promised.filter(|promised| *promised != digest) {
            return Err(mismatch(&promised));
        }
        let outermost = outermost.get_or_insert(digest);
        let manifest: Manifest = documents::parse("manifest", &bytes)?;
        let Some(entries) = &manifest.manifests else { return Ok((outermost.clone(), manifest)) };
        let chosen = &documents::for_this_machine(entries)?.digest;
        (version, promised) = (chosen.to_string(), Some(chosen.clone()));
    }
    Err(documents::endless_index())
}
