//! A whole file or folder over a connection: an edit for the top, one for each entry, and an end.

use std::path::Path;

use super::walk::Walk;
use super::{Dir, Edit, Folder, Found, Kind, LeftOut, Writer};
use super::{contents, failed, refused, stays_inside};
use crate::blocking::Connection;
use crate::{Error, OsText, Result};

/// Sends `source`, following it if it is itself a link. `progress` hears the files' bytes.
pub fn send(
    peer: &mut Connection,
    source: &Path,
    is_left_out: LeftOut<'_>,
    progress: &mut dyn FnMut(u64),
) -> Result<()> {
    let unreadable = |cause| Error::io("read", source, cause);
    let real = source.canonicalize().map_err(unreadable)?;
    let parent = Dir::around(&real).map_err(unreadable)?;
    let name = real.file_name().unwrap_or(".".as_ref());
    if !matches!(parent.entry(name).map_err(unreadable)?.1.kind, Kind::File | Kind::Folder) {
        return Err(Error::invalid(format!("{} is not a file or a folder", source.display())));
    }
    let visit = &mut |Found { path, entry, node, holder, name }: Found<'_>| {
        let unreadable = |cause| failed("read", source, path, cause);
        peer.queue(&(OsText::from(path), entry, false))?;
        if node.kind == Kind::File {
            let file = holder.file(name).map_err(unreadable)?;
            contents::queue_stretches(peer, &file, progress, unreadable)?;
            peer.queue_end();
        }
        Ok(())
    };
    Walk { shown: source, is_left_out, visit }.entry(&parent, name, "".as_ref())?;
    peer.queue_end();
    peer.flush()
}

/// Writes a tree as `destination`, merging with a folder that is there. `progress` hears the files'
/// bytes.
pub fn receive(
    peer: &mut Connection,
    destination: &Path,
    progress: &mut dyn FnMut(u64),
) -> Result<()> {
    let unwritable = |cause| Error::io("write", destination, cause);
    let absolute = std::path::absolute(destination).map_err(unwritable)?;
    let mut writer = Writer::new(Dir::around(&absolute).map_err(unwritable)?);
    let top = Path::new(absolute.file_name().unwrap_or_default());
    let mut put = |peer: &mut Connection, place: &Path, (path, entry, _): Edit| {
        let unwritable = |cause| failed("write", destination, path.path(), cause);
        let entry = entry.ok_or_else(|| Error::protocol("a removal in a copy"))?;
        let admit = |count, _| {
            progress(count);
            Ok(())
        };
        writer.put(place, &entry, unwritable, |file| {
            contents::receive(peer, Some(file), admit, unwritable)
        })
    };
    // The sender has no say in the top's name.
    let (_, entry, _): Edit = peer.receive()?;
    put(peer, top, (OsText::default(), entry, false))?;
    while let Some(edit) = peer.frame()?.item::<Edit>()? {
        if !stays_inside(edit.0.path()) {
            return Err(refused(edit.0.path()));
        }
        put(peer, &top.join(&edit.0.0), edit)?;
    }
    writer.finish().map_err(unwritable)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::super::Entry;
    use super::*;

    const FOLDER: Entry = Entry::Folder { mode: 0o755 };
    const FILE: Entry = Entry::File { mode: 0o6755, size: 7, modified: (0, 0), changed: (0, 0) };

    /// Plays a hostile sender: a folder that holds `entries`.
    fn receive_folder(destination: &Path, entries: &[(&str, Option<Entry>)]) -> Result<()> {
        let (near, far) = UnixStream::pair().unwrap();
        let mut sender = Connection::new(far);
        for (path, entry) in [("x", Some(FOLDER))].iter().chain(entries) {
            sender.queue(&(path, entry, false)).unwrap();
            if *entry == Some(FILE) {
                sender.queue(&0).unwrap();
                sender.queue_all(&b"planted"[..], &mut |_| {}, |_| unreachable!()).unwrap();
                sender.queue_end();
            }
        }
        sender.queue_end();
        sender.flush().unwrap();
        receive(&mut Connection::new(near), destination, &mut |_| {})
    }

    #[test]
    fn a_path_cannot_leave_the_destination() {
        let root = tempfile::tempdir().unwrap();
        let (inside, outside) = (root.path().join("in"), root.path().join("outside"));
        for path in ["../outside", outside.to_str().unwrap(), "..", ""] {
            assert!(receive_folder(&inside, &[(path, Some(FILE))]).is_err(), "{path}");
        }
        assert!(!outside.exists());
        receive_folder(&inside, &[("fine", Some(FILE))]).unwrap();
        assert!(receive_folder(&inside, &[("fine", None)]).is_err());
        assert!(inside.join("fine").exists());
    }

    #[test]
    fn a_link_is_never_written_through() {
        let root = tempfile::tempdir().unwrap();
        let inside = root.path().join("in");
        let link = ("a", Some(Entry::Link { target: root.path().into() }));
        assert!(receive_folder(&inside, &[link.clone(), ("a/f", Some(FILE))]).is_err());
        receive_folder(&inside, &[link, ("a", Some(FOLDER)), ("a/f", Some(FILE))]).unwrap();
        assert!(!root.path().join("f").exists());
        let written = std::fs::metadata(inside.join("a/f")).unwrap();
        assert_eq!(crate::Metadata::from(&written).mode, 0o755);
    }
}
