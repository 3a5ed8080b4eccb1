use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::OsText;

/// At the top of the workspace while a patch to several files is being made.
pub const PATCH_JOURNAL: &str = ".belljar-patch";

/// File operations. Paths are relative to the workspace; `~/` is the sandbox's home.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileCall {
    /// A `Metadata`, data frames and an end.
    Read { path: OsText, offset: u64 },
    /// `()`; the caller sends data frames and an end; then `()`. Makes missing folders.
    Write { path: OsText, mode: Option<u32>, overwrite: bool },
    /// As `Write`, but adds to the file, in one piece, once all the data has come.
    Append { path: OsText, mode: Option<u32>, create_new: bool },
    /// An `OsText`: where the path leads, whether or not that exists.
    RealPath { path: OsText },
    /// A `Metadata`, of a link itself unless `follow`.
    Stat { path: OsText, follow: bool },
    /// `()`, then a name and a `Metadata` for each entry, by name, and an end.
    List { path: OsText },
    /// `()`, then a path beneath the folder and its [`FileChange`], until the caller hangs up.
    Watch { path: OsText, recursive: bool },
    /// `()`. Makes missing parents too.
    MakeDirectory { path: OsText },
    /// `()`
    Rename { from: OsText, to: OsText },
    /// `()`
    Remove { path: OsText, recursive: bool },
    /// A `Metadata`, then the tree.
    #[serde(rename = "send_edits")]
    SendTree { path: OsText },
    /// `()`; the caller sends a tree; then `()`. If `path` is a folder and there is a `name`, the
    /// tree goes into the folder under that name.
    #[serde(rename = "receive_edits")]
    ReceiveTree { path: OsText, name: Option<OsText> },
}

/// What a path is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A folder.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A device, pipe or socket.
    Other,
}

/// What has happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileChange {
    /// It was made, or moved here.
    Created,
    /// Its contents changed.
    Written,
    /// It was removed.
    Removed,
    /// It was moved away.
    Renamed,
    /// Its mode, owner or times changed.
    Attributes,
}

/// Facts about a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Metadata {
    /// What it is.
    pub kind: FileKind,
    /// Its size in bytes.
    pub size: u64,
    /// Its permission bits.
    pub mode: u32,
    /// When it was last modified, in milliseconds since 1970.
    pub modified_at_ms: i64,
    /// What a link says, with invalid UTF-8 replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Its owner inside the sandbox: a name, or else a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Its group, likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

#[doc(hidden)]
impl From<&std::fs::Metadata> for Metadata {
    fn from(metadata: &std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let kind = match metadata.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Directory,
            kind if kind.is_symlink() => FileKind::Symlink,
            _ => FileKind::Other,
        };
        let seconds_in_ms = metadata.mtime().saturating_mul(1000);
        Self {
            kind,
            size: metadata.len(),
            mode: metadata.mode() & 0o7777,
            modified_at_ms: seconds_in_ms.saturating_add(metadata.mtime_nsec() / 1_000_000),
            target: None,
            owner: None,
            group: None,
        }
    }
}
