//! Images: root file systems to run sandboxes on.

mod build;
mod commit;
mod devcontainer;

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use belljar_image::{LARGEST_IMAGE, PullOptions};
use belljar_sandbox::{Host, Sandbox};
use belljar_spec::SandboxSpec;
use belljar_storage::images::{self, Config, Image, Name, Named, Pinned, Reference, Shelf};
use belljar_wire::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::build::BuildSpec;
pub(crate) use self::build::hidden_by;
pub(crate) use self::devcontainer::furnish;

/// A description of a stored image.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ImageInfo {
    /// Its name in full, with the registry and the tag.
    pub name: String,
    /// `sha256:` and the digest of its configuration. It can stand for the name.
    pub id: String,
    /// What its registry knows it by, if it was pulled.
    pub digest: Option<String>,
    /// When it got its name here, in milliseconds since 1970.
    pub created_at_ms: u64,
    /// About how large its files are, with those that it shares with other images.
    pub bytes: u64,
    /// The ids of its layers, the topmost first.
    pub layers: Vec<String>,
    /// How it wants to be run.
    pub config: Config,
}

/// How an archive is loaded.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct LoadOptions {
    /// A name for the image [default: the one in the archive]
    #[arg(short, long, value_name = "NAME")]
    tag: Option<String>,

    /// The most that the image may take unpacked [default: 32G]
    #[arg(long, value_name = "SIZE")]
    max_size: Option<belljar_base::units::Size>,
}

/// The images in one state folder.
#[derive(Clone, Debug)]
pub struct Images {
    host: Host,
}

/// A name as [`ImageInfo`] has it: `debian` is `docker.io/library/debian:latest`. An id stays one.
pub fn full_name(name: &str) -> Result<String> {
    Ok(match name.parse()? {
        Name::Reference(reference) => reference.to_string(),
        Name::Id(hex) => format!("sha256:{hex}"),
    })
}

impl ImageInfo {
    fn new(named: Named, image: &Image) -> Self {
        Self {
            name: named.name,
            id: image.id.clone(),
            digest: named.digest.map(String::from),
            created_at_ms: named.created_at_ms,
            bytes: image.bytes(),
            layers: image.layers.iter().map(|layer| layer.id.clone()).collect(),
            config: image.config.clone(),
        }
    }
}

impl LoadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the archive's one image this name, instead of its own.
    pub fn tag(self, name: impl Into<String>) -> Self {
        Self { tag: Some(name.into()), ..self }
    }

    /// How many bytes an image may take unpacked.
    pub fn max_size(self, bytes: u64) -> Self {
        Self { max_size: Some(belljar_base::units::Size(bytes)), ..self }
    }
}

impl Images {
    #[doc(hidden)]
    pub fn of(host: &Host) -> Self {
        Self { host: host.clone() }
    }

    /// Asks the registry what `name` is today, and fetches the layers that are not stored. After an
    /// error the name means what it did before.
    pub async fn pull(&self, name: &str, options: &PullOptions) -> Result<ImageInfo> {
        let pulled = belljar_image::pull(&self.host.store, &self.binary()?, name, options).await;
        // After an error the finished layers stay, for the next try.
        let (named, pinned) = pulled?;
        self.tidy().await;
        Ok(ImageInfo::new(named, &pinned.image))
    }

    /// Stores the images of a `docker save` or OCI archive, which may be compressed with gzip or
    /// zstd, or of a folder with the same contents. It returns one for each name.
    pub async fn load(
        &self,
        archive: impl AsRef<Path>,
        options: &LoadOptions,
    ) -> Result<Vec<ImageInfo>> {
        let path = archive.as_ref();
        let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
        let loaded = self.load_from(file, options).await;
        loaded.map_err(|error| error.context(format_args!("cannot load {}", path.display())))
    }

    /// As [`load`](Self::load), from an open file or a pipe.
    pub async fn load_from(&self, archive: File, options: &LoadOptions) -> Result<Vec<ImageInfo>> {
        let name = options.tag.as_deref().map(str::parse).transpose()?;
        let limit = options.max_size.map_or(LARGEST_IMAGE, |size| size.0);
        let loaded =
            belljar_image::load(&self.host.store, &self.binary()?, archive, name, limit).await;
        self.tidy().await;
        Ok(loaded?.into_iter().map(|(named, it)| ImageInfo::new(named, &it.image)).collect())
    }

    /// Builds a Dockerfile, and gives the image this name. Each `RUN` is a sandbox of its own.
    pub async fn build(&self, name: &str, spec: &BuildSpec) -> Result<ImageInfo> {
        let name = name.parse()?;
        let withheld = build::hidden_in_context(&self.host, spec)?;
        let built = Box::pin(build::build(&self.host, spec, withheld)).await;
        self.keep(&name, built).await
    }

    /// Saves the root folder of a sandbox that runs an image, as the image `name`. The sandbox's
    /// processes are paused meanwhile.
    pub async fn commit(&self, sandbox: &str, name: &str) -> Result<ImageInfo> {
        let (name, sandbox) = (name.parse()?, Sandbox::open(&self.host, sandbox)?);
        self.keep(&name, commit::save_root(&sandbox, commit::config_as_run).await).await
    }

    /// Every name with its image, in order. One whose record cannot be read is an error in its place.
    pub fn list(&self) -> Result<Vec<Result<ImageInfo>>> {
        let names = Shelf::User.load_all(&self.host.store)?.into_iter();
        let mut all: Vec<_> = names.map(|named| self.describe(named?)).collect();
        all.retain(|info| !info.as_ref().is_err_and(|error| error.code() == ErrorCode::NotFound));
        all.sort_by_cached_key(|info| info.as_ref().ok().map(|info| info.name.clone()));
        Ok(all)
    }

    /// Describes a stored image, by its name or its id.
    pub fn inspect(&self, name: &str) -> Result<ImageInfo> {
        let named = Shelf::User.load(&self.host.store, &self.names_meant(name)?[0])?;
        self.describe(named.ok_or_else(|| images::missing(name))?)
    }

    /// Removes a name, or all the names of an id. Sandboxes and checkpoints keep the files that
    /// they stand on.
    pub async fn remove(&self, name: &str) -> Result<()> {
        for own in self.names_meant(name)? {
            if !Shelf::User.remove(&self.host.store, &own)? {
                return Err(images::missing(name));
            }
        }
        belljar_storage::collect(&self.host.store).await
    }

    /// Removes the cache of builds, and what interrupted pulls have left.
    pub async fn prune(&self) -> Result<()> {
        let store = &self.host.store;
        for step in belljar_storage::list(&Shelf::Cache.folder(store))? {
            belljar_storage::remove_tree(&step)?;
        }
        belljar_storage::collect(store).await?;
        store.sweep().await
    }

    /// As [`prune`](Self::prune), and removes the images that no sandbox and no checkpoint stands
    /// on. It returns their names.
    pub async fn prune_all(&self) -> Result<Vec<String>> {
        let used: HashSet<_> = belljar_storage::used_layers(&self.host.store)?;
        let mut removed = Vec::new();
        for info in self.list()?.into_iter().flatten() {
            if !info.layers.iter().all(|layer| used.contains(layer))
                && Shelf::User.remove(&self.host.store, &info.name)?
            {
                removed.push(info.name);
            }
        }
        self.prune().await.map(|()| removed)
    }

    async fn keep(&self, name: &Reference, made: Result<Pinned>) -> Result<ImageInfo> {
        let kept = made.and_then(|made| {
            let named = Shelf::User.give(&self.host.store, &name.to_string(), &made, None)?;
            Ok(ImageInfo::new(named, &made.image))
        });
        self.tidy().await;
        kept
    }

    fn describe(&self, named: Named) -> Result<ImageInfo> {
        let pinned = images::pin(&self.host.store, &named.id)?;
        let pinned = pinned.ok_or_else(|| images::missing(&named.name))?;
        Ok(ImageInfo::new(named, &pinned.image))
    }

    /// In full and in order. There is always one.
    fn names_meant(&self, name: &str) -> Result<Vec<String>> {
        if let Name::Reference(reference) = name.parse()? {
            return Ok(vec![reference.to_string()]);
        }
        let id = images::find(&self.host.store, name)?.map(|pinned| pinned.image.id);
        let all = Shelf::User.load_all(&self.host.store)?.into_iter().flatten();
        let own = all.filter(|named| Some(named.id.to_string()) == id);
        let mut names: Vec<_> = own.map(|named| named.name).collect();
        names.sort();
        if names.is_empty() { Err(images::missing(name)) } else { Ok(names) }
    }

    /// Removes an image that has lost its name. What cannot be removed now, `prune` removes.
    async fn tidy(&self) {
        let _ = belljar_storage::collect(&self.host.store).await;
    }

    fn binary(&self) -> Result<PathBuf> {
        self.host.binary(&SandboxSpec::new())
    }
}
