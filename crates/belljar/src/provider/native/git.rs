//! Keeps the workload from leaving hooks or configuration for the host's Git to run, and shows it
//! the repository of a linked worktree.

use std::path::{Path, PathBuf};

use belljar_jail::{Access, Mount, Source};

use super::layout::{Layout, Pins};
use crate::SandboxSpec;
use crate::host_path::{normalize, read_untrusted};
use crate::provider::git_config;

/// Bounds the search of a `modules` folder that a workload has filled.
const MOST_FOLDERS: usize = 2000;

struct Guard<'a> {
    layout: &'a mut Layout,
    /// What `--write` names.
    exempt: Vec<&'a Path>,
    folders_left: usize,
}

pub(super) fn add(layout: &mut Layout, spec: &SandboxSpec, workspace: &Path, access: Access) {
    let dot_git = workspace.join(".git");
    let Ok(metadata) = dot_git.symlink_metadata() else { return };
    let written = spec.write.iter().map(|mapping| mapping.host.as_path());
    let exempt = written.filter(|path| !workspace.starts_with(path)).collect();
    let mut guard = Guard { layout, exempt, folders_left: MOST_FOLDERS };
    if metadata.is_dir() {
        guard.layout.protect(&dot_git, &Source::Pin, Pins::None);
        return guard.repository(&dot_git, Some(workspace));
    }
    guard.seal(&dot_git);
    if let Some(repository) = repository_that_points_back(workspace) {
        if !guard.layout.shows(&repository) {
            guard.layout.add(Mount::host(&repository, access));
        }
        guard.repository(&repository, Some(workspace));
    }
}

/// A `.git` file is the workload's to write, so it counts only if the repository agrees.
pub(super) fn repository_that_points_back(workspace: &Path) -> Option<PathBuf> {
    let dot_git = workspace.join(".git");
    let named = read_untrusted(&dot_git)?;
    let own = workspace.join(named.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let leads_to = |text: String, expected: &Path| {
        own.join(text.trim()).canonicalize().is_ok_and(|real| real == expected)
    };
    let repository = match read_untrusted(&own.join("gitdir")) {
        Some(back) => {
            let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"))?;
            leads_to(back, &dot_git).then_some(worktrees.parent()?)?
        }
        None => {
            let back = git_config::last(&git_config::read(&own.join("config")), "core.worktree")?;
            leads_to(back, workspace).then_some(own.as_path())?
        }
    };
    is_repository(repository).then(|| repository.to_owned())
}

fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

impl Guard<'_> {
    fn repository(&mut self, folder: &Path, checkout: Option<&Path>) {
        let hooks = folder.join("hooks");
        if self.layout.is_writable(&hooks) {
            // Only what exists can be made read-only.
            let _ = std::fs::create_dir(&hooks);
        }
        self.seal(&hooks);
        self.administration(folder);
        for worktree in self.subfolders(&folder.join("worktrees")) {
            self.administration(&worktree);
        }
        let config = git_config::read(&folder.join("config"));
        let named =
            git_config::last(&config, "core.worktree").map(|path| normalize(&folder.join(path)));
        if let Some(checkout) = checkout.or(named.as_deref()) {
            if named.is_some() && !checkout.join(".git").is_dir() {
                self.seal(&checkout.join(".git"));
            }
            if let Some(path) = git_config::last(&config, "core.hookspath") {
                let hooks = normalize(&checkout.join(path));
                if !checkout.starts_with(&hooks) {
                    self.seal(&hooks);
                }
            }
        }
        for (_, path) in config.iter().filter(|(key, _)| key == "include.path").take(MOST_FOLDERS) {
            self.seal(&normalize(&folder.join(path)));
        }
    }

    /// What a repository and each of its worktrees have of their own.
    fn administration(&mut self, folder: &Path) {
        for name in ["config", "config.worktree", "commondir", "gitdir"] {
            self.seal(&folder.join(name));
        }
        // A submodule's name can have slashes.
        let mut pending = self.subfolders(&folder.join("modules"));
        while let Some(module) = pending.pop() {
            match is_repository(&module) {
                true => self.repository(&module, None),
                false => pending.extend(self.subfolders(&module)),
            }
        }
    }

    fn seal(&mut self, path: &Path) {
        if path.symlink_metadata().is_ok()
            && !self.exempt.iter().any(|named| path.starts_with(named))
        {
            self.layout.protect(path, &Source::Seal, Pins::Parents);
        }
    }

    fn subfolders(&mut self, folder: &Path) -> Vec<PathBuf> {
        if folder.is_symlink() {
            return Vec::new();
        }
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let found: Vec<_> = folders.take(self.folders_left).map(|entry| entry.path()).collect();
        self.folders_left -= found.len();
        found
    }
}
