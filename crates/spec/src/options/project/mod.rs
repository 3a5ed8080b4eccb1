//! A project's `belljar.toml`. A workload or a stranger may have written it, so what it takes away
//! from a sandbox applies at once, and what it grants only when the user has seen it.

mod defaults;
mod file;
mod narrowing;
mod patterns;

use std::path::{Path, PathBuf};

use belljar_wire::Result;

pub use self::defaults::settings_folder;
use self::file::ProjectFile;
pub use self::file::paths;
pub use self::file::{Grant, NAME as FILE_NAME};
use super::SandboxSpec;
pub use super::resolve::check_workspace;
use super::resolve::current_folder;
use crate::Caller;

/// What the files in and above `folder` grant, outermost first.
pub fn grants(folder: &Path, caller: &Caller) -> Result<Vec<Grant>> {
    paths(folder).iter().map(|path| ProjectFile::read(path)?.grant(caller)).collect()
}

impl SandboxSpec {
    /// Lays this resolved spec over the files of its workspace. `trusted` gives the fingerprints
    /// that the user has accepted for a file.
    pub fn over_project(
        self,
        caller: &Caller,
        trusted: impl Fn(&Path) -> Result<Vec<String>>,
    ) -> Result<Self> {
        let read = |folder: &Path, known: &[ProjectFile]| -> Result<Vec<_>> {
            let mut files = self.project_files(folder)?;
            files.retain(|file| known.iter().all(|other| other.path != file.path));
            files.into_iter().map(|file| file.resolve(caller, &trusted)).collect()
        };
        let Some(start) = self.project_folder()? else { return Ok(self) };
        let mut files = read(&start, &[])?;
        if files.is_empty() {
            return Ok(self);
        }
        let named = files.iter().rev().find_map(|file| file.spec.workspace.clone());
        let workspace = self.workspace.clone().or(named).unwrap_or(start);
        // The workspace that a file names can have files of its own.
        files.splice(..0, read(&workspace, &files)?);

        let mut project = joined(&files, &workspace)?;
        // Of two patterns that match, the later counts, and that must be the caller's.
        project.hide.retain(|pattern| !self.hide.contains(pattern));
        let spec = project.overlaid_with(&self)?;
        files.iter().try_for_each(|file| file.check_enforced_by(&spec))?;
        Ok(spec)
    }

    /// Takes from the files of this resolved spec's workspace only what narrows.
    pub fn narrowed_by_project(&self) -> Result<Self> {
        narrowing::tighter(self, &self.project_narrowing()?)
    }

    /// The flag of an option that the project narrows with, and that this sandbox was made without.
    pub fn first_missing_from_project(&self) -> Result<Option<String>> {
        // The sandbox has sealed the files that it was made with, which may have changed since.
        let wanted = Self { sealed: Vec::new(), ..self.clone() }.project_narrowing()?;
        self.first_difference(&wanted.overlaid_with(self)?)
    }

    pub fn may_have_project_file(&self) -> bool {
        let folder = self.project_folder().ok().flatten().and_then(|it| it.canonicalize().ok());
        folder.is_some_and(|folder| !paths(&folder).is_empty())
            || settings_folder(&Caller::current()).join(FILE_NAME).exists()
    }

    fn project_narrowing(&self) -> Result<Self> {
        let Some(workspace) = self.project_folder()? else { return Ok(Self::new()) };
        let files = self.project_files(&workspace)?.into_iter().map(ProjectFile::narrowing);
        joined(&files.collect::<Vec<_>>(), &workspace)
    }

    fn project_folder(&self) -> Result<Option<PathBuf>> {
        match &self.workspace {
            None if self.no_workspace != Some(true) => current_folder().map(Some),
            named => Ok(named.clone()),
        }
    }

    /// But for one that was named with `--config`, and so is sealed and part of this spec already.
    fn project_files(&self, folder: &Path) -> Result<Vec<ProjectFile>> {
        let is_named = |path: &Path| path.canonicalize().is_ok_and(|it| self.sealed.contains(&it));
        let paths = paths(folder).into_iter().filter(|path| !is_named(path));
        paths.map(|path| ProjectFile::read(&path)).collect()
    }
}

/// All of them count, or a workload could shadow its project's file with an empty one.
fn joined(files: &[ProjectFile], workspace: &Path) -> Result<SandboxSpec> {
    files.iter().try_fold(SandboxSpec::new(), |outer, file| {
        narrowing::tighter(&outer, &file.options_for(workspace)?)
    })
}
