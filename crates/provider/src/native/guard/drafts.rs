//! Gives a workload a copy of each repository's `config`, and carries its harmless changes out.
//!
//! The host's file is rewritten in place. Replacing it would drop its cover, here and in every
//! other sandbox, at a moment of the workload's choosing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_git::config::changes::{self, Settings};
use belljar_git::config::{Key, sharing};
use belljar_jail::{Covers, Doorbell, Lid, while_alone};
use rustix::fs::{AtFlags, Mode, OFlags};

use super::disk::{make_folder, open_folder};
use super::notices::Listed;

const CONFIG: &str = "config";
const LOCK: &str = "config.lock";
const KEPT: &str = "kept from the host's Git, and lost when the sandbox stops \
    (`--write .git/config` lets such settings through)";
const REDIRECTED: &str = "a Git remote's address was changed or removed; check it before you push";
/// Beyond these, a file is sealed.
const MOST_DRAFTS: usize = 32;
const LARGEST: usize = 256 << 10;
const MOST_KEPT: usize = 1000;
/// How often it tries to find the host's file free, a millisecond apart.
const MOST_TRIES: usize = 10;

#[derive(Default)]
pub(super) struct Drafts {
    by_repository: BTreeMap<PathBuf, Draft>,
}

#[derive(Default)]
struct Draft {
    /// The two texts as they were last seen.
    host: String,
    own: String,
    /// The workload's changes that the host's file lacks, and those of them that are news.
    kept: Settings,
    untold: BTreeSet<Key>,
    /// The host's text before the first change of which the user has not heard, and after the last.
    carried: Option<(String, String)>,
    /// The folder of the copy, which rings when that is saved.
    watched: Option<OwnedFd>,
    has_been_sought: bool,
}

impl Drafts {
    /// Nothing, if the repository cannot have a draft. `is_stripped` leaves its credentials out.
    pub fn lid(&mut self, repository: &Path, is_stripped: bool) -> Option<Lid> {
        if self.by_repository.len() == MOST_DRAFTS && !self.by_repository.contains_key(repository) {
            return None;
        }
        let folder = open_folder(repository, OFlags::PATH).ok()?;
        let host = read(&open(&folder, OFlags::RDONLY).ok()?).ok()?;
        Path::new(Lid::DRAFTS).iter().try_fold(folder, |it, name| make_folder(&it, name)).ok()?;
        let draft = self.by_repository.entry(repository.to_owned()).or_default();
        let is_new = draft.host != host;
        if is_new {
            let shown =
                if is_stripped { sharing::without_credentials(&host) } else { host.clone() };
            (draft.own, draft.host) = (changes::apply(&shown, &draft.kept), host);
            draft.has_been_sought = false;
        }
        Some(Lid::Draft { text: draft.own.clone(), is_new })
    }

    /// Whether a copy may have been saved since it was last read.
    pub fn have_news(&self, rung: Option<&[RawFd]>) -> bool {
        self.by_repository.values().any(|draft| {
            let has_rung = |it: &OwnedFd| rung.is_none_or(|all| all.contains(&it.as_raw_fd()));
            !draft.has_been_sought || draft.watched.as_ref().is_some_and(has_rung)
        })
    }

    pub fn carry_out(&mut self, covers: &mut Covers, bell: &Doorbell) {
        for (repository, draft) in &mut self.by_repository {
            draft.has_been_sought = true;
            draft.watched = covers.open_folder(&repository.join(Lid::DRAFTS));
            let Some(folder) = &draft.watched else { continue };
            let _ = bell.arm(folder);
            let own = open(folder, OFlags::RDWR).and_then(|file| draft.read_own(&file));
            // An empty one is being written.
            if let Some(own) = own.ok().filter(|own| !own.is_empty() && *own != draft.own) {
                let new = changes::between(&draft.own, &own);
                let room = MOST_KEPT.saturating_sub(draft.kept.len());
                draft.untold.extend(new.keys().take(room).cloned());
                draft.kept.extend(new.into_iter().take(room));
                draft.own = own;
            }
            // What cannot be written stays among the kept, of which the user is told.
            let _ = draft.save(repository);
            draft.untold.retain(|key| draft.kept.contains_key(key));
        }
    }

    pub fn take_news(&mut self) -> [Listed; 2] {
        let name = |key: Key| PathBuf::from(key.to_string());
        let (mut kept, mut redirected) = (Vec::new(), Vec::new());
        for draft in self.by_repository.values_mut() {
            kept.extend(std::mem::take(&mut draft.untold).into_iter().map(name));
            let (old, new) = draft.carried.take().unwrap_or_default();
            redirected.extend(changes::redirected(&old, &new).into_iter().map(name));
        }
        [(KEPT, kept), (REDIRECTED, redirected)]
    }
}

impl Draft {
    /// A second `git init` tries whether `config` can change its mode. A link cannot, so Git would
    /// overlook which files are programs. The mode that it tried gives it away.
    fn read_own(&self, file: &File) -> io::Result<String> {
        const MISLED: &str = "filemode = false";
        const RIGHT: &str = "filemode = true ";
        let text = read(file)?;
        let was_tried = file.metadata()?.mode() & 0o777 == 0o677 && !self.own.contains(MISLED);
        let Some(place) = text.find(MISLED).filter(|_| was_tried) else { return Ok(text) };
        file.write_all_at(RIGHT.as_bytes(), place as u64)?;
        rustix::fs::fchmod(file, Mode::from_raw_mode(0o644))?;
        Ok(text.replacen(MISLED, RIGHT, 1))
    }

    fn save(&mut self, repository: &Path) -> io::Result<()> {
        if self.kept.is_empty() {
            return Ok(());
        }
        let (text, left) = changes::carry(&self.host, &self.kept);
        if text == self.host {
            self.kept = left;
            return Ok(());
        }
        let folder = open_folder(repository, OFlags::PATH)?;
        let file = open(&folder, OFlags::RDWR)?;
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        patiently(|| Ok(rustix::fs::openat(&folder, LOCK, flags, Mode::RUSR)?))?;
        // A reader that saw half of each text could find any key in them.
        let saved = patiently(|| while_alone(&file, || self.rewrite(&file)));
        let _ = rustix::fs::unlinkat(&folder, LOCK, AtFlags::empty());
        saved
    }

    fn rewrite(&mut self, file: &File) -> io::Result<()> {
        let old = read(file)?;
        let (new, left) = changes::carry(&old, &self.kept);
        if new.len() > LARGEST {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        // Each step leaves a whole configuration, and only the first can run out of room.
        let length = old.len().max(new.len());
        file.write_all_at(&vec![b'\n'; length - old.len()], old.len() as u64)?;
        file.write_all_at(&[new.as_bytes(), &vec![b'\n'; length - new.len()]].concat(), 0)?;
        file.set_len(new.len() as u64)?;
        self.carried.get_or_insert_with(|| (old.clone(), String::new())).1.clone_from(&new);
        self.kept = left;
        // Otherwise the copy has yet to get what the host has changed.
        if self.host == old {
            self.host = new;
        }
        Ok(())
    }
}

fn open(folder: &OwnedFd, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file =
        File::from(patiently(|| Ok(rustix::fs::openat(folder, CONFIG, flags, Mode::empty())?))?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

fn read(file: &File) -> io::Result<String> {
    let mut text = String::new();
    file.take(LARGEST as u64 + 1).read_to_string(&mut text)?;
    let is_usable = text.len() <= LARGEST && !text.contains('\0');
    if is_usable { Ok(text) } else { Err(io::ErrorKind::InvalidData.into()) }
}

/// Tries again while another process has the file or its lock.
fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    use io::ErrorKind::{AlreadyExists, WouldBlock};
    let mut tries = 0..MOST_TRIES;
    loop {
        match attempt() {
            Err(cause)
                if matches!(cause.kind(), AlreadyExists | WouldBlock) && tries.next().is_some() =>
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            result => return result,
        }
    }
}
