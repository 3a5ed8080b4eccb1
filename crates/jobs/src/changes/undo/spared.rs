//! What an undo leaves as it is, though it differs from the snapshot.

use std::cell::LazyCell;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use belljar_storage::snapshot::copied_inodes;
use belljar_storage::{Kind, Snapshot};
use belljar_wire::Result;

use super::checkouts::OtherCheckouts;
use crate::changes::clutter::is_dot_git;
use crate::changes::difference::{Comparison, Difference, parents};

/// A file's times are up to this far behind the clock.
const LONGEST_TICK_MS: u64 = 10;

/// `is_later` says whether only the later side has a difference's path.
pub(super) fn leave_out(
    comparison: &mut Comparison,
    workspace: &Path,
    hide: &[String],
    is_later: fn(&Difference) -> bool,
) -> Result<()> {
    let (host, is_git_folder) = (comparison.host.clone(), comparison.host != workspace);
    let hidden = belljar_provider::hidden_paths(&host, if is_git_folder { &[] } else { hide })?;
    let checkouts = OtherCheckouts::of(&host, workspace);
    let belljars_own = checkouts.git_folder.join("belljar");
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
            || whole.starts_with(&belljars_own)
            || it.new.is_some_and(|new| new.kind == Kind::Pipe)
            || hidden
                .matched_path_or_any_parents(&whole, it.is_folder() || it.was_folder())
                .is_ignore()
            || checkouts.spares(&whole)
    };
    let is_kept: Vec<_> = comparison.differences.iter().map(|it| !is_spared(it)).collect();
    comparison.keep(is_kept);
    Ok(())
}

/// Removes no file that is older than the snapshot and not in it: that was moved here from where no
/// snapshot reaches, and may be the only copy. Returns the outermost paths that stay for them.
pub(super) fn keep_moved_in(
    wanted: &mut Comparison,
    (snapshot, at_ms): (&Snapshot, u64),
    state: &Path,
) -> Vec<PathBuf> {
    let taken = UNIX_EPOCH + Duration::from_millis(at_ms.saturating_sub(LONGEST_TICK_MS));
    let copied = LazyCell::new(|| copied_inodes(snapshot, state));
    let is_moved_in = |it: &Difference| {
        !it.is_folder()
            && !it.path.iter().any(is_dot_git)
            && wanted.host.join(&it.path).symlink_metadata().is_ok_and(|file| {
                !file.is_dir()
                    && file.created().is_ok_and(|created| created < taken)
                    && copied.as_ref().is_some_and(|copied| !copied.contains(&file.ino()))
            })
    };
    let (parents, mut kept) = (parents(&wanted.differences), Vec::new());
    let mut is_deleted = vec![true; parents.len()];
    for index in (0..parents.len()).filter(|at| is_moved_in(&wanted.differences[*at])) {
        let above = std::iter::successors(Some(index), |at| parents[*at]);
        let added = above.take_while(|at| wanted.differences[*at].new.is_none());
        let outermost = &wanted.differences[added.last().unwrap_or(index)];
        is_deleted[index] = false;
        kept.push(wanted.prefix.join(&outermost.path));
    }
    kept.dedup();
    wanted.keep(is_deleted);
    kept
}
