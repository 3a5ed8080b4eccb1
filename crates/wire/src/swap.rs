//! Replaces or removes a file only if it is still the one that was looked at.
//!
//! No system call does that. So the file is moved aside in the step that replaces it, checked where
//! nobody else will come for it, and moved back if it is somebody's newer work.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags, Stat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// Leaves room in a name for a random ending.
const LONGEST_STEM: usize = 200;

/// What a save changes, and neither a rename nor a faithful copy does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    modified: (i64, u32),
    mode: u32,
}

/// A name that others may be writing to, and one in the same folder that is ours alone.
pub struct Swap<'a> {
    pub folder: BorrowedFd<'a>,
    pub name: &'a OsStr,
    pub aside: &'a OsStr,
}

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        let modified = (stat.st_mtime as _, stat.st_mtime_nsec as _);
        Self { size: stat.st_size as u64, modified, mode: stat.st_mode }
    }

    /// A link is not followed.
    pub fn at(folder: impl AsFd, name: &OsStr) -> Option<Self> {
        fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok().as_ref().map(Self::of)
    }

    /// Short enough to be part of a file's name.
    pub fn text(&self) -> String {
        format!("{:x}.{:x}.{:x}.{:x}", self.size, self.modified.0, self.modified.1, self.mode)
    }
}

impl Swap<'_> {
    /// Moves what is aside to the name, unless that is taken.
    pub fn add(&self) -> io::Result<bool> {
        match rename_new(self.folder, self.aside, self.name) {
            Err(Errno::EXIST) => Ok(false),
            renamed => Ok(renamed.map(|()| true)?),
        }
    }

    /// Exchanges the two, if `is_expected` holds for what has the name. It is given the name that
    /// this has at the moment.
    pub fn replace(&self, is_expected: impl Fn(&OsStr) -> bool) -> io::Result<bool> {
        if !is_expected(self.name) || !found(self.exchange())? {
            return Ok(false);
        }
        if is_expected(self.aside) { Ok(true) } else { found(self.exchange()).map(|_| false) }
    }

    /// Moves what has the name aside, if `is_expected` holds for it.
    pub fn remove(&self, is_expected: impl Fn(&OsStr) -> bool) -> io::Result<bool> {
        let move_aside = || fs::renameat(self.folder, self.name, self.folder, self.aside);
        if !is_expected(self.name) || !found(move_aside())? {
            return Ok(false);
        }
        if is_expected(self.aside) { Ok(true) } else { self.add().map(|_| false) }
    }

    /// Leaves nothing aside. What may be somebody's work gets the name or, if that is taken, a
    /// longer one, which is returned.
    pub fn finish(&self, is_spare: impl Fn(&OsStr) -> bool) -> io::Result<Option<OsString>> {
        let Some(left) = Stamp::at(self.folder, self.aside) else { return Ok(None) };
        if is_spare(self.aside) {
            let is_folder = FileType::from_raw_mode(left.mode).is_dir();
            let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
            return Ok(fs::unlinkat(self.folder, self.aside, flags).map(|()| None)?);
        }
        if self.add()? {
            return Ok(None);
        }
        let stem = &self.name.as_bytes()[..self.name.len().min(LONGEST_STEM)];
        let mut beside = OsStr::from_bytes(stem).to_owned();
        beside.push(temporary_name()?);
        Ok(rename_new(self.folder, self.aside, &beside).map(|()| Some(beside))?)
    }

    /// Opens either name to read, if it is a regular file.
    pub fn open(&self, name: &OsStr) -> Option<File> {
        Stamp::at(self.folder, name).filter(|it| FileType::from_raw_mode(it.mode).is_file())?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        fs::openat(self.folder, name, flags, Mode::empty()).ok().map(File::from)
    }

    fn exchange(&self) -> Result<(), Errno> {
        let Self { folder, name, aside } = *self;
        match fs::renameat_with(folder, aside, folder, name, RenameFlags::EXCHANGE) {
            // The filesystem, such as NFS, takes no flags.
            Err(Errno::INVAL) => {}
            exchanged => return exchanged,
        }
        let mut between = aside.to_owned();
        between.push("~");
        fs::linkat(folder, name, folder, &between, AtFlags::empty())
            .or_else(|_| fs::renameat(folder, name, folder, &between))?;
        fs::renameat(folder, aside, folder, name)?;
        fs::renameat(folder, &between, folder, aside)
    }
}

/// Fails with `EXIST` if `to` is taken.
pub(crate) fn rename_new(folder: BorrowedFd<'_>, from: &OsStr, to: &OsStr) -> Result<(), Errno> {
    match fs::renameat_with(folder, from, folder, to, RenameFlags::NOREPLACE) {
        Err(Errno::INVAL) => {}
        renamed => return renamed,
    }
    match fs::linkat(folder, from, folder, to, AtFlags::empty()) {
        Ok(()) => fs::unlinkat(folder, from, AtFlags::empty()),
        Err(_) if Stamp::at(folder, to).is_some() => Err(Errno::EXIST),
        // A folder takes no second name, and on some filesystems nothing does.
        Err(_) => fs::renameat(folder, from, folder, to),
    }
}

fn found(moved: Result<(), Errno>) -> io::Result<bool> {
    match moved {
        Err(Errno::NOENT) => Ok(false),
        moved => Ok(moved.map(|()| true)?),
    }
}

pub fn is_temporary_name(name: &OsStr) -> bool {
    let digits = name.as_bytes().strip_prefix(b".belljar-");
    digits.is_some_and(|it| it.len() == 16 && it.iter().all(u8::is_ascii_hexdigit))
}

pub fn temporary_name() -> io::Result<String> {
    let mut random = [0; 8];
    rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
    Ok(format!(".belljar-{:016x}", u64::from_ne_bytes(random)))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::path::Path;

    use super::*;

    /// `f` is "old", and `saves[n]` is saved to it by a rename just after the `n`th check.
    fn run(removes: bool, saves: [Option<&str>; 2]) -> (bool, Vec<String>) {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &dyn AsRef<Path>| top.path().join(name);
        let read = |name: &OsStr| std::fs::read_to_string(path(&name)).unwrap();
        let save = |name: &str, text: &str| {
            std::fs::write(path(&"new"), text).unwrap();
            std::fs::rename(path(&"new"), path(&name)).unwrap();
        };
        save("f", "old");
        if !removes {
            save("x", "ours");
        }
        let (folder, checks) = (File::open(top.path()).unwrap(), Cell::new(0));
        let swap = Swap { folder: folder.as_fd(), name: "f".as_ref(), aside: "x".as_ref() };
        let is_old = |name: &OsStr| {
            let is_old = read(name) == "old";
            saves[checks.replace(checks.get() + 1)].inspect(|text| save("f", text));
            is_old
        };
        let is_done = if removes { swap.remove(is_old) } else { swap.replace(is_old) }.unwrap();
        let beside = swap.finish(|name| ["old", "ours"].contains(&&*read(name))).unwrap();
        let names = path(&"f").exists().then(|| "f".into()).into_iter().chain(beside);
        let texts: Vec<_> = names.map(|name| read(&name)).collect();
        assert_eq!(top.path().read_dir().unwrap().count(), texts.len());
        (is_done, texts)
    }

    #[test]
    fn a_save_between_the_check_and_the_swap_stays() {
        assert_eq!(run(false, [None, None]), (true, vec!["ours".into()]));
        assert_eq!(run(true, [None, None]), (true, vec![]));
        for removes in [false, true] {
            assert_eq!(run(removes, [Some("saved"), None]), (false, vec!["saved".into()]));
        }
    }

    #[test]
    fn of_two_saves_within_one_swap_both_are_kept() {
        for removes in [false, true] {
            let (is_done, mut texts) = run(removes, [Some("first"), Some("second")]);
            texts.sort();
            assert_eq!((is_done, texts), (false, vec!["first".into(), "second".into()]));
        }
    }
}
