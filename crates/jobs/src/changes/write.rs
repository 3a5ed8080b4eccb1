//! Writes differences to the host. Each appears whole, none is reached through a link, and none
//! replaces what the host has saved since the comparison.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use belljar_storage::snapshot::STAGING;
use belljar_storage::{Cursor, Dir, Intent, Kind, Node, attributes, copy_contents};
use belljar_wire::{AtomicFile, Error, MOST_FLUSHED_SINGLY, Result, Stamp, Swap};
use rustix::fs::{self, AtFlags, Mode};
use rustix::io::Errno;

use super::difference::{Comparison, Difference, Version};
use super::guard::{Guard, Refusal};
use super::scan::has_vanished;

/// For a save that an apply had moved aside when it was killed.
const RESCUED: &str = "saved-during-apply";

enum Outcome {
    /// With the stamp of the file or link that was written.
    Done(Option<Stamp>),
    Refused(Refusal),
}

struct Writer {
    host: Cursor,
    held: Cursor,
    /// The top of the host folder, whose owner gets the new files.
    top: Node,
    staging: OsString,
    flushes_singly: bool,
    is_forced: bool,
}

/// Returns the refusal, if any, of each difference. The others that are `taken` are on the disk by
/// then, and the sandbox's copies can go.
pub(super) fn write(
    comparison: &Comparison,
    taken: &[bool],
    sandbox: &str,
    is_forced: bool,
) -> Result<Vec<Option<Refusal>>> {
    let failed = |cause| Error::io("write to", &comparison.host, cause);
    let top = Dir::open(&comparison.host, Intent::Read).map_err(failed)?;
    let all = comparison.differences.iter().enumerate();
    let taken: Vec<_> = all.filter(|(index, _)| taken[*index]).collect();
    let mut writer = Writer {
        host: Cursor::open(std::slice::from_ref(&comparison.host), Intent::Write)
            .map_err(failed)?,
        held: Cursor::open(&comparison.held, Intent::Read).map_err(failed)?,
        top: top.node,
        staging: format!("{STAGING}{sandbox}").into(),
        flushes_singly: taken.len() <= MOST_FLUSHED_SINGLY,
        is_forced,
    };
    let place = |path: &Path| comparison.host.join(path);
    for path in &comparison.leftovers {
        writer.sweep(path).map_err(|cause| Error::io("remove", place(path), cause))?;
    }
    let (mut refusals, mut written) = (vec![None; comparison.differences.len()], Vec::new());
    let mut settle = |operation, index: usize, act: &mut dyn FnMut() -> io::Result<Outcome>| {
        let path: &PathBuf = &comparison.differences[index].path;
        if refusals[index].is_none() {
            match act() {
                Ok(Outcome::Done(stamp)) => written.extend(stamp.map(|it| (index, path, it))),
                Ok(Outcome::Refused(refusal)) => refusals[index] = Some(refusal),
                Err(cause) if has_vanished(&cause) => refusals[index] = Some(Refusal::Changed),
                Err(cause) => return Err(Error::io(operation, place(path), cause)),
            }
        }
        Ok(())
    };
    for (index, difference) in taken.iter().rev().filter(|(_, it)| goes_first(it)) {
        settle("remove", *index, &mut || writer.remove(difference))?;
    }
    // Ignore files come last: they decide what an apply takes, also one that finishes this one.
    let mut coming: Vec<_> = taken.iter().filter_map(|(at, it)| Some((*at, it, it.new?))).collect();
    coming.sort_by_key(|(_, it, new)| !new.is_folder() && it.path.ends_with(".gitignore"));
    for (index, difference, new) in coming {
        settle("write", index, &mut || writer.put(difference, new))?;
    }
    if !writer.flushes_singly {
        fs::syncfs(&top).map_err(|cause| failed(cause.into()))?;
    }
    // An editor that has saved over one of them meanwhile may never have shown it.
    for (index, path, stamp) in written {
        let now = writer.host.parent_of(path).map(|(host, name)| Stamp::at(host.top(), name));
        if now.ok().flatten() != Some(stamp) {
            refusals[index] = Some(Refusal::Changed);
        }
    }
    Ok(refusals)
}

fn goes_first(difference: &Difference) -> bool {
    let Difference { old, new, .. } = difference;
    new.is_none() || old.is_some() && difference.was_folder() != difference.is_folder()
}

impl Writer {
    fn sweep(&mut self, path: &Path) -> io::Result<()> {
        let (host, aside) = self.host.parent_of(path)?;
        let marks: Vec<_> = aside.to_str().unwrap_or_default().split('+').skip(1).collect();
        let is_marked = |stamp: Stamp| marks.contains(&&*stamp.text());
        let is_spare =
            |name: &OsStr| marks.is_empty() || Stamp::at(host.top(), name).is_some_and(is_marked);
        Swap { folder: host.top().as_fd(), name: RESCUED.as_ref(), aside }
            .finish(is_spare)
            .map(drop)
    }

    fn remove(&mut self, difference: &Difference) -> io::Result<Outcome> {
        let (host, name) = self.host.parent_of(&difference.path)?;
        let host = host.top();
        let refusal = if difference.was_folder() {
            match fs::unlinkat(host, name, AtFlags::REMOVEDIR) {
                Ok(()) | Err(Errno::NOENT) => None,
                Err(Errno::NOTEMPTY) => Some(Refusal::Changed),
                Err(cause) => return Err(cause.into()),
            }
        } else if host.find(name)?.is_some() {
            let aside = &marked_name(&self.staging, [difference.seen.map(|(_, it)| it), None]);
            let swap = Swap { folder: host.as_fd(), name, aside };
            let guard = Guard { host, swap, difference, is_forced: self.is_forced };
            guard.conclude(guard.swap.remove(|name| guard.is_as_seen(name)), None)?
        } else {
            None
        };
        if self.flushes_singly {
            fs::fsync(host)?;
        }
        Ok(refusal.map_or(Outcome::Done(None), Outcome::Refused))
    }

    fn put(&mut self, difference: &Difference, new: Version) -> io::Result<Outcome> {
        let (host, name) = self.host.parent_of(&difference.path)?;
        let (host, mode) = (host.top(), Mode::from_raw_mode(new.mode));
        let (old, staging) = (host.find(name)?, self.staging.as_os_str());
        if new.is_folder() && (difference.was_folder() || old.is_some_and(|it| it.is_folder())) {
            let folder = host.child(name)?;
            let handle = folder.as_fd().try_clone_to_owned()?;
            set_folder_mode(folder, mode)?;
            if self.flushes_singly {
                fs::fsync(handle)?;
            }
            return Ok(Outcome::Done(None));
        }
        let (held, node) = self.held.parent_of(&difference.path)?.0.get(name)?;
        let seen = difference.seen.filter(|_| !goes_first(difference)).map(|(_, stamp)| stamp);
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
                    } else if seen.is_some() {
                        file.start_flush();
                    }
                    file.commit()?;
                }
            }
            // In root's sandbox, the workload's files are root's on the disk.
            let owner = old.filter(|_| node.stat.st_uid != 0).unwrap_or(self.top);
            attributes::copy_owner(&owner, host, staging)?;
            let ours = Stamp::at(host, staging);
            let aside = marked_name(staging, [seen, ours]);
            fs::renameat(host, staging, host, &aside)?;
            io::Result::Ok((aside, ours))
        })();
        let (aside, ours) = staged.inspect_err(|_| clear(host, staging))?;
        let swap = Swap { folder: host.as_fd(), name, aside: &aside };
        let guard = Guard { host, swap, difference, is_forced: self.is_forced };
        let swapped = match seen {
            Some(_) => guard.swap.replace(|name| guard.is_as_seen(name)),
            None => guard.swap.add(),
        };
        let refusal = guard.conclude(swapped, ours)?;
        if self.flushes_singly {
            fs::fsync(host)?;
        }
        Ok(refusal.map_or(Outcome::Done(ours.filter(|_| !new.is_folder())), Outcome::Refused))
    }
}

/// The stamps of the old and the new tell the next apply what it may delete.
fn marked_name(staging: &OsStr, stamps: [Option<Stamp>; 2]) -> OsString {
    let mut name = staging.to_owned();
    stamps.iter().flatten().for_each(|stamp| name.push(format!("+{}", stamp.text())));
    name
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
