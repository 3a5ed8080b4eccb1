//! Copies a file or a folder over a connection, with its modes, times and links.
//!
//! Entries travel depth first and carry one name each, never a path. Both ends work through
//! directory handles and follow no link, so neither a hostile sender nor a concurrent writer can
//! lead them out of the tree.

mod receive;
mod send;

use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

pub use receive::receive;
use rustix::fs::{Mode, OFlags};
pub use send::{Filter, send};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, OsText, Result};

/// Each level holds a descriptor open.
const DEEPEST: usize = 256;

/// The receiver ignores the name of the first entry.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// Followed by its entries and an end.
    Directory {
        name: OsText,
        mode: u32,
    },
    /// Followed by its data and an end.
    File {
        name: OsText,
        mode: u32,
        modified: (i64, i64),
    },
    Link {
        name: OsText,
        target: OsText,
    },
}

pub fn open_directory(parent: impl AsFd, name: &OsStr) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, name, flags, Mode::empty())
}

pub fn check_depth(depth: usize, path: &Path) -> Result<()> {
    if depth < DEEPEST {
        return Ok(());
    }
    let message = format!("{} is more than {DEEPEST} folders deep", path.display());
    Err(Error::new(ErrorCode::LimitExceeded, message))
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::blocking::Connection;

    /// Plays a hostile sender: a folder that holds `entries`.
    fn receive_folder(destination: &Path, entries: &[Entry]) -> Result<()> {
        let (near, far) = UnixStream::pair().unwrap();
        let mut sender = Connection::new(far);
        sender.queue(&Entry::Directory { name: "x".into(), mode: 0o755 }).unwrap();
        for entry in entries {
            sender.queue(entry).unwrap();
            if let Entry::File { .. } = entry {
                sender.queue_all(&b"planted"[..], &mut |_| {}, |_| unreachable!()).unwrap();
            }
        }
        sender.queue_end();
        sender.queue_end();
        sender.flush().unwrap();
        receive(&mut Connection::new(near), destination, &mut |_| {})
    }

    fn file(name: &str) -> Entry {
        Entry::File { name: name.into(), mode: 0o6755, modified: (0, 0) }
    }

    #[test]
    fn a_name_cannot_leave_the_destination() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("outside");
        for name in ["../outside", outside.to_str().unwrap(), "..", ""] {
            assert!(receive_folder(&root.path().join("in"), &[file(name)]).is_err(), "{name}");
        }
        assert!(!outside.exists());
        receive_folder(&root.path().join("in"), &[file("fine")]).unwrap();
    }

    #[test]
    fn a_link_is_never_written_through() {
        let root = tempfile::tempdir().unwrap();
        let link = |name: &str| Entry::Link { name: name.into(), target: root.path().into() };
        let folder = Entry::Directory { name: "a".into(), mode: 0o755 };
        receive_folder(&root.path().join("in"), &[link("a"), folder, file("f")]).unwrap();
        assert!(!root.path().join("f").exists());
        let written = std::fs::metadata(root.path().join("in/a/f")).unwrap();
        assert_eq!(crate::Metadata::from(&written).mode, 0o755);
    }
}
