//! `objects/DIGEST` holds each distinct file, and `releases/RELEASE` each manifest.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_wire::blocking::Connection;
use belljar_wire::release::{Content, Digest, Manifest, hex};
use belljar_wire::{Error, ErrorCode, Flush, Result, tree};

use super::disk;

const KEPT_RELEASES: usize = 10;
/// Pruning reads every manifest, so it waits until there are this many.
const MOST_RELEASES: usize = 15;

pub struct Store {
    root: PathBuf,
}

impl Store {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn flush(&self) -> Flush {
        Flush::new(&self.root)
    }

    pub fn flush_file(&self, path: &Path) -> Result<()> {
        let mut flush = self.flush();
        flush.file(path);
        flush.finish()
    }

    pub fn object(&self, digest: &Digest) -> PathBuf {
        self.root.join(format!("objects/{}", hex(digest)))
    }

    pub fn manifest_path(&self, release: &str) -> PathBuf {
        self.path("releases").join(release)
    }

    pub fn manifest(&self, release: &str) -> Result<Manifest> {
        read_manifest(&self.manifest_path(release)).ok_or_else(|| self.forget(release))
    }

    /// Drops a release that is not whole, so that the next deploy uploads what it lacks.
    pub fn forget(&self, release: &str) -> Error {
        let _ = fs::remove_file(self.manifest_path(release));
        Error::new(ErrorCode::NotFound, format!("the release {release} is no longer stored"))
            .with_hint("deploy its folder again")
    }

    /// Says whether a power cut or a program has cut short or deleted any of these files.
    pub fn remove_damaged(&self, manifest: &Manifest) -> bool {
        let damaged = manifest.items.iter().filter_map(|item| {
            let Content::File { digest, size, .. } = &item.content else { return None };
            let object = self.object(digest);
            (!object.metadata().is_ok_and(|found| found.len() == *size)).then_some(object)
        });
        let damaged: Vec<_> = damaged.collect();
        damaged.iter().for_each(|object| drop(disk::remove(object)));
        !damaged.is_empty()
    }

    /// The manifest is written once the disk has the rest, so a release that has one is whole.
    pub fn receive(&self, release: &str, is_repair: bool, caller: &mut Connection) -> Result<()> {
        let is_stored = disk::touch(&self.manifest_path(release));
        caller.send(&is_stored)?;
        if is_stored {
            return Ok(());
        }
        // Meanwhile the caller sends the manifest.
        let releases = disk::newest_first(&self.path("releases"))?;
        let newest = releases.first().filter(|_| !is_repair);
        let newest = newest.and_then(|entry| read_manifest(&entry.path())).unwrap_or_default();
        let mut known: HashSet<_> = files(&newest).map(|(_, digest)| digest).collect();
        let mut encoded = Vec::new();
        while let Some(bytes) = caller.frame()?.data()? {
            encoded.extend_from_slice(bytes);
        }
        let manifest = Manifest::decode(&encoded);
        let manifest = manifest.ok_or_else(|| Error::invalid("the manifest is malformed"))?;
        let (mut missing, mut flush) = (Vec::new(), self.flush());
        for (index, digest) in files(&manifest).filter(|(_, digest)| known.insert(*digest)) {
            // One that is there may be from an upload that was cut short before its flush.
            flush.file(&self.object(digest));
            missing.extend((!self.object(digest).exists()).then_some(index));
        }
        caller.send(&missing)?;

        disk::make_folder(&self.path("objects"))?;
        tree::receive(caller, &self.path("objects"), &mut |_| {})?;
        if releases.len() >= MOST_RELEASES {
            self.prune(&releases, &manifest)?;
        }
        flush.finish()?;
        disk::write(&self.manifest_path(release), &encoded)?;
        caller.send(&self.flush_file(&self.manifest_path(release))?)
    }

    /// Makes room for `newest`, and removes the objects that no release needs.
    fn prune(&self, releases: &[DirEntry], newest: &Manifest) -> Result<()> {
        let objects = disk::list(&self.path("objects"))?;
        let mut unused: HashSet<_> =
            objects.iter().filter_map(|entry| parse_digest(entry.file_name().as_bytes())).collect();
        files(newest).for_each(|(_, digest)| _ = unused.remove(digest));
        let (kept, old) = releases.split_at(KEPT_RELEASES - 1);
        old.iter().try_for_each(|entry| disk::remove(&entry.path()))?;
        for manifest in kept.iter().filter_map(|entry| read_manifest(&entry.path())) {
            files(&manifest).for_each(|(_, digest)| _ = unused.remove(digest));
        }
        unused.iter().try_for_each(|digest| disk::remove(&self.object(digest)))
    }
}

fn read_manifest(path: &Path) -> Option<Manifest> {
    Manifest::decode(&fs::read(path).ok()?)
}

fn files(manifest: &Manifest) -> impl Iterator<Item = (usize, &Digest)> {
    manifest.items.iter().enumerate().filter_map(|(index, item)| match &item.content {
        Content::File { digest, .. } => Some((index, digest)),
        _ => None,
    })
}

fn parse_digest(name: &[u8]) -> Option<Digest> {
    let (mut digest, name): (Digest, &[u8; 64]) = ([0; 32], name.try_into().ok()?);
    for (byte, [high, low]) in digest.iter_mut().zip(name.as_chunks().0) {
        *byte = (char::from(*high).to_digit(16)? << 4 | char::from(*low).to_digit(16)?) as u8;
    }
    Some(digest)
}
