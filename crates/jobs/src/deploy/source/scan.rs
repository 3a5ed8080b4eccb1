//! Lists a host folder. Links are recorded and never followed.

use std::path::{Path, PathBuf};

use belljar_wire::release::{Content, Item, Manifest, hex, modified_ns};
use belljar_wire::tree::{self, Dir, Entry, Found, Intent};
use belljar_wire::{Error, ErrorCode, Result};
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

impl Scan {
    /// `folder` is a real path. `cache` is where an earlier scan [saved](Self::save_digests) to.
    pub fn new(folder: PathBuf, state: &Path, cache: Option<&Path>) -> Result<Self> {
        let top = Dir::open(&folder, Intent::AsPermitted);
        let top = top.map_err(|cause| Error::io("read the folder", &folder, cause))?;
        let left_out = LeftOut::read(&folder)?;
        let private = belljar_storage::keys::private_folders(state);
        let private: Vec<_> = private.iter().flat_map(|it| it.strip_prefix(&folder)).collect();
        let is_left_out =
            |path: &Path, is_folder| left_out.covers(path, is_folder) || private.contains(&path);
        let (mut digests, mut items, mut stamps) = (Digests::load(cache), Vec::new(), Vec::new());
        let mut add = |Found { path, entry, node, holder, name }: Found<'_>| {
            if items.len() == MOST_ITEMS {
                let message = format!("{} holds more than {MOST_ITEMS} files", folder.display());
                let error = Error::new(ErrorCode::LimitExceeded, message);
                return Err(error.with_hint("leave some out in .belljarignore"));
            }
            let unreadable = |cause| Error::io("read", folder.join(path), cause);
            let content = match entry {
                Entry::Folder { .. } => Content::Folder,
                Entry::Link { target } => Content::Link { target: target.0 },
                Entry::File { mode, size, .. } => Content::File {
                    digest: digests.of(&node.stat, || holder.file(name)).map_err(unreadable)?,
                    size,
                    mode: mode | 0o400,
                    modified_ns: modified_ns(&node.stat),
                },
            };
            items.push(Item { path: path.into(), content });
            stamps.push(Stamp::of(&node.stat));
            Ok(())
        };
        tree::walk(&top, &folder, &is_left_out, &mut add)?;
        let manifest = Manifest { items };
        let id = short_digest(&manifest.identity());
        Ok(Self { folder, manifest, id, stamps, digests: digests.into_news() })
    }

    pub fn save_digests(&self, cache: &Path) -> Result<()> {
        self.digests.iter().try_for_each(|digests| records::write(cache, digests))
    }
}

/// Long enough to tell releases, installs and inputs apart, and short enough to read.
pub(crate) fn short_digest(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes)[..10])
}
