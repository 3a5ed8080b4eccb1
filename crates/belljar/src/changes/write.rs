//! Writes differences to the host. Each appears whole, and none is reached through a link.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;

use belljar_wire::{AtomicFile, Error, MOST_FLUSHED_SINGLY, Result};
use rustix::fs::{self, AtFlags, Mode};
use rustix::io::Errno;

use super::difference::{Comparison, Difference, Version};
use crate::volume::{Cursor, Dir, Intent, Kind, Node, attributes, copy_contents};

/// Begins the name that an entry has until it is ready. The next apply removes one that is left.
const STAGING: &str = ".belljar-apply-";

struct Writer {
    host: Cursor,
    held: Cursor,
    /// The top of the host folder, whose owner gets the new files.
    top: Node,
    staging: OsString,
    flushes_singly: bool,
}

pub(super) fn is_staging_name(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(STAGING.as_bytes())
}

/// When it returns, the files are on the disk, and the sandbox's copies can go.
pub(super) fn write(comparison: &Comparison, taken: &[&Difference], sandbox: &str) -> Result<()> {
    let failed = |cause| Error::io("write to", &comparison.host, cause);
    let top = Dir::open(&comparison.host, Intent::Read).map_err(failed)?;
    let mut writer = Writer {
        host: Cursor::open(std::slice::from_ref(&comparison.host), Intent::Write)
            .map_err(failed)?,
        held: Cursor::open(&comparison.held, Intent::Read).map_err(failed)?,
        top: top.node,
        staging: format!("{STAGING}{sandbox}").into(),
        flushes_singly: taken.len() <= MOST_FLUSHED_SINGLY,
    };
    let place = |difference: &Difference| comparison.host.join(&difference.path);
    let goes = |it: &&&Difference| {
        it.new.is_none() || it.old.is_some() && it.was_folder() != it.is_folder()
    };
    for difference in taken.iter().rev().filter(goes) {
        writer.remove(difference).map_err(|cause| Error::io("remove", place(difference), cause))?;
    }
    // Ignore files come last: they decide what an apply takes, also one that finishes this one.
    let mut coming: Vec<_> = taken.iter().filter_map(|it| Some((*it, it.new?))).collect();
    coming.sort_by_key(|(it, new)| !new.is_folder() && it.path.ends_with(".gitignore"));
    for (difference, new) in coming {
        writer
            .put(difference, new)
            .map_err(|cause| Error::io("write", place(difference), cause))?;
    }
    if writer.flushes_singly {
        Ok(())
    } else {
        fs::syncfs(&top).map_err(|cause| failed(cause.into()))
    }
}

impl Writer {
    fn remove(&mut self, difference: &Difference) -> io::Result<()> {
        let (host, name) = self.host.parent_of(&difference.path)?;
        let flags = if difference.was_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        match fs::unlinkat(host.top(), name, flags) {
            Err(Errno::NOENT) => {}
            removed => removed?,
        }
        if self.flushes_singly { Ok(fs::fsync(host.top())?) } else { Ok(()) }
    }

    fn put(&mut self, difference: &Difference, new: Version) -> io::Result<()> {
        let (host, name) = self.host.parent_of(&difference.path)?;
        let (host, mode) = (host.top(), Mode::from_raw_mode(new.mode));
        if difference.was_folder() && new.is_folder() {
            let folder = host.child(name)?;
            let handle = folder.as_fd().try_clone_to_owned()?;
            set_folder_mode(folder, mode)?;
            return if self.flushes_singly { Ok(fs::fsync(handle)?) } else { Ok(()) };
        }
        let (held, node) = self.held.parent_of(&difference.path)?.0.get(name)?;
        let (old, staging) = (host.find(name)?, self.staging.as_os_str());
        clear(host, staging);
        let staged = (|| {
            match new.kind {
                Kind::Folder => set_folder_mode(host.make_child(staging)?, mode)?,
                Kind::Link => fs::symlinkat(held.link_target(name)?, host, staging)?,
                _ => {
                    let mut file = AtomicFile::create_in(host, staging)?;
                    held.with_file(name, |contents| copy_contents(&contents, file.file()))?;
                    // Those of the sandbox's file were in no diff, so the host's file keeps its own.
                    if let Ok(original) = host.file(name) {
                        let _ = attributes::copy_extended(original, file.file());
                    }
                    file.set_mode(new.mode)?;
                    if self.flushes_singly {
                        file.file().sync_data()?;
                    }
                    file.commit()?;
                }
            }
            // In root's sandbox, the workload's files are root's on the disk.
            let owner = old.filter(|_| node.stat.st_uid != 0).unwrap_or(self.top);
            attributes::copy_owner(&owner, host, staging)?;
            fs::renameat(host, staging, host, name)?;
            if self.flushes_singly { Ok(fs::fsync(host)?) } else { Ok(()) }
        })();
        staged.inspect_err(|_| clear(host, staging))
    }
}

/// A setgid bit that the host has given it stays.
fn set_folder_mode(folder: Dir, mode: Mode) -> io::Result<()> {
    let inherited = folder.node.mode() & Mode::SGID;
    folder.close_as(mode | inherited)
}

fn clear(folder: &Dir, name: &OsStr) {
    if fs::unlinkat(folder, name, AtFlags::empty()) == Err(Errno::ISDIR) {
        let _ = fs::unlinkat(folder, name, AtFlags::REMOVEDIR);
    }
}
