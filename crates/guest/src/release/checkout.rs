//! Makes a private copy of a release. Hard links would be quicker, but a program that wrote to one
//! of its files would change every other checkout.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::Path;

use belljar_wire::release::{Content, Donor, Item, Manifest};
use belljar_wire::{Error, Flush, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::store::Store;
use super::{disk, recycle};

const NANOSECONDS: i64 = 1_000_000_000;

/// `flush` hears of what is new. A donor's files are as lasting as the donor was.
pub fn make(
    store: &Store,
    release: &str,
    folder: &Path,
    donor: Option<Donor>,
    flush: &mut Flush,
) -> Result<()> {
    let wanted = store.manifest(release)?;
    disk::touch(&store.manifest_path(release));
    disk::remove(folder)?;
    folder.parent().map(disk::make_folder).transpose()?;
    flush.name(folder);
    let reused = donor.and_then(|donor| {
        let reused = reuse(store, &donor, &wanted, folder, flush);
        if !donor.keeps_outputs {
            let _ = disk::remove(&store.path(&donor.folder));
        }
        reused
    });
    let is_there = match reused {
        Some(is_there) => is_there,
        // A donor only saves time.
        None => {
            disk::remove(folder).and_then(|()| disk::make_folder(folder))?;
            vec![false; wanted.items.len()]
        }
    };
    for (item, _) in wanted.items.iter().zip(is_there).filter(|(_, is_there)| !is_there) {
        if let Err(error) = create(store, item, folder) {
            return Err(if store.remove_damaged(&wanted) { store.forget(release) } else { error });
        }
        match item.content {
            Content::File { .. } => flush.file(&folder.join(&item.path)),
            _ => flush.name(&folder.join(&item.path)),
        }
    }
    Ok(())
}

/// Makes `folder` of the donor's files, and says which of the `wanted` items it now has.
fn reuse(
    store: &Store,
    donor: &Donor,
    wanted: &Manifest,
    folder: &Path,
    flush: &mut Flush,
) -> Option<Vec<bool>> {
    let old = store.manifest(&donor.release).ok()?;
    let moved =
        recycle::take(&store.path(&donor.folder), &old, folder, donor.keeps_outputs).ok()?;
    let (places, mut is_there) = (wanted.index(), vec![false; wanted.items.len()]);
    // Backwards, so that a folder is empty by the time that it is removed.
    for (item, _) in old.items.iter().zip(moved).rev().filter(|(_, was_moved)| *was_moved) {
        let found = places.get(&*item.path).map(|place| (*place, &wanted.items[*place].content));
        match found.filter(|(_, content)| content.is_same_as(&item.content)) {
            None => {
                disk::remove(&folder.join(&item.path)).ok()?;
                flush.name(&folder.join(&item.path));
            }
            Some((place, content)) => {
                if *content != item.content {
                    set_time(&folder.join(&item.path), content).ok()?;
                }
                is_there[place] = true;
            }
        }
    }
    Some(is_there)
}

fn create(store: &Store, item: &Item, folder: &Path) -> Result<()> {
    let path = folder.join(&item.path);
    let created = match &item.content {
        Content::Folder => fs::DirBuilder::new().mode(0o755).create(&path),
        Content::Link { target } => symlink(target, &path),
        Content::File { digest, size, mode, .. } => {
            copy(&store.object(digest), &path, *size, *mode)
                .and_then(|()| set_time(&path, &item.content))
        }
    };
    created.map_err(|cause| Error::io("write", &path, cause))
}

fn copy(object: &Path, path: &Path, size: u64, mode: u32) -> io::Result<()> {
    let (mut source, mut file) = (File::open(object)?, File::create_new(path)?);
    file.set_permissions(Permissions::from_mode(mode & 0o777))?;
    match io::copy(&mut source, &mut file)? {
        length if length == size => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// A later write changes the time, which is how an untouched file is known.
fn set_time(path: &Path, content: &Content) -> io::Result<()> {
    let Content::File { modified_ns, .. } = content else { return Ok(()) };
    let time = Timespec {
        tv_sec: modified_ns.div_euclid(NANOSECONDS),
        tv_nsec: modified_ns.rem_euclid(NANOSECONDS),
    };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
