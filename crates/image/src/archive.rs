//! Finds the images in a folder that `docker save` or an OCI tool wrote.

use std::fs::File;
use std::path::{Path, PathBuf};

use belljar_storage::images::Reference;
use belljar_wire::{Error, Result};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use serde::Deserialize;

use crate::blob::Blob;
use crate::documents::{self, DEEPEST_INDEX, Descriptor, Manifest, quote};
use crate::import::Archive;

const DOCKER_LIST: &str = "manifest.json";
const OCI_LIST: &str = "index.json";
const NAME_ANNOTATIONS: [&str; 2] =
    ["io.containerd.image.name", "org.opencontainers.image.ref.name"];

pub struct Layout(pub PathBuf);

pub struct Listed<'a> {
    pub names: Vec<Reference>,
    pub config: Vec<u8>,
    /// The lowest first.
    pub layers: Vec<Archive<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

impl Layout {
    /// Where there are both lists, Docker's has only what the archive really holds.
    pub async fn images(&self) -> Result<Vec<Listed<'_>>> {
        match [DOCKER_LIST, OCI_LIST].map(|list| self.0.join(list).symlink_metadata().is_ok()) {
            [true, _] => self.saved_by_docker().await,
            [_, true] => self.indexed().await,
            _ => Err(Error::invalid(format!("it has neither {DOCKER_LIST} nor {OCI_LIST}"))
                .with_hint("write it with `docker save`, or as an OCI archive")),
        }
    }

    async fn saved_by_docker(&self) -> Result<Vec<Listed<'_>>> {
        let list = self.file(DOCKER_LIST.to_owned()).document().await?;
        let mut images = Vec::new();
        for saved in documents::parse::<Vec<Saved>>(DOCKER_LIST, &list)? {
            let names = saved.repo_tags.iter().flatten().map(|name| name.parse());
            let names = names.collect::<Result<_>>()?;
            let mut layers = Vec::new();
            for path in saved.layers.unwrap_or_default() {
                let size = open(&self.0, &path)?.metadata().map_or(0, |it| it.len());
                layers.push((self.file(path), size));
            }
            images.push(Listed {
                names,
                config: self.file(saved.config).document().await?,
                layers,
            });
        }
        Ok(images)
    }

    async fn indexed(&self) -> Result<Vec<Listed<'_>>> {
        let list = self.file(OCI_LIST.to_owned()).document().await?;
        let entries = documents::parse::<Manifest>(OCI_LIST, &list)?.manifests.unwrap_or_default();
        // Entries with one label are one image, for several machines.
        let mut labels = Vec::new();
        for label in entries.iter().map(label) {
            labels.extend(Some(label).filter(|label| !labels.contains(label)));
        }
        let mut images = Vec::new();
        for own in labels {
            let builds = entries.iter().filter(|entry| label(entry) == own).cloned().collect();
            let (config, layers) = self.manifest_among(builds).await?.parts()?;
            // A label may be no more than a tag.
            let name = own.filter(|own| own.contains([':', '/'])).and_then(|own| own.parse().ok());
            let layers = layers.iter().map(|layer| (self.blob(layer), layer.size)).collect();
            let config = self.blob(&config).document().await?;
            images.push(Listed { names: name.into_iter().collect(), config, layers });
        }
        Ok(images)
    }

    async fn manifest_among(&self, mut entries: Vec<Descriptor>) -> Result<Manifest> {
        for _ in 0..DEEPEST_INDEX {
            let bytes = self.blob(documents::for_this_machine(&entries)?).document().await?;
            let manifest: Manifest = documents::parse("manifest", &bytes)?;
            match manifest.manifests {
                Some(inner) => entries = inner,
                None => return Ok(manifest),
            }
        }
        Err(documents::endless_index())
    }

    fn blob(&self, descriptor: &Descriptor) -> Blob<'_> {
        self.file(format!("blobs/sha256/{}", descriptor.digest.hex())).promised(descriptor)
    }

    fn file(&self, path: String) -> Blob<'_> {
        Blob::opened_by(move || open(&self.0, &path))
    }
}

fn label(entry: &Descriptor) -> Option<&String> {
    NAME_ANNOTATIONS.iter().find_map(|key| entry.annotations.as_ref()?.get(*key))
}

/// Links stay within `top`, and a pipe cannot hold the reader up.
fn open(top: &Path, path: &str) -> Result<File> {
    let top = File::open(top).map_err(|cause| Error::io("read", top, cause))?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = loop {
        // A rename anywhere on the host makes the kernel give up on a `..`.
        match rustix::fs::openat2(&top, path, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
            Err(Errno::AGAIN) => {}
            opened => break opened.map(File::from),
        }
    };
    let file = opened.ok().filter(|file| file.metadata().is_ok_and(|it| it.is_file()));
    file.ok_or_else(|| Error::invalid(format!("it lacks the file {}", quote(path))))
}
