//! What a snapshot holds, with enough about each original to tell that it has not changed.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_wire::OsText;

use crate::Node;

/// What an entry weighs beside its contents.
const ENTRY_WEIGHT: u64 = 4096;
const FORMAT: &[u8] = b"belljar listing 1\n";

/// A folder's entries, in order of their names. Listings that share one are compared at once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Listing(pub Arc<Vec<(OsString, Item)>>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Item {
    /// Anything but a folder.
    Leaf(Facts),
    Folder(Facts, Listing),
    /// It is not copied.
    Shared,
}

/// The size, mode, owner, group, inode and change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Facts([u64; 6]);

impl Facts {
    pub fn of(node: &Node) -> Self {
        let stat = &node.stat;
        let changed = (stat.st_ctime as u64).wrapping_mul(1_000_000_000);
        let changed = changed.wrapping_add(stat.st_ctime_nsec as _);
        let [mode, user, group] = [stat.st_mode, stat.st_uid, stat.st_gid].map(u64::from);
        Self([node.size(), mode, user, group, stat.st_ino, changed])
    }

    /// Without what changes when a name comes and goes in a folder.
    pub fn lasting(self) -> Self {
        let [_, mode, user, group, ..] = self.0;
        Self([0, mode, user, group, 0, 0])
    }
}

impl Item {
    pub fn inner(&self) -> Option<&Listing> {
        match self {
            Self::Folder(_, inner) => Some(inner),
            _ => None,
        }
    }

    /// Its entries, and the bytes of its files.
    pub fn extent(&self) -> (u64, u64) {
        match self {
            Self::Leaf(Facts([size, ..])) => (1, *size),
            Self::Shared => (1, 0),
            Self::Folder(_, inner) => {
                let extents = inner.0.iter().map(|(_, item)| item.extent());
                extents.fold((1, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1))
            }
        }
    }

    pub fn add_inodes(&self, inodes: &mut HashSet<u64>) {
        match self {
            Self::Leaf(Facts([.., inode, _])) => inodes.extend([*inode]),
            Self::Folder(_, inner) => inner.0.iter().for_each(|(_, it)| it.add_inodes(inodes)),
            Self::Shared => {}
        }
    }

    pub fn weight(&self) -> u64 {
        let (entries, bytes) = self.extent();
        entries * ENTRY_WEIGHT + bytes
    }

    /// The weight of what only one of the two has.
    pub fn distance(&self, other: &Self) -> u64 {
        let Some((own, others)) = self.inner().zip(other.inner()) else {
            return if self == other { 0 } else { self.weight() + other.weight() };
        };
        let each = |(name, item): &(OsString, Self)| {
            others.get(name).map_or_else(|| item.weight(), |other| item.distance(other))
        };
        let gone = others.0.iter().filter(|(name, _)| own.get(name).is_none());
        own.0.iter().map(each).chain(gone.map(|(_, item)| item.weight())).sum()
    }

    pub fn shared(&self) -> Vec<OsText> {
        let mut found = Vec::new();
        let mut pending = vec![(PathBuf::new(), self)];
        while let Some((path, item)) = pending.pop() {
            found.extend((*item == Self::Shared).then(|| OsText::from(&path)));
            let inner = item.inner().into_iter().flat_map(|inner| &*inner.0);
            let inner = inner.filter(|(_, item)| !matches!(item, Self::Leaf(_)));
            pending.extend(inner.map(|(name, item)| (path.join(name), item)));
        }
        found.sort();
        found
    }

    /// Nothing, if the file is missing or damaged.
    pub fn load(file: &Path) -> Option<Self> {
        Self::decode(&mut std::fs::read(file).ok()?.strip_prefix(FORMAT)?)
    }

    pub fn save(&self, file: &Path) -> std::io::Result<()> {
        let mut bytes = FORMAT.to_vec();
        self.encode(&mut bytes);
        std::fs::write(file, bytes)
    }

    /// Each name follows its length, and a length of zero ends a folder.
    fn encode(&self, bytes: &mut Vec<u8>) {
        let (Self::Leaf(facts) | Self::Folder(facts, _)) = self else { return bytes.push(b's') };
        bytes.push(if self.inner().is_some() { b'd' } else { b'f' });
        bytes.extend(facts.0.map(u64::to_le_bytes).as_flattened());
        let Some(inner) = self.inner() else { return };
        for (name, item) in &*inner.0 {
            bytes.extend((name.len() as u16).to_le_bytes());
            bytes.extend(name.as_bytes());
            item.encode(bytes);
        }
        bytes.extend([0, 0]);
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let [tag] = next(bytes)?;
        if tag == b's' {
            return Some(Self::Shared);
        }
        let mut facts = Facts([0; 6]);
        for fact in &mut facts.0 {
            *fact = u64::from_le_bytes(next(bytes)?);
        }
        if tag == b'f' {
            return Some(Self::Leaf(facts));
        }
        let mut inner = Vec::new();
        while let length @ 1.. = u16::from_le_bytes(next(bytes)?) {
            let name = OsStr::from_bytes(bytes.split_off(..length.into())?);
            inner.push((name.to_owned(), Self::decode(bytes)?));
        }
        Some(Self::Folder(facts, Listing(inner.into())))
    }
}

impl Listing {
    pub fn get(&self, name: &OsStr) -> Option<&Item> {
        let found = self.0.binary_search_by(|(own, _)| own.as_os_str().cmp(name));
        found.ok().map(|at| &self.0[at].1)
    }
}

/// What a folder, if there is one, has by this name.
pub(super) fn within<'a>(folder: Option<&'a Item>, name: &OsStr) -> Option<&'a Item> {
    folder?.inner()?.get(name)
}

fn next<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
