//! Chooses what a workload gets in place of a path: Git must go on working where a plain seal or
//! mask would stop it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use belljar_base::host_path::{is_under_any, read_untrusted};
use belljar_git::config::sharing::without_credentials;
use belljar_jail::Lid;

use super::drafts::Drafts;
use super::hook_copies::HookCopies;
use super::index;
use super::orders::Orders;
use super::survey::{git_folder, is_repository};
use super::tree::Tree;

#[derive(Default)]
pub(super) struct StandIns {
    pub drafts: Drafts,
    pub hooks: HookCopies,
    /// What Git tracked in each hidden folder when that was found.
    tracked: HashMap<PathBuf, Vec<PathBuf>>,
}

impl StandIns {
    /// Git would take a tracked file that is missing from a hidden folder for a removed one.
    pub fn for_hidden(&mut self, path: &Path) -> Lid {
        if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            return Lid::Blank(Vec::new());
        }
        let tracked = self.tracked.entry(path.to_owned());
        Lid::Blank(tracked.or_insert_with(|| index::tracked_in(path)).clone())
    }

    /// Nothing, if a seal will do.
    pub fn for_config(&mut self, orders: &Orders, path: &Path, tree: &Tree) -> Option<Lid> {
        let repository = path.parent().filter(|it| path.ends_with("config") && is_repository(it));
        let Some(repository) = repository else { return stripped(orders, path) };
        // Any other is part of the project, such as a test's fixture, and gets nothing added.
        let in_project = orders.workspace.as_ref().and_then(|it| repository.strip_prefix(it).ok());
        let is_in_use = in_project.is_none_or(|rest| rest.iter().any(|name| name == ".git"));
        let may_draft = is_in_use && !is_hidden(orders, tree, path);
        let draft = may_draft.then(|| self.drafts.lid(repository, is_stripped(orders, path)));
        draft.flatten().or_else(|| stripped(orders, path))
    }

    /// Nothing, if it has to be sealed.
    pub fn for_hooks(&mut self, orders: &Orders, folder: &Path, tree: &Tree) -> Option<Lid> {
        let workspace = orders.workspace.as_ref()?;
        let inside = folder.strip_prefix(workspace).ok()?;
        let has_mounts = orders.view.0.iter().any(|(_, place, _)| place.starts_with(folder));
        if has_mounts
            || inside.iter().any(|name| name == ".git")
            || !folder.symlink_metadata().ok()?.is_dir()
        {
            return None;
        }
        let own = folder.ancestors().skip(1).find_map(|top| git_folder(&top.join(".git")))?;
        let is_usable = orders.view.is_writable(&own) && own.join("HEAD").is_file();
        is_usable.then(|| self.hooks.lid(folder, &own, |file| is_hidden(orders, tree, file)))?
    }
}

/// For the `config` of a repository that is shown only because the workspace is a subfolder of it.
pub(super) fn stripped(orders: &Orders, path: &Path) -> Option<Lid> {
    let text = || without_credentials(&read_untrusted(path).unwrap_or_default()).replace('\0', "");
    is_stripped(orders, path).then(|| Lid::Text(text().into()))
}

fn is_stripped(orders: &Orders, path: &Path) -> bool {
    orders.checkout.as_ref().is_some_and(|checkout| path.starts_with(&checkout.repository))
        && (path.ends_with("config") || path.ends_with("config.worktree"))
}

fn is_hidden(orders: &Orders, tree: &Tree, file: &Path) -> bool {
    is_under_any(file, &orders.masked)
        || tree.is_hidden(file)
        || tree.hidden_targets.iter().any(|it| file.starts_with(it))
}
