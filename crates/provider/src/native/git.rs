//! Shows a workload the repository of a linked worktree.

use std::path::{Path, PathBuf};

use belljar_jail::{Access, Mount};

use super::guard::{checkout_that_points_back, git_folder, is_repository};
use super::layout::Layout;

pub(super) fn add(layout: &mut Layout, workspace: &Path, access: Access) {
    if let Some(repository) = repository_that_points_back(workspace).filter(|it| !layout.shows(it))
    {
        layout.add(Mount::host(repository, access));
    }
}

/// A `.git` file is the workload's to write, so it counts only if the repository agrees.
pub(super) fn repository_that_points_back(workspace: &Path) -> Option<PathBuf> {
    let dot_git = workspace.join(".git");
    let own = git_folder(Some(&dot_git).filter(|dot_git| dot_git.is_file())?)?;
    let repository = if own.join("gitdir").exists() {
        let worktrees = own.parent().filter(|parent| parent.ends_with("worktrees"))?;
        (checkout_that_points_back(&own)? == dot_git).then_some(worktrees.parent()?)?
    } else {
        let back = belljar_git::config::last(
            &belljar_git::config::read(&own.join("config")),
            "core.worktree",
        )?;
        (own.join(back).canonicalize().ok()? == workspace).then_some(own.as_path())?
    };
    is_repository(repository).then(|| repository.to_owned())
}
