//! Changes to several files that are made all together or not at all, and only to files that are
//! still as they were found.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use belljar_jail::has_writers;
use belljar_wire::text::Effect;
use belljar_wire::{AtomicFile, Error, ErrorCode, Result, Stamp, Swap};
use rustix::fs::{Access, AtFlags, CWD, StatxAttributes, StatxFlags};

use crate::files::journal::{Journal, Phase, Step};
use crate::files::{self, Scope};

/// For a program to finish its save. One that keeps a file open, such as a log, is not waited out.
const WRITER_PATIENCE: Duration = Duration::from_millis(500);

pub struct Transaction {
    pub largest_file: u64,
    /// Nothing, for a file that is to go.
    planned: BTreeMap<PathBuf, Option<Contents>>,
    /// What the plan takes to be at each path. Nothing, for a path that is free.
    found: BTreeMap<PathBuf, Option<Stamp>>,
    originals: BTreeMap<PathBuf, Contents>,
}

#[derive(Clone)]
pub struct Contents {
    pub bytes: Vec<u8>,
    pub mode: Option<u32>,
}

impl Transaction {
    pub fn new(largest_file: u64) -> Self {
        let (planned, found, originals) = Default::default();
        Self { largest_file, planned, found, originals }
    }

    /// As it will be after the changes so far.
    pub fn exists(&self, path: &Path) -> bool {
        self.planned.get(path).map_or_else(|| path.symlink_metadata().is_ok(), Option::is_some)
    }

    /// As it will be after the changes so far.
    pub fn read(&mut self, path: &Path) -> Result<Contents> {
        if let Some(planned) = self.planned.get(path) {
            return planned
                .clone()
                .ok_or_else(|| Error::io("read", path, rustix::io::Errno::NOENT));
        }
        self.look_at(path);
        let (file, metadata) = files::open(path)?;
        let mut bytes = Vec::new();
        if metadata.len() <= self.largest_file {
            let read = file.take(self.largest_file.saturating_add(1)).read_to_end(&mut bytes);
            read.map_err(|cause| Error::io("read", path, cause))?;
        }
        if metadata.len().max(bytes.len() as u64) > self.largest_file {
            return Err(too_large(&format!("{} is", path.display()), self.largest_file));
        }
        let contents = Contents { bytes, mode: Some(metadata.mode()) };
        self.originals.entry(path.to_owned()).or_insert_with(|| contents.clone());
        Ok(contents)
    }

    /// For a path that was seen to be free.
    pub fn add(&mut self, path: PathBuf, contents: Contents) {
        self.found.entry(path.clone()).or_default();
        self.overwrite(path, contents);
    }

    pub fn write(&mut self, path: PathBuf, contents: Contents) {
        self.look_at(&path);
        self.overwrite(path, contents);
    }

    /// For a write that does not depend on what is there.
    pub fn overwrite(&mut self, path: PathBuf, contents: Contents) {
        self.planned.insert(path, Some(contents));
    }

    pub fn remove(&mut self, path: PathBuf) {
        self.look_at(&path);
        self.planned.insert(path, None);
    }

    pub fn written(&self, path: &Path) -> Option<&[u8]> {
        Some(&self.planned.get(path)?.as_ref()?.bytes)
    }

    /// The files that exist now and that are to be replaced.
    pub fn replaced(&self) -> impl Iterator<Item = &Path> {
        let written = self.planned.iter().filter(|(_, contents)| contents.is_some());
        written.map(|(path, _)| path.as_path()).filter(|path| path.is_file())
    }

    pub fn commit(&self, scope: &Scope<'_>) -> Result<Vec<(&Path, Effect)>> {
        let (mut effects, mut steps, mut direct) = (Vec::new(), Vec::new(), Vec::new());
        let mut folders = BTreeSet::new();
        for (path, contents) in &self.planned {
            let found = self.found.get(path);
            let exists = found.map_or_else(|| path.exists(), Option::is_some);
            let effect = match contents {
                None if !exists => continue,
                None => Effect::Deleted,
                Some(_) if exists => Effect::Modified,
                Some(_) => Effect::Added,
            };
            effects.push((path.as_path(), effect));
            folders.extend(path.ancestors().skip(1).take_while(|it| !it.exists()));
            match contents {
                Some(contents) if found.is_none() || exists && is_fixed(path) => {
                    direct.push((path.as_path(), contents));
                }
                _ => steps.push(Step::new(path, !exists)),
            }
        }
        let mut journal = Journal::begin(steps, folders, scope)?;
        let made = self.make(&mut journal, &direct);
        let beside = journal.close().into_iter().map(|path| path.display().to_string());
        match (made, beside.collect::<Vec<_>>()) {
            (Err(error), beside) if !beside.is_empty() => {
                Err(error.with_hint(format!("another version is in {}", beside.join(", "))))
            }
            (made, _) => made.map(|()| effects),
        }
    }

    /// All that is likely to fail comes before the first file is replaced. The `direct` files are
    /// written without a swap, so only memory has what they held.
    fn make(&self, journal: &mut Journal, direct: &[(&Path, &Contents)]) -> Result<()> {
        for step in journal.steps() {
            let (path, aside) = (step.path(), step.aside());
            let Some(contents) = &self.planned[path] else { continue };
            let mut file = stage(path, &aside, contents)?;
            // The kernel's own clock is too coarse to tell this file from the next save.
            let _ = file.file().set_modified(SystemTime::now());
            if !step.is_new {
                file.start_flush();
            }
            file.commit().map_err(|cause| Error::io("write", path, cause))?;
            step.written = Stamp::at(CWD, aside.as_os_str());
        }
        let staged = direct.iter().map(|(path, contents)| stage(path, path, contents));
        let staged = staged.collect::<Result<Vec<_>>>()?;

        journal.enter(Phase::Swapping)?;
        journal.steps().iter().try_for_each(|step| self.swap(step))?;
        let mut overwritten = Vec::new();
        let written = direct.iter().zip(staged).try_for_each(|((path, _), file)| {
            if self.found.get(*path).is_some_and(|it| *it != Stamp::at(CWD, path.as_os_str())) {
                return Err(changed_meanwhile(path));
            }
            overwritten.extend(self.originals.get_key_value(*path));
            file.commit().map_err(|cause| Error::io("write", path, cause))
        });
        written.and_then(|()| journal.enter(Phase::Done)).inspect_err(|_| {
            for (path, original) in overwritten {
                drop(stage(path, path, original).map(AtomicFile::commit));
            }
        })
    }

    fn swap(&self, step: &Step) -> Result<()> {
        let path = step.path();
        let swapped = step.with_swap(|swap| {
            let is_as_found = |name: &OsStr| self.is_as_found(path, swap, name);
            match step.written {
                None => swap.remove(is_as_found),
                Some(_) if step.is_new => swap.add(),
                Some(_) => swap.replace(is_as_found),
            }
        });
        let operation = if step.written.is_some() { "write" } else { "remove" };
        match swapped.map_err(|cause| Error::io(operation, path, cause))? {
            true => Ok(()),
            false => Err(changed_meanwhile(path)),
        }
    }

    fn is_as_found(&self, path: &Path, swap: &Swap<'_>, name: &OsStr) -> bool {
        let (file, began) = (swap.open(name), Instant::now());
        while file.as_ref().is_some_and(has_writers) && began.elapsed() < WRITER_PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        let holds = |original: &Contents| {
            let mut bytes = Vec::with_capacity(original.bytes.len());
            let limit = original.bytes.len() as u64 + 1;
            file.is_some_and(|file| file.take(limit).read_to_end(&mut bytes).is_ok())
                && bytes == original.bytes
        };
        Stamp::at(swap.folder, name) == self.found[path]
            && self.originals.get(path).is_none_or(holds)
    }

    fn look_at(&mut self, path: &Path) {
        self.found.entry(path.to_owned()).or_insert_with(|| Stamp::at(CWD, path.as_os_str()));
    }
}

/// Whether a file can only be written in place: it is a mount, or its folder is read-only.
fn is_fixed(path: &Path) -> bool {
    let facts = rustix::fs::statx(CWD, path, AtFlags::empty(), StatxFlags::empty());
    facts.is_ok_and(|it| it.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
        || path.parent().is_some_and(|it| rustix::fs::access(it, Access::WRITE_OK).is_err())
}

fn stage(path: &Path, beside: &Path, contents: &Contents) -> Result<AtomicFile> {
    let failed = |cause| Error::io("write", path, cause);
    let mut file = files::replace_by_way_of(path, beside)?;
    contents.mode.map(|mode| file.set_mode(mode)).transpose().map_err(failed)?;
    file.file().write_all(&contents.bytes).map_err(failed)?;
    Ok(file)
}

fn changed_meanwhile(path: &Path) -> Error {
    let message = format!("nothing was changed: {} was saved by another program", path.display());
    Error::new(ErrorCode::Conflict, message).with_hint("read it again")
}

pub fn too_large(subject: &str, largest: u64) -> Error {
    let limit = match largest % (1 << 20) {
        0 => format!("{} MiB", largest >> 20),
        _ => format!("{largest} bytes"),
    };
    Error::new(
        ErrorCode::LimitExceeded,
        format!("{subject} larger than {limit}, the limit for an edit"),
    )
    .with_hint("change it with a command, or raise --edit-limit")
}
