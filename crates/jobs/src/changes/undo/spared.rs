//! What an undo leaves as it is, though it differs from the snapshot.

use std::path::{Path, PathBuf};

use belljar_base::host_path::{normalize, read_untrusted};
use belljar_storage::Kind;
use belljar_wire::Result;

use crate::changes::clutter::is_dot_git;
use crate::changes::difference::{Comparison, Difference};

/// What a checkout has to itself, where that is the repository's main one.
const MAIN_CHECKOUTS: [&str; 4] = ["HEAD", "ORIG_HEAD", "index", "logs/HEAD"];

/// `is_later` says whether only the later side has a difference's path.
pub(super) fn leave_out(
    comparison: &mut Comparison,
    workspace: &Path,
    hide: &[String],
    is_later: fn(&Difference) -> bool,
) -> Result<()> {
    let (host, is_git_folder) = (comparison.host.clone(), comparison.host != workspace);
    let hidden = belljar_provider::hidden_paths(&host, if is_git_folder { &[] } else { hide })?;
    let git_folder = if is_git_folder { host.clone() } else { host.join(".git") };
    let others = of_other_checkouts(&git_folder, workspace);
    let is_in_git = |path: &Path| is_git_folder || path.iter().any(is_dot_git);
    // No object goes unless its repository does: a ref that is not put back may need it.
    let is_spare_object = |it: &Difference| {
        let mut above = it.path.ancestors().skip(1);
        is_later(it)
            && above.any(|folder| {
                folder.ends_with("objects")
                    && is_in_git(folder)
                    && !folder.iter().any(|name| name == "refs")
                    && !comparison.find(folder).is_some_and(is_later)
            })
    };
    let is_spared = |it: &Difference| {
        let whole = host.join(&it.path);
        is_spare_object(it)
            || it.new.is_some_and(|new| new.kind == Kind::Pipe)
            || hidden
                .matched_path_or_any_parents(&whole, it.is_folder() || it.was_folder())
                .is_ignore()
            || others.iter().any(|it| whole.starts_with(it)) && whole.exists()
    };
    let is_kept: Vec<_> = comparison.differences.iter().map(|it| !is_spared(it)).collect();
    comparison.keep(is_kept);
    Ok(())
}

/// The files of a Git folder that say where the checkouts outside the workspace stand. Their files
/// are not put back, so their branches are not either.
fn of_other_checkouts(git_folder: &Path, workspace: &Path) -> Vec<PathBuf> {
    let linked = git_folder.join("worktrees").read_dir().into_iter().flatten().flatten();
    let is_outside = |own: &PathBuf| {
        let dot_git = read_untrusted(&own.join("gitdir"));
        dot_git.is_some_and(|it| !normalize(&own.join(it.trim())).starts_with(workspace))
    };
    let mut paths: Vec<_> = linked.map(|entry| entry.path()).filter(is_outside).collect();
    let mut heads: Vec<_> = paths.iter().map(|own| own.join("HEAD")).collect();
    if !git_folder.starts_with(workspace) && git_folder.ends_with(".git") {
        paths.extend(MAIN_CHECKOUTS.map(|name| git_folder.join(name)));
        heads.push(git_folder.join("HEAD"));
    }
    for head in heads.iter().filter_map(|head| read_untrusted(head)) {
        if let Some(branch) = head.trim_end().strip_prefix("ref: refs/heads/") {
            paths.extend(
                ["refs/heads", "logs/refs/heads"].map(|it| git_folder.join(it).join(branch)),
            );
        }
    }
    paths
}
