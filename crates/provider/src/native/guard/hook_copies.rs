//! Gives a workload a copy of each folder of hooks in the checkout, so that Git can change those
//! files with the branch while the host's stay as they are.
//!
//! A copy goes with the index, which all sandboxes of a checkout share. So it is kept in the Git
//! folder, where Git never runs it, until the host's own folder changes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use belljar_jail::Lid;
use rustix::fs::{Mode, OFlags};

use super::disk::{give_to_owner, list, make_folder, open_folder};
use super::ledger::{Stamps, stamps};
use super::notices::Listed;

const STORE: &str = "belljar";
/// Beyond these, a folder is sealed.
const MOST_COPIES: usize = 32;
const MOST_ENTRIES: usize = 500;
const MOST_BYTES: u64 = 16 << 20;

/// By the host's folder: its copy, and what that was last like.
#[derive(Default)]
pub(super) struct HookCopies(BTreeMap<PathBuf, (PathBuf, Stamps)>);

impl HookCopies {
    /// Nothing, if the folder cannot be copied or has a file that must not be.
    pub fn lid(
        &mut self,
        folder: &Path,
        git_folder: &Path,
        is_hidden: impl Fn(&Path) -> bool,
    ) -> Option<Lid> {
        let files = stamps(folder);
        let prefix = format!("hooks-{}-", digest(folder));
        let name = format!("{prefix}{}", digest(&files));
        let copy = git_folder.join(STORE).join(&name);
        let is_fit = (self.0.len() < MOST_COPIES || self.0.contains_key(folder))
            && files.len() < MOST_ENTRIES
            && files.values().map(|stamp| stamp.1 as u64).sum::<u64>() <= MOST_BYTES
            && !files.keys().any(|file| is_hidden(file));
        if !is_fit || !copy.exists() {
            let store =
                make_folder(&open_folder(git_folder, OFlags::PATH).ok()?, STORE.as_ref()).ok()?;
            if is_fit {
                make(&open_folder(folder, OFlags::RDONLY).ok()?, &store, &name);
            }
            let names = list(&store).ok()?.into_iter().filter_map(|it| it.name.into_string().ok());
            let is_outdated = |old: &String| old.starts_with(&prefix) && !(is_fit && *old == name);
            names.filter(is_outdated).for_each(|old| remove(&store, &old));
        }
        if !is_fit || !copy.is_dir() {
            return None;
        }
        if self.0.get(folder).is_none_or(|(known, _)| *known != copy) {
            self.0.insert(folder.to_owned(), (copy.clone(), stamps(&copy)));
        }
        Some(Lid::Copy(copy))
    }

    pub fn take_news(&mut self) -> Listed {
        let changed = self.0.iter_mut().filter_map(|(folder, (copy, seen))| {
            let before = std::mem::replace(seen, stamps(copy));
            (before != *seen).then(|| folder.clone())
        });
        let lead = "hooks were changed only inside, and the host keeps its own (`--write FOLDER` lets such changes through)";
        (lead, changed.collect())
    }
}

/// A digest that another Belljar computes differently only costs a new copy.
fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Whole or not at all. Another sandbox may be doing the same.
fn make(from: &OwnedFd, store: &OwnedFd, name: &str) {
    let staged = format!("staged-{}", std::process::id());
    remove(store, &staged);
    let made = copy_folder(from, store, staged.as_ref(), &mut (0..MOST_ENTRIES));
    if made.and_then(|()| Ok(rustix::fs::renameat(store, &staged, store, name)?)).is_err() {
        remove(store, &staged);
    }
}

fn copy_folder(
    from: &OwnedFd,
    parent: &OwnedFd,
    name: &OsStr,
    allowance: &mut std::ops::Range<usize>,
) -> io::Result<()> {
    let to = make_folder(parent, name)?;
    for entry in list(from)? {
        allowance.next().ok_or(io::ErrorKind::FileTooLarge)?;
        if let Ok(target) = rustix::fs::readlinkat(from, &entry.name, Vec::new()) {
            rustix::fs::symlinkat(&target, &to, &entry.name)?;
            continue;
        }
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let source = rustix::fs::openat(from, &entry.name, flags, Mode::empty())?;
        if entry.is_folder {
            copy_folder(&source, &to, &entry.name, allowance)?;
            continue;
        }
        let mode = Mode::from_raw_mode(rustix::fs::fstat(&source)?.st_mode & 0o777);
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&to, &entry.name, flags, mode)?);
        give_to_owner(&file, &to);
        io::copy(&mut File::from(source).take(MOST_BYTES), &mut file)?;
    }
    Ok(())
}

/// It follows no link.
fn remove(store: &OwnedFd, name: &str) {
    let _ = std::fs::remove_dir_all(format!("/proc/self/fd/{}/{name}", store.as_raw_fd()));
}
