//! The checkouts of the repository whose files an undo does not put back, and so not their branches.

use std::path::{Path, PathBuf};

use belljar_base::host_path::{normalize, read_untrusted};
use belljar_storage::Kind;
use belljar_wire::{Error, Result};

use crate::changes::commits::only_packed;
use crate::changes::difference::{Comparison, Difference, Version};
use crate::changes::scratch::Scratch;

/// What a checkout has to itself, where that is the repository's main one.
const MAIN_CHECKOUTS: [&str; 4] = ["HEAD", "ORIG_HEAD", "index", "logs/HEAD"];

pub(super) struct OtherCheckouts {
    pub git_folder: PathBuf,
    /// What each has to itself in the Git folder.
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
        let mut heads: Vec<_> = own.iter().map(|own| own.join("HEAD")).collect();
        let main = git_folder.parent().filter(|_| git_folder.ends_with(".git"));
        let is_apart = |top: &Path| !around.is_empty() || !workspace.starts_with(top);
        if main.is_some_and(|top| !top.starts_with(workspace) && is_apart(top)) {
            own.extend(MAIN_CHECKOUTS.map(|name| git_folder.join(name)));
            heads.push(git_folder.join("HEAD"));
        }
        let branch = |head: &PathBuf| {
            let name = read_untrusted(head)?.trim_end().strip_prefix("ref: ")?.to_owned();
            name.starts_with("refs/heads/").then_some(name)
        };
        Self { branches: heads.iter().filter_map(branch).collect(), git_folder, own }
    }

    /// The files and folders that say where they stand.
    pub fn paths(&self) -> Vec<PathBuf> {
        let both = |name| [self.git_folder.join(name), self.git_folder.join("logs").join(name)];
        self.branches.iter().flat_map(both).chain(self.own.iter().cloned()).collect()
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
