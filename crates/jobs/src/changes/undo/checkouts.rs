//! The checkouts of the repository whose files an undo does not put back, and so not their branches.

use std::path::{Path, PathBuf};

use belljar_base::host_path::{normalize, read_untrusted};
use belljar_storage::Kind;
use belljar_wire::{Error, Result};

use crate::changes::commits::only_packed;
use crate::changes::difference::{Comparison, Difference, Version};
use crate::changes::scratch::Scratch;

/// What all checkouts share in a Git folder. The rest is the main checkout's own.
const SHARED: [&str; 14] = [
    "branches",
    "config",
    "description",
    "hooks",
    "info",
    "lfs",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "rr-cache",
    "shallow",
    "worktrees",
];
const NAMING_A_BRANCH: [&str; 3] = ["HEAD", "rebase-merge/head-name", "rebase-apply/head-name"];
/// Parts of the names of what is there only while a merge, a rebase or the like is under way.
const PASSING: [&str; 5] = ["_HEAD", "MERGE", "BISECT_", "rebase-", "sequencer"];

pub(super) struct OtherCheckouts {
    pub git_folder: PathBuf,
    /// The folder of each in the Git folder. The main checkout's is that itself.
    own: Vec<PathBuf>,
    /// Their full names.
    branches: Vec<String>,
}

impl OtherCheckouts {
    /// `host` is the workspace, or its Git folder.
    pub fn of(host: &Path, workspace: &Path) -> Self {
        let git_folder = if host == workspace { host.join(".git") } else { host.to_owned() };
        let linked = git_folder.join("worktrees").read_dir().into_iter().flatten().flatten();
        let with_top = |own: PathBuf| {
            let dot_git = normalize(&own.join(read_untrusted(&own.join("gitdir"))?.trim()));
            Some((dot_git.parent()?.to_owned(), own))
        };
        let (around, others): (Vec<_>, Vec<_>) = linked
            .filter_map(|entry| with_top(entry.path()))
            .partition(|(top, _)| workspace.starts_with(top));
        let others = others.into_iter().filter(|(top, _)| !top.starts_with(workspace));
        let mut own: Vec<_> = others.map(|(_, own)| own).collect();
        let main = git_folder.parent().filter(|_| git_folder.ends_with(".git"));
        let is_apart = |top: &Path| !around.is_empty() || !workspace.starts_with(top);
        if main.is_some_and(|top| !top.starts_with(workspace) && is_apart(top)) {
            own.push(git_folder.clone());
        }
        let branch = |file: PathBuf| {
            let text = read_untrusted(&file)?;
            let name = text.trim_end().trim_start_matches("ref: ");
            name.starts_with("refs/heads/").then(|| name.to_owned())
        };
        let heads = own.iter().flat_map(|own| NAMING_A_BRANCH.map(|name| own.join(name)));
        Self { branches: heads.filter_map(branch).collect(), git_folder, own }
    }

    /// Whether a host path says where one of them stands, and stays as it is. What has been deleted
    /// comes back, unless Git itself deletes such a thing.
    pub fn spares(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(&self.git_folder) else { return false };
        let named = inside.strip_prefix("logs").unwrap_or(inside);
        let is_own = |own: &PathBuf| {
            let first = path.strip_prefix(own).ok().map(|it| it.iter().next().unwrap_or_default());
            let Some(first) = first.map(|first| first.to_string_lossy()) else { return false };
            let is_shared = *own == self.git_folder && SHARED.contains(&&*first) && named != "HEAD";
            !is_shared && (path.exists() || PASSING.iter().any(|part| first.contains(part)))
        };
        self.own.iter().any(is_own) || self.branches.iter().any(|it| named == it) && path.exists()
    }

    /// Gives each packed branch a file of its own, where `wanted` replaces the packed ones.
    pub fn unpack_branches(&self, wanted: &mut Comparison, scratch: &Scratch) -> Result<()> {
        let inside = self.git_folder.strip_prefix(&wanted.host).unwrap_or("".as_ref()).to_owned();
        if wanted.find(&inside.join("packed-refs")).is_none() {
            return Ok(());
        }
        for name in &self.branches {
            let Some(id) = only_packed(&self.git_folder, name) else { continue };
            let (path, file) = (inside.join(name), scratch.unused());
            std::fs::write(&file, id + "\n").map_err(|cause| Error::io("write", &file, cause))?;
            let is_in_the_way = |it: &Difference| {
                it.path.starts_with(&path) || path.starts_with(&it.path) && !it.is_folder()
            };
            wanted.differences.retain(|it| !is_in_the_way(it));
            let new = Some(Version { kind: Kind::File, mode: 0o644, size: 0 });
            let at = wanted.differences.partition_point(|it| it.path < path);
            let added = Difference { path, new, merged: Some(file), ..Difference::default() };
            wanted.differences.insert(at, added);
        }
        Ok(())
    }
}
