//! Turns one tree into another over a link. The sender may be a sandbox.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use belljar_storage::{Cursor, attributes, remove_tree};
use belljar_wire::blocking::Connection;
use belljar_wire::tree::{Dir, Edit, Entry, Intent, LeftOut, Writer, contents};
use belljar_wire::{Error, OsText, Result};

use super::allowance::Allowance;
use super::survey::Survey;

/// What even one byte takes on a disk.
const LEAST_BLOCK: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Plain,
    /// It lies over other folders, so what is removed needs a whiteout.
    Layer,
}

/// Sends what makes `old` into `new`, which is a survey of `layers`. Each edit comes after those
/// of the folders that hold it.
pub(super) fn send(
    peer: &mut Connection,
    layers: &[PathBuf],
    old: &Survey,
    new: &Survey,
    is_same: fn(&Entry, &Entry) -> bool,
) -> Result<()> {
    let is_folder =
        |path: &Path| path.as_os_str().is_empty() || new.0.get(path).is_some_and(Entry::is_folder);
    let removed = old
        .0
        .keys()
        .filter(|path| !new.0.contains_key(*path) && path.parent().is_some_and(is_folder));
    let changed = new
        .0
        .iter()
        .filter(|(path, entry)| old.0.get(*path).is_none_or(|old| !is_same(old, entry)));
    let mut edits = BTreeMap::new();
    for path in removed.chain(changed.map(|(path, _)| path)) {
        for path in path.ancestors().filter(|path| !path.as_os_str().is_empty()) {
            if edits.insert(path, new.0.get(path)).is_some() {
                break;
            }
        }
    }

    let failed = |path: &Path, cause| Error::io("read", layers[layers.len() - 1].join(path), cause);
    let mut cursor =
        Cursor::open(layers, Intent::Read).map_err(|cause| failed("".as_ref(), cause))?;
    for (path, entry) in edits {
        let edit = |entry| (OsText::from(path), entry, old.0.contains_key(path));
        let Some(Entry::File { .. }) = entry else {
            peer.queue(&edit(entry))?;
            continue;
        };
        let opened = cursor
            .parent_of(path)
            .and_then(|(folder, name)| folder.get(name)?.0.with_file(name, Ok));
        match opened {
            // It has gone since the survey.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => peer.queue(&edit(None))?,
            opened => {
                let file = opened.map_err(|cause| failed(path, cause))?;
                peer.queue(&edit(entry))?;
                contents::queue_stretches(peer, &file, &mut |_| {}, |cause| failed(path, cause))?;
                peer.queue_end();
            }
        }
    }
    peer.queue_end();
    peer.flush()
}

/// Returns how many edits there were.
pub(super) fn receive(
    peer: &mut Connection,
    top: &Path,
    target: Target,
    is_withheld: LeftOut<'_>,
    mut allowance: Allowance,
) -> Result<usize> {
    let unwritable = |cause| Error::io("write", top, cause);
    let (mut writer, mut count) =
        (Writer::new(Dir::open(top, Intent::Write).map_err(unwritable)?), 0);
    while let Some((path, entry, _)) = peer.frame()?.item::<Edit>()? {
        let (path, is_file) = (path.path(), matches!(entry, Some(Entry::File { .. })));
        let failed = |cause| Error::io("write", top.join(path), cause);
        allowance.take_entry(path, entry.as_ref())?;
        count += 1;
        let admit = |bytes: u64, is_hole| {
            allowance.take_data(if is_hole { 0 } else { bytes.next_multiple_of(LEAST_BLOCK) })
        };
        if is_withheld(path, entry.as_ref().is_some_and(Entry::is_folder)) {
            if is_file {
                contents::receive(peer, None, admit, failed)?;
            }
            continue;
        }
        let (folder, name) = writer.parent_of(path).map_err(failed)?;
        make_way(folder, name, entry.as_ref(), target).map_err(failed)?;
        let Some(entry) = entry else { continue };
        writer.put(path, &entry, failed, |file| {
            contents::receive(peer, Some(file), admit, failed).map(drop)
        })?;
    }
    writer.finish().map(|()| count).map_err(unwritable)
}

/// Removes what `entry` cannot replace, and leaves the marks that a layer needs.
fn make_way(folder: &Dir, name: &OsStr, entry: Option<&Entry>, target: Target) -> io::Result<()> {
    let was_folder = folder.find(name)?.map(|node| node.is_folder());
    if let (Some(Entry::Folder { .. }), Some(true))
    | (Some(Entry::File { .. }), None | Some(false)) = (entry, was_folder)
    {
        return Ok(());
    }
    let held = PathBuf::from(format!("/proc/self/fd/{}", folder.as_fd().as_raw_fd()));
    remove_tree(&held.join(name)).map_err(io::Error::other)?;
    match entry {
        _ if target == Target::Plain => Ok(()),
        None => folder.make_whiteout(name),
        // What it replaces hid whatever is beneath.
        Some(Entry::Folder { .. }) if was_folder.is_some() => {
            attributes::set_opaque(folder.make_child(name)?)
        }
        Some(Entry::Folder { .. }) => attributes::set_copied_up(folder.make_child(name)?),
        Some(_) => Ok(()),
    }
}
