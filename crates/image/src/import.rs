//! From an image's configuration and archives to a stored image.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use belljar_base::progress::Line;
use belljar_base::{blocking, name};
use belljar_storage::images::{self, Claim, Digest, Image, NewLayer, Pinned};
use belljar_storage::{Layer, Lock, Store, json, make_private, pin_layers, remove_tree};
use belljar_wire::{Error, ErrorCode, Result};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::blob::{Blob, mismatch};
use crate::documents::{self, ConfigFile};
use crate::unpack::{Allowance, Unpacked, too_large, unpack};

const AT_ONCE: usize = 4;
const MOST_LAYERS: usize = 1000;

/// A piece of work on images, with scratch space of its own. If it is killed, a sweep clears that.
pub struct Importer {
    store: Store,
    binary: PathBuf,
    limit: u64,
    staging: PathBuf,
    _scratch: Lock,
}

/// A layer's archive, and how large it is.
pub(crate) type Archive<'a> = (Blob<'a>, u64);

/// Shows how many of the archives' bytes have come.
struct Meter<'a> {
    title: &'a str,
    done: AtomicU64,
    total: u64,
    line: Line,
}

/// Of several who want one layer, one fetches it.
struct Turn {
    path: PathBuf,
    _lock: Lock,
}

impl Importer {
    /// `limit` is for each image, unpacked.
    pub async fn new(store: &Store, binary: &Path, limit: u64) -> Result<Self> {
        // What cannot be removed now, `prune` removes.
        let _ = store.sweep().await;
        let (staging, scratch) = store.scratch().await?;
        make_private(&staging.join("empty"))?;
        Ok(Self { store: store.clone(), binary: binary.into(), limit, staging, _scratch: scratch })
    }

    pub fn staging(&self) -> &Path {
        &self.staging
    }

    /// Clears its scratch space, and passes on the result of its work.
    pub async fn finish<T>(self, result: Result<T>) -> Result<T> {
        let staging = self.staging.clone();
        // A process that has just been killed may finish its last call.
        let _ = blocking(move || remove_tree(&staging).or_else(|_| remove_tree(&staging))).await;
        result
    }

    /// Unpacks any tar archive into a new folder of its scratch space.
    pub async fn unpack(&self, archive: Blob<'_>) -> Result<PathBuf> {
        let folder = self.staging.join(name::random("archive")?);
        make_private(&folder)?;
        self.unpack_into(&folder, archive, &Allowance::new(self.limit), &drop).await?;
        Ok(folder)
    }

    /// `archives` has the lowest first. Those of layers that are stored are not read.
    pub(crate) async fn import(
        &self,
        title: &str,
        config: &[u8],
        archives: Vec<Archive<'_>>,
    ) -> Result<Pinned> {
        let (store, id) = (&self.store, Digest::of(config));
        let (config, keys) = documents::parse::<ConfigFile>("configuration", config)?.parts()?;
        if keys.len() != archives.len() {
            return Err(Error::invalid("its manifest and its configuration list different layers"));
        }
        if keys.len() > MOST_LAYERS {
            let message = format!("it has more than {MOST_LAYERS} layers");
            return Err(Error::new(ErrorCode::LimitExceeded, message));
        }
        match images::pin(store, &id) {
            Ok(Some(stored)) => return Ok(stored),
            Err(error) if !json::is_damaged(&error) => return Err(error),
            _ => {}
        }
        let _claim = Claim::new(store, &keys, &pin_layers(store).await?)?;
        let by_key = self.fetch_layers(title, &keys, archives).await?;
        if by_key.values().fold(0, |sum, layer| layer.bytes.saturating_add(sum)) > self.limit {
            return Err(too_large(self.limit));
        }
        let layers = keys.iter().rev().map(|key| by_key[key].clone()).collect();
        let (pin, store, staging) = (pin_layers(store).await?, store.clone(), self.staging.clone());
        blocking(move || {
            let layers = images::stackable(&store, layers, &staging, &pin)?;
            images::add(&store, &Image::new(&id, config, layers), &pin)
        })
        .await
    }

    async fn fetch_layers(
        &self,
        title: &str,
        keys: &[Digest],
        archives: Vec<Archive<'_>>,
    ) -> Result<HashMap<Digest, Layer>> {
        let mut seen = HashSet::new();
        let mut wanted: Vec<_> = keys.iter().zip(archives).filter(|it| seen.insert(it.0)).collect();
        // The largest decides when all is done.
        wanted.sort_by_key(|(_, (_, size))| std::cmp::Reverse(*size));
        let total = wanted.iter().fold(0, |sum, (_, (_, size))| size.saturating_add(sum));
        let meter = Meter { title, done: AtomicU64::new(0), total, line: Line };
        let (allowance, mut fetches) = (Allowance::new(self.limit), Vec::new());
        for (key, archive) in wanted {
            fetches.push(self.fetch_layer(key, archive, &allowance, &meter).boxed());
        }
        stream::iter(fetches).buffer_unordered(AT_ONCE).try_collect().boxed().await
    }

    async fn fetch_layer(
        &self,
        key: &Digest,
        (blob, size): Archive<'_>,
        allowance: &Allowance,
        meter: &Meter<'_>,
    ) -> Result<(Digest, Layer)> {
        let path = self.staging.with_file_name(format!("{}.lock", key.hex()));
        let _turn = Turn { _lock: Lock::exclusive(&path).await?, path };
        if let Some(stored) = images::stored_layer(&self.store, key)? {
            meter.add(size);
            return Ok((key.clone(), stored));
        }
        let layer = NewLayer::new(&self.staging)?;
        let Unpacked { digest, bytes } =
            self.unpack_into(&layer.files(), blob, allowance, &|it| meter.add(it)).await?;
        if digest != *key {
            return Err(mismatch(key));
        }
        let store = self.store.clone();
        Ok((key.clone(), blocking(move || layer.keep(&store, &digest, bytes)).await?))
    }

    async fn unpack_into(
        &self,
        folder: &Path,
        archive: Blob<'_>,
        allowance: &Allowance,
        on_chunk: &(dyn Fn(u64) + Sync),
    ) -> Result<Unpacked> {
        let empty = self.staging.join("empty");
        unpack(&self.binary, archive, [folder, &empty], allowance, on_chunk).await
    }
}

impl Meter<'_> {
    fn add(&self, bytes: u64) {
        let before = self.done.fetch_add(bytes, Ordering::Relaxed);
        let done = before.saturating_add(bytes) >> 20;
        if before == 0 || done != before >> 20 {
            self.line.show(&format!("{}: {done} of {} MiB", self.title, self.total >> 20));
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
