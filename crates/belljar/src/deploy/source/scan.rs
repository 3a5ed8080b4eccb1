//! Lists a host folder. Links are recorded and never followed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use belljar_wire::release::{Content, Item, Manifest, hex, modified_ns};
use belljar_wire::tree::{check_depth, open_directory};
use belljar_wire::{Error, ErrorCode, Result};
use rustix::fs::{self, AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::digests::{Digests, Stamp};
use super::left_out::LeftOut;
use crate::deploy::records;

const MOST_ITEMS: usize = 1_000_000;

/// A folder as it was at one moment.
pub(crate) struct Scan {
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// The same for the same names, contents and modes.
    pub id: String,
    /// One for each item.
    pub(super) stamps: Vec<Stamp>,
    digests: Option<Vec<u8>>,
}

struct Walk<'a> {
    top: &'a Path,
    /// Belljar's own state and keys, from the top, if they lie beneath it.
    private: Vec<&'a OsStr>,
    left_out: LeftOut,
    digests: Digests,
    items: Vec<Item>,
    stamps: Vec<Stamp>,
}

impl Scan {
    /// `folder` is a real path. `cache` is where an earlier scan [saved](Self::save_digests) to.
    pub fn new(folder: PathBuf, state: &Path, cache: Option<&Path>) -> Result<Self> {
        let top = open_directory(CWD, folder.as_os_str());
        let top = top.map_err(|cause| Error::io("read the folder", &folder, cause))?;
        let private = crate::network::keys::private_folders(state);
        let mut walk = Walk {
            top: &folder,
            private: private
                .iter()
                .filter_map(|it| Some(it.strip_prefix(&folder).ok()?.as_os_str()))
                .collect(),
            left_out: LeftOut::read(&folder)?,
            digests: Digests::load(cache),
            items: Vec::new(),
            stamps: Vec::new(),
        };
        walk.folder(top, Path::new(""))?;
        let Walk { digests, items, stamps, .. } = walk;
        let manifest = Manifest { items };
        let id = short_digest(&manifest.identity());
        Ok(Self { folder, manifest, id, stamps, digests: digests.into_news() })
    }

    pub fn save_digests(&self, cache: &Path) -> Result<()> {
        self.digests.iter().try_for_each(|digests| records::write(cache, digests))
    }
}

impl Walk<'_> {
    fn folder(&mut self, folder: OwnedFd, path: &Path) -> Result<()> {
        let top = self.top;
        check_depth(path.components().count(), path)?;
        let names =
            sorted_names(&folder).map_err(|cause| Error::io("list", top.join(path), cause))?;
        for name in names {
            let path = path.join(&name);
            let failed = |cause: io::Error| Error::io("read", top.join(&path), cause);
            let stat = match fs::statat(&folder, &name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => continue,
                stat => stat.map_err(|cause| failed(cause.into()))?,
            };
            let is_folder = FileType::from_raw_mode(stat.st_mode).is_dir();
            if self.left_out.covers(&path, &name, is_folder)
                || self.private.contains(&path.as_os_str())
            {
                continue;
            }
            let Some(content) = self.content(&folder, &name, &stat).map_err(failed)? else {
                continue;
            };
            self.add(Item { path: path.clone().into(), content }, &stat)?;
            if is_folder {
                let inner = open_directory(&folder, &name).map_err(|cause| failed(cause.into()))?;
                self.folder(inner, &path)?;
            }
        }
        Ok(())
    }

    /// Nothing for a device, a pipe or a socket.
    fn content(
        &mut self,
        parent: &OwnedFd,
        name: &OsStr,
        stat: &Stat,
    ) -> io::Result<Option<Content>> {
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => Some(Content::Folder),
            FileType::Symlink => {
                let target = fs::readlinkat(parent, name, Vec::new())?.into_bytes();
                Some(Content::Link { target: OsString::from_vec(target) })
            }
            FileType::RegularFile => Some(Content::File {
                digest: self.digests.of(stat, || open_file(parent, name))?,
                size: stat.st_size as u64,
                mode: stat.st_mode & 0o777 | 0o400,
                modified_ns: modified_ns(stat),
            }),
            _ => None,
        })
    }

    fn add(&mut self, item: Item, stat: &Stat) -> Result<()> {
        if self.items.len() == MOST_ITEMS {
            let message = format!("{} holds more than {MOST_ITEMS} files", self.top.display());
            let error = Error::new(ErrorCode::LimitExceeded, message);
            return Err(error.with_hint("leave some out in .belljarignore"));
        }
        self.items.push(item);
        self.stamps.push(Stamp::of(stat));
        Ok(())
    }
}

fn sorted_names(folder: &OwnedFd) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        match entry?.file_name().to_bytes() {
            b"." | b".." => {}
            name => names.push(OsString::from_vec(name.to_vec())),
        }
    }
    names.sort_unstable();
    Ok(names)
}

pub(super) fn open_file(parent: impl AsFd, name: &OsStr) -> io::Result<File> {
    // Non-blocking, in case a pipe has taken the file's place.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(fs::openat(parent, name, flags, Mode::empty())?.into())
}

/// Long enough to tell releases, installs and inputs apart, and short enough to read.
pub(crate) fn short_digest(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes)[..10])
}
