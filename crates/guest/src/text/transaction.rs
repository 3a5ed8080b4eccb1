//! Changes to several files that are made all together, or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belljar_wire::text::Effect;
use belljar_wire::{AtomicFile, Error, ErrorCode, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::files;

pub struct Transaction {
    pub largest_file: u64,
    /// Nothing, for a file that is to go.
    planned: BTreeMap<PathBuf, Option<Contents>>,
    /// What to put back if a later step fails.
    originals: BTreeMap<PathBuf, Contents>,
}

#[derive(Clone)]
pub struct Contents {
    pub bytes: Vec<u8>,
    pub mode: Option<u32>,
}

enum Undo<'a> {
    RemoveFolder(&'a Path),
    Remove(&'a Path),
    MoveBack { from: PathBuf, to: &'a Path },
    Restore(&'a Path, &'a Contents),
}

impl Transaction {
    pub fn new(largest_file: u64) -> Self {
        Self { largest_file, planned: BTreeMap::new(), originals: BTreeMap::new() }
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
        self.originals.insert(path.to_owned(), contents.clone());
        Ok(contents)
    }

    pub fn write(&mut self, path: PathBuf, contents: Contents) {
        self.planned.insert(path, Some(contents));
    }

    pub fn remove(&mut self, path: PathBuf) {
        self.planned.insert(path, None);
    }

    /// The files that exist now and that are to be replaced.
    pub fn replaced(&self) -> impl Iterator<Item = &Path> {
        let written = self.planned.iter().filter(|(_, contents)| contents.is_some());
        written.map(|(path, _)| path.as_path()).filter(|path| path.is_file())
    }

    pub fn commit(&self) -> Result<Vec<(&Path, Effect)>> {
        // Each staged file is open. The helper's next job must find the limit as it was.
        let open_files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files });
        let mut done = Vec::new();
        let effects = self.apply(&mut done);
        let _ = setrlimit(Resource::Nofile, open_files);
        for step in done.into_iter().rev() {
            match (&effects, step) {
                (Err(_), step) => step.take(),
                (Ok(_), Undo::MoveBack { from, .. }) => drop(fs::remove_file(from)),
                (Ok(_), _) => {}
            }
        }
        effects
    }

    /// All that is likely to fail comes before the first file is replaced.
    fn apply<'a>(&'a self, done: &mut Vec<Undo<'a>>) -> Result<Vec<(&'a Path, Effect)>> {
        let (mut staged, mut effects) = (Vec::new(), Vec::new());
        for (path, contents) in &self.planned {
            let Some(contents) = contents else { continue };
            let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
            done.extend(missing.into_iter().rev().map(Undo::RemoveFolder));
            staged.push((path.as_path(), stage(path, contents)?));
        }
        for (index, (path, contents)) in self.planned.iter().enumerate() {
            if contents.is_none() && path.symlink_metadata().is_ok() {
                let aside = path.with_file_name(format!(".belljar-{}-{index}", std::process::id()));
                fs::rename(path, &aside).map_err(|cause| Error::io("remove", path, cause))?;
                done.push(Undo::MoveBack { from: aside, to: path });
                effects.push((path.as_path(), Effect::Deleted));
            }
        }
        for (path, file) in staged {
            let failed = |cause| Error::io("write", path, cause);
            if path.exists() {
                file.commit().map_err(failed)?;
                done.extend(self.originals.get(path).map(|original| Undo::Restore(path, original)));
                effects.push((path, Effect::Modified));
            } else {
                file.commit_new().map_err(failed)?;
                done.push(Undo::Remove(path));
                effects.push((path, Effect::Added));
            }
        }
        effects.sort_by_key(|(path, _)| *path);
        Ok(effects)
    }
}

impl Undo<'_> {
    /// The error that made this necessary is the one to report.
    fn take(self) {
        match self {
            Self::RemoveFolder(path) => drop(fs::remove_dir(path)),
            Self::Remove(path) => drop(fs::remove_file(path)),
            Self::MoveBack { from, to } => drop(fs::rename(from, to)),
            Self::Restore(path, original) => drop(stage(path, original).map(AtomicFile::commit)),
        }
    }
}

fn stage(path: &Path, contents: &Contents) -> Result<AtomicFile> {
    let failed = |cause| Error::io("write", path, cause);
    let mut file = files::replace(path)?;
    contents.mode.map(|mode| file.set_mode(mode)).transpose().map_err(failed)?;
    file.file().write_all(&contents.bytes).map_err(failed)?;
    Ok(file)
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
