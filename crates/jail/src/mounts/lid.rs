//! What a cover shows in place of a path.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub enum Lid {
    /// What is there, but read-only.
    Seal,
    /// Something that cannot be opened.
    Mask,
    /// An empty, read-only file; or such a folder, with an empty file at each of these paths.
    Blank(Vec<PathBuf>),
    /// A read-only file with this text.
    Text(OsString),
    /// A link to a file of the same name in [`Lid::DRAFTS`], which is in memory and writable. Unlike
    /// a mount, that file can be saved by renaming. It gets the text when the cover is put on, and
    /// whenever the text `is_new`.
    Draft { text: String, is_new: bool },
    /// The folder that is at this path inside, writable. Without one it is a seal.
    Copy(PathBuf),
}

impl Lid {
    /// From a covered file's folder. It must exist.
    pub const DRAFTS: &str = "belljar/drafts";

    /// Whether it is there only to keep the workload from writing.
    pub fn only_protects(&self) -> bool {
        matches!(self, Self::Seal | Self::Draft { .. } | Self::Copy(_))
    }

    pub(super) fn encode(&self) -> (&'static str, OsString) {
        match self {
            Self::Seal => ("seal", OsString::new()),
            Self::Mask => ("mask", OsString::new()),
            Self::Blank(files) => {
                let files: Vec<_> = files.iter().map(|file| file.as_os_str()).collect();
                ("blank", files.join("\n".as_ref()))
            }
            Self::Text(text) => ("text", text.clone()),
            Self::Draft { text, .. } => ("draft", text.into()),
            Self::Copy(folder) => ("copy", folder.into()),
        }
    }

    pub(super) fn decode(kind: &str, detail: &OsStr) -> Option<Self> {
        Some(match kind {
            "seal" => Self::Seal,
            "mask" => Self::Mask,
            "blank" => {
                let lines = detail.as_bytes().split(|byte| *byte == b'\n');
                Self::Blank(
                    lines
                        .filter(|it| !it.is_empty())
                        .map(|it| OsStr::from_bytes(it).into())
                        .collect(),
                )
            }
            "text" => Self::Text(detail.into()),
            "draft" => Self::Draft { text: detail.to_str()?.to_owned(), is_new: true },
            "copy" => Self::Copy(detail.into()),
            _ => return None,
        })
    }
}
