//! Turns one tree into another over a link. The receiver follows no link and leaves no path
//! unchecked, since the sender may be a sandbox.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use belljar_wire::blocking::Connection;
use belljar_wire::{AtomicFile, Error, OsText, Result};
use rustix::fs::{self, Mode, Timespec, Timestamps};

use super::allowance::Allowance;
use super::contents;
use super::survey::{Entry, Survey, Withheld};
use crate::store::remove_tree;
use crate::volume::{Cursor, Dir, Intent, attributes};

/// A path, what is to be there, and whether it had something before. A file's contents follow.
type Edit = (OsText, Option<Entry>, bool);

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
                contents::send(peer, &file, |cause| failed(path, cause))?;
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
    is_withheld: Withheld<'_>,
    mut allowance: Allowance,
) -> Result<usize> {
    let failed = |path: &Path, cause| Error::io("write", top.join(path), cause);
    let open = || {
        Cursor::open(&[top.to_owned()], Intent::Write).map_err(|cause| failed("".as_ref(), cause))
    };
    let (mut cursor, mut modes, mut count) = (open()?, BTreeMap::new(), 0);
    while let Some((path, entry, existed)) = peer.frame()?.item::<Edit>()? {
        let path = path.path();
        allowance.take_entry(path, entry.as_ref())?;
        count += 1;
        if is_withheld(path, entry.as_ref().is_some_and(Entry::is_folder)) {
            if matches!(entry, Some(Entry::File { .. })) {
                contents::receive(peer, None, &mut allowance, |cause| failed(path, cause))?;
            }
            continue;
        }
        let (folder, name) = cursor.parent_of(path).map_err(|cause| failed(path, cause))?;
        let folder = folder.top();
        match entry {
            Some(Entry::File { mode, modified: (tv_sec, tv_nsec), .. }) => {
                let mut file = AtomicFile::create_in(folder.as_fd(), name)
                    .map_err(|cause| failed(path, cause))?;
                contents::receive(peer, Some(file.file()), &mut allowance, |cause| {
                    failed(path, cause)
                })?;
                if target == Target::Layer && existed && came_from_beneath(folder, name) {
                    attributes::set_copied_up(file.file()).map_err(|cause| failed(path, cause))?;
                }
                finish(file, folder, name, mode, Timespec { tv_sec, tv_nsec })
            }
            Some(Entry::Folder { mode }) => {
                modes.insert(path.to_owned(), Mode::from_raw_mode(mode & 0o1777));
                make_folder(folder, name, target)
            }
            Some(Entry::Link { target }) => {
                clear(folder, name).and_then(|()| Ok(fs::symlinkat(&*target, folder, name)?))
            }
            None if target == Target::Layer => {
                clear(folder, name).and_then(|()| folder.make_whiteout(name))
            }
            None => clear(folder, name),
        }
        .map_err(|cause| failed(path, cause))?;
    }
    // Last and deepest first, since a mode may forbid what came after it.
    drop(cursor);
    let mut cursor = open()?;
    for (path, mode) in modes.iter().rev() {
        let set = cursor
            .parent_of(path)
            .and_then(|(folder, name)| folder.top().child(name)?.close_as(*mode));
        set.map_err(|cause| failed(path, cause))?;
    }
    Ok(count)
}

/// Of a file that the sender had already. The mark shows a conflict if the user has deleted it.
fn came_from_beneath(layer: &Dir, name: &OsStr) -> bool {
    match layer.file(name) {
        Ok(earlier) => attributes::is_copied_up(earlier),
        Err(cause) => cause.kind() == io::ErrorKind::NotFound,
    }
}

fn finish(
    mut file: AtomicFile,
    folder: &Dir,
    name: &OsStr,
    mode: u32,
    time: Timespec,
) -> io::Result<()> {
    fs::futimens(file.file(), &Timestamps { last_access: time, last_modification: time })?;
    file.set_mode(mode & 0o777)?;
    if folder.find(name)?.is_some_and(|node| node.is_folder()) {
        clear(folder, name)?;
    }
    file.commit()
}

fn make_folder(folder: &Dir, name: &OsStr, target: Target) -> io::Result<()> {
    let found = folder.find(name)?;
    if found.is_some_and(|node| node.is_folder()) {
        return Ok(());
    }
    clear(folder, name)?;
    let made = folder.make_child(name)?;
    match target {
        // What it replaces hid whatever is beneath.
        Target::Layer if found.is_some() => attributes::set_opaque(&made),
        Target::Layer => attributes::set_copied_up(&made),
        Target::Plain => Ok(()),
    }
}

fn clear(folder: &Dir, name: &OsStr) -> io::Result<()> {
    let held = PathBuf::from(format!("/proc/self/fd/{}", folder.as_fd().as_raw_fd()));
    remove_tree(&held.join(name)).map_err(io::Error::other)
}
