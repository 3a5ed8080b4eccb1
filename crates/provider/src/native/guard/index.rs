//! What a guard needs from Git's indexes.

use std::path::{Path, PathBuf};

use super::disk::{Moment, changed_at};
use super::settings::PACKAGES;
use super::survey::git_folder;

const MOST_LISTED: usize = 100_000;

/// The folders of packages that an index names, if it has changed since that moment. Git looks
/// into each repository that is named, even there.
pub(super) fn packages_in(git_folder: &Path, since: Moment) -> Vec<&'static str> {
    let path = git_folder.join("index");
    let has_changed = |stat: rustix::io::Result<_>| stat.is_ok_and(|it| changed_at(&it) >= since);
    if !has_changed(rustix::fs::lstat(&path)) && !has_changed(rustix::fs::stat(&path)) {
        return Vec::new();
    }
    let mut named = [false; PACKAGES.len()];
    let listed = belljar_git::index::list_tracked(git_folder, |path| {
        let known = path.iter().filter_map(|name| PACKAGES.iter().position(|it| name == *it));
        known.for_each(|position| named[position] = true);
    });
    let all = PACKAGES.into_iter().zip(named);
    all.filter(|(_, is_named)| *is_named || listed.is_err()).map(|(name, _)| name).collect()
}

/// What the nearest checkout above `folder` tracks in it.
pub(super) fn tracked_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let top = folder.ancestors().skip(1).find(|it| it.join(".git").exists());
    if let Some((top, own)) = top.and_then(|top| Some((top, git_folder(&top.join(".git"))?))) {
        let prefix = folder.strip_prefix(top).unwrap_or(folder);
        // Git cannot read such an index either.
        let _ = belljar_git::index::list_tracked(&own, |path| {
            let inside = path.strip_prefix(prefix).ok().filter(|_| files.len() < MOST_LISTED);
            files.extend(inside.map(Path::to_owned));
        });
    }
    files
}
