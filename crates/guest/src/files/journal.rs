//! Says what a change to several files is doing, so that another process can take it back.
//!
//! It lies in the workspace, which outlasts a temporary sandbox. Anyone may have put it there, so
//! it is followed only with the rights of a file call.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use belljar_wire::{AtomicFile, Error, OsText, PATCH_JOURNAL, Result, Stamp, Swap, temporary_name};
use rustix::fs::{self, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::{Access, Scope};

const VERSION: u32 = 1;

pub struct Journal {
    /// A change to one file is a single step, and needs none.
    file: Option<PathBuf>,
    entry: Entry,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    /// The next sandbox may see it at another path.
    workspace: OsText,
    phase: Phase,
    steps: Vec<Step>,
    /// Those that the change makes, the outer ones first.
    folders: Vec<OsText>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The new files are being put aside.
    Staging,
    /// They are changing places with the old.
    Swapping,
    /// Only old files are aside.
    Done,
}

/// What happens to one path.
#[derive(Serialize, Deserialize)]
pub struct Step {
    path: OsText,
    /// A name in the same folder.
    aside: String,
    pub is_new: bool,
    /// Nothing, for a removal.
    pub written: Option<Stamp>,
}

impl Journal {
    pub fn begin(
        mut steps: Vec<Step>,
        folders: BTreeSet<&Path>,
        scope: &Scope<'_>,
    ) -> Result<Self> {
        let stem = temporary_name().map_err(|cause| Error::os("make up a name", cause))?;
        for (index, step) in steps.iter_mut().enumerate() {
            step.aside = format!("{stem}-{index}");
        }
        let [first, second] = places(scope);
        let file = (steps.len() > 1).then_some(first);
        let (workspace, phase) = (scope.workspace().into(), Phase::Staging);
        let folders = folders.into_iter().map(Into::into).collect();
        let entry = Entry { version: VERSION, workspace, phase, steps, folders };
        let mut journal = Self { file, entry };
        if let Err(error) = journal.enter(phase) {
            journal.file = Some(second);
            journal.enter(phase).or(Err(error))?;
        }
        Ok(journal)
    }

    pub fn find<'a>(scope: &'a Scope<'_>) -> impl Iterator<Item = Self> + 'a {
        places(scope).into_iter().filter_map(|file| {
            let text = BufReader::new(super::open(&file).ok()?.0);
            let mut entry: Entry = serde_json::from_reader(text).ok()?;
            let steps = entry.steps.iter_mut().map(|step| &mut step.path);
            for path in steps.chain(&mut entry.folders) {
                let inner = path.path().strip_prefix(entry.workspace.path()).unwrap_or(path.path());
                *path = (&scope.entry(&inner.into(), Access::Write).ok()?).into();
            }
            let is_aside = |name: &str| name.starts_with(".belljar-") && !name.contains('/');
            (entry.version == VERSION && entry.steps.iter().all(|step| is_aside(&step.aside)))
                .then_some(Self { file: Some(file), entry })
        })
    }

    pub fn steps(&mut self) -> &mut [Step] {
        &mut self.entry.steps
    }

    pub fn enter(&mut self, phase: Phase) -> Result<()> {
        let before = std::mem::replace(&mut self.entry.phase, phase);
        let Some(path) = &self.file else { return Ok(()) };
        let saved = AtomicFile::create(path).and_then(|mut file| {
            file.file().write_all(&serde_json::to_vec(&self.entry)?)?;
            file.commit()
        });
        saved.inspect_err(|_| self.entry.phase = before).map_err(|it| Error::io("write", path, it))
    }

    /// Takes the change back unless it is done, and clears up. It can be cut short and repeated.
    /// Returns the files that were kept under another name, since theirs had been saved to.
    pub fn close(self) -> Vec<PathBuf> {
        let Entry { phase, steps, folders, .. } = &self.entry;
        let mut beside = Vec::new();
        for step in steps {
            let kept = step.with_swap(|swap| {
                let is_ours = |name: &OsStr| {
                    step.written.is_some() && Stamp::at(swap.folder, name) == step.written
                };
                if *phase == Phase::Swapping {
                    if step.is_new { swap.remove(is_ours) } else { swap.replace(is_ours) }?;
                }
                swap.finish(|name| *phase != Phase::Swapping || is_ours(name))
            });
            beside.extend(kept.ok().flatten().map(|name| step.path().with_file_name(name)));
        }
        for folder in folders.iter().rev().filter(|_| *phase != Phase::Done) {
            let _ = fs::rmdir(folder.path());
        }
        self.file.inspect(|file| _ = fs::unlink(file));
        beside
    }
}

impl Step {
    pub fn new(path: &Path, is_new: bool) -> Self {
        Self { path: path.into(), aside: String::new(), is_new, written: None }
    }

    pub fn path(&self) -> &Path {
        self.path.path()
    }

    pub fn aside(&self) -> PathBuf {
        self.path().with_file_name(&self.aside)
    }

    pub fn with_swap<T>(&self, act: impl FnOnce(&Swap<'_>) -> io::Result<T>) -> io::Result<T> {
        let place = self.path().parent().zip(self.path().file_name());
        let (folder, name) = place.ok_or(io::ErrorKind::IsADirectory)?;
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = fs::open(folder, flags, Mode::empty())?;
        act(&Swap { folder: folder.as_fd(), name, aside: self.aside.as_ref() })
    }
}

/// The home stands in for a workspace that cannot be written.
fn places(scope: &Scope<'_>) -> [PathBuf; 2] {
    [scope.workspace(), scope.home()].map(|folder| folder.join(PATCH_JOURNAL))
}
