//! What a folder holds. The encoding is binary because a deploy reads a dozen manifests, and JSON
//! would cost more than all the rest.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::tree::stays_inside;

/// A file's SHA-256.
pub type Digest = [u8; 32];

const HEADER: &[u8] = b"belljar manifest 1\n";

/// A folder comes before what it holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// Relative, with no `.` or `..` in it.
    pub path: OsString,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Folder,
    File { digest: Digest, size: u64, mode: u32, modified_ns: i64 },
    Link { target: OsString },
}

impl Content {
    /// Whether the two differ in nothing but their times.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { digest, mode, .. }, Self::File { digest: other, mode: its, .. }) => {
                digest == other && mode == its
            }
            _ => self == other,
        }
    }
}

impl Manifest {
    /// The place of each item, by its path.
    pub fn index(&self) -> HashMap<&OsStr, usize> {
        self.items.iter().enumerate().map(|(index, item)| (&*item.path, index)).collect()
    }

    pub fn encode(&self) -> Vec<u8> {
        self.encode_with(|modified_ns| modified_ns)
    }

    /// The same for two folders that differ in nothing but their files' times.
    pub fn identity(&self) -> Vec<u8> {
        self.encode_with(|_| 0)
    }

    /// Nothing, if `bytes` are damaged or of another version.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (mut rest, mut items) = (Reader(bytes.strip_prefix(HEADER)?), Vec::new());
        while !rest.0.is_empty() {
            let path = rest.text().filter(|path| stays_inside(path.as_ref()))?;
            let content = match rest.array()? {
                [b'd'] => Content::Folder,
                [b'l'] => Content::Link { target: rest.text()? },
                [b'f'] => Content::File {
                    digest: rest.array()?,
                    size: u64::from_le_bytes(rest.array()?),
                    mode: u32::from_le_bytes(rest.array()?),
                    modified_ns: i64::from_le_bytes(rest.array()?),
                },
                _ => return None,
            };
            items.push(Item { path, content });
        }
        Some(Self { items })
    }

    fn encode_with(&self, time: impl Fn(i64) -> i64) -> Vec<u8> {
        let mut bytes = HEADER.to_vec();
        for Item { path, content } in &self.items {
            bytes.extend_from_slice(path.as_bytes());
            match content {
                Content::Folder => bytes.extend_from_slice(b"\0d"),
                Content::Link { target } => {
                    bytes.extend([b"\0l", target.as_bytes(), b"\0"].concat());
                }
                Content::File { digest, size, mode, modified_ns } => {
                    bytes.extend_from_slice(b"\0f");
                    bytes.extend_from_slice(digest);
                    bytes.extend(size.to_le_bytes());
                    bytes.extend(mode.to_le_bytes());
                    bytes.extend(time(*modified_ns).to_le_bytes());
                }
            }
        }
        bytes
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*array)
    }

    fn text(&mut self) -> Option<OsString> {
        let text = std::ffi::CStr::from_bytes_until_nul(self.0).ok()?.to_bytes();
        self.0 = &self.0[text.len() + 1..];
        Some(OsStr::from_bytes(text).to_owned())
    }
}

/// A file's time as [`Content::File`] holds it.
pub fn modified_ns(stat: &rustix::fs::Stat) -> i64 {
    stat.st_mtime.saturating_mul(1_000_000_000).saturating_add(stat.st_mtime_nsec as i64)
}

pub fn hex(bytes: &[u8]) -> String {
    let digit = |value: u8| char::from(b"0123456789abcdef"[usize::from(value)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(path: &str, modified_ns: i64) -> Manifest {
        let contents = [
            Content::Folder,
            Content::Link { target: "../é".into() },
            Content::File { digest: [0; 32], size: 1 << 40, mode: 0o755, modified_ns },
        ];
        Manifest { items: contents.map(|content| Item { path: path.into(), content }).into() }
    }

    #[test]
    fn a_manifest_reads_back_and_a_cut_one_does_not() {
        let bytes = manifest("my dir/it's é", -1).encode();
        assert_eq!(Manifest::decode(&bytes), Some(manifest("my dir/it's é", -1)));
        assert_eq!(Manifest::decode(&bytes[..bytes.len() - 1]), None);
    }

    #[test]
    fn a_path_cannot_leave_the_folder() {
        for path in ["/a", "../a", "a/../..", "", "a//b"] {
            assert_eq!(Manifest::decode(&manifest(path, 0).encode()), None, "{path}");
        }
    }

    #[test]
    fn times_are_no_part_of_an_identity() {
        assert_eq!(manifest("a", 1).identity(), manifest("a", 2).identity());
        assert_ne!(manifest("a", 1).identity(), manifest("b", 1).identity());
    }
}
