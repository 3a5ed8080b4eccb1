//! The one way in which a tree travels: for `cp`, deploys, remote mirrors and uploaded archives.
//!
//! A [`walk`] finds its entries, each crosses a connection as an [`Edit`], and a [`Writer`] puts
//! them in place. Both ends work through [`Dir`]s and follow no link, so neither a hostile sender
//! nor a concurrent writer can lead them out of the tree.

pub mod contents;
mod copy;
mod dir;
mod walk;
mod writer;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::copy::{receive, send};
pub use self::dir::{Dir, Intent, Kind, Node};
pub use self::walk::{Folder, Found, LeftOut, walk};
pub use self::writer::Writer;
use crate::{Error, OsText};

/// Seconds and nanoseconds since 1970.
type Time = (i64, i64);

/// Pipes, sockets and devices do not travel. A mirror's far end stores these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Folder { mode: u32 },
    File { mode: u32, size: u64, modified: Time, changed: Time },
    Link { target: OsText },
}

/// A path beneath the top, what is to be there, and whether the receiver is known to have something
/// there already. A file's [`contents`] follow it, and a folder comes before what it holds.
pub type Edit = (OsText, Option<Entry>, bool);

impl Entry {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// Whether it is nothing but names.
pub fn stays_inside(path: &Path) -> bool {
    let mut names = path.as_os_str().as_bytes().split(|byte| *byte == b'/');
    names.all(|name| !matches!(name, b"" | b"." | b".."))
}

/// The error for a path that no honest peer sends.
pub fn refused(path: &Path) -> Error {
    Error::protocol(format_args!("the path {:.200}", format!("{path:?}")))
}

/// As [`Error::io`], for a `path` beneath `top` that may be empty.
fn failed(operation: &str, top: &Path, path: &Path, cause: std::io::Error) -> Error {
    Error::io(operation, top.join(path).components().as_path(), cause)
}
