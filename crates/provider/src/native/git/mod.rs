//! Makes Git work inside as it does outside: shows the repository that a workspace belongs to, and
//! the user's settings.

mod hidden;
mod preferences;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use belljar_jail::{Access, Mount};
use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::{GuestConfig, Seed};

use self::hidden::Hidden;
use super::guard::{Checkout, IgnoreRules, checkout_that_points_back, git_folder, is_repository};
use super::layout::Layout;

/// Where the files that are made for Git are inside.
const FOLDER: &str = "/run/belljar/git";

/// What the guard must know of it.
pub(super) struct Shown {
    pub checkout: Option<Checkout>,
    /// The host's files that say how Git behaves, whether or not they exist.
    pub files: Vec<PathBuf>,
}

pub(super) fn add(
    layout: &mut Layout,
    spec: &SandboxSpec,
    caller: &Caller,
    access: Access,
) -> Shown {
    let own = spec.workspace.as_deref().and_then(repository_that_points_back);
    if let Some(repository) = own.filter(|it| !layout.shows(it)) {
        layout.add(Mount::host(repository, access));
    }
    let checkout = checkout_around(spec, &caller.home).filter(|Checkout { top, .. }| {
        !layout.shows(top) && !layout.places().any(|place| place == top)
    });
    if let Some(Checkout { top, repository }) = &checkout {
        layout.add(Mount::host(top, Access::Read));
        if !layout.places().any(|place| place == repository) {
            layout.add(Mount::host(repository, access));
        }
    }
    let hidden = Hidden::of(spec, checkout.as_ref());
    let is_checkout = || spec.workspace.as_ref().is_some_and(|it| it.join(".git").exists());
    let is_needed = !hidden.lists[0].is_empty() || checkout.is_some();
    if is_needed || access == Access::Write && spec.image.is_none() && is_checkout() {
        // A switch can meet a sealed file in any checkout, which is worth a script only for the system's Git.
        let folders = if is_needed { caller.search_path() } else { vec!["/usr/local/bin".into()] };
        hidden.wrap_git(layout, folders, checkout.as_ref());
    }
    let mut files = belljar_git::config::outer_files(&caller.home);
    files.extend(preferences::add(layout, spec, caller, &hidden));
    Shown { checkout, files }
}

pub(super) const ACROSS_MOUNTS: &str = "GIT_DISCOVERY_ACROSS_FILESYSTEM";

/// Has the private home's configuration lead to what [`add`] makes at each start.
pub(super) fn amend(guest: &mut GuestConfig, is_in_subfolder: bool) {
    if is_in_subfolder {
        // An overlay is a filesystem of its own.
        guest.environment.insert(0, (ACROSS_MOUNTS.into(), "1".into()));
    }
    for seed in &mut guest.seeds {
        if let Seed::File { path, text } = seed
            && path.ends_with("git/config")
        {
            // Git distrusts another user's repository for what it could run, and in here it may.
            *text += &format!("[safe]\n\tdirectory = *\n[include]\n\tpath = {FOLDER}/config\n");
        }
    }
}

/// The Git folder that a direct workspace may write to, where that lies outside it.
pub fn repository_outside(spec: &SandboxSpec, home: &Path) -> Option<PathBuf> {
    let workspace = spec.workspace.as_deref()?;
    let around = || Some(checkout_around(spec, home).filter(|_| !spec.is_remote())?.repository);
    repository_that_points_back(workspace).or_else(around).filter(|it| !it.starts_with(workspace))
}

/// The checkout of which the workspace is a part. One that only lies above it, such as a home
/// folder that is kept in Git, does not count.
fn checkout_around(spec: &SandboxSpec, home: &Path) -> Option<Checkout> {
    let workspace = spec.workspace.as_deref().filter(|_| !spec.is_confined())?;
    let top = workspace.ancestors().find(|it| it.join(".git").symlink_metadata().is_ok())?;
    let (dot_git, owner) =
        (top.join(".git"), |path: &Path| path.metadata().ok().map(|it| it.uid()));
    let is_part = top != workspace
        && !home.starts_with(top)
        && owner(&dot_git) == owner(workspace)
        && !IgnoreRules::of(top).ignores(workspace, true);
    let is_plain = || !dot_git.is_symlink() && is_repository(&dot_git);
    let repository = is_part.then(|| {
        if is_plain() { Some(dot_git.clone()) } else { repository_that_points_back(top) }
    })??;
    Some(Checkout { top: top.to_owned(), repository })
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
