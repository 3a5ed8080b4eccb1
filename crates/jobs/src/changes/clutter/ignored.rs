//! What Git would leave out of a host folder, for a snapshot to leave out too.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::checkout::Checkout;

/// It is asked of each folder before what is in it.
pub(in crate::changes) struct Ignored {
    /// Each with its tracked paths in order, once those have been needed.
    checkouts: Vec<(Checkout, Option<Vec<Vec<u8>>>)>,
    /// For each folder, its checkout, and whether a pattern ignores it.
    folders: HashMap<PathBuf, (usize, bool)>,
}

impl Ignored {
    pub fn of(host: &Path) -> Self {
        let top = host.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(host);
        Self { checkouts: vec![(Checkout::read(top), None)], folders: HashMap::new() }
    }

    /// With the ignore files of a snapshot of `host`, whose layers these are.
    pub fn as_in(host: &Path, layers: Vec<PathBuf>) -> Self {
        let mut ignored = Self::of(host);
        ignored.checkouts[0].0.go_back_to(host, layers);
        ignored
    }

    /// Whether a host path is ignored, with all that it holds.
    pub fn has(&mut self, path: &Path, is_folder: bool) -> bool {
        let above = path.parent().and_then(|parent| self.folders.get(parent));
        let (mut at, is_in_ignored) = above.copied().unwrap_or_default();
        let (checkout, tracked) = &mut self.checkouts[at];
        let mut matches = is_in_ignored || checkout.ignores(path, is_folder);
        if matches && !checkout.git_folder.starts_with(path) {
            let tracked = tracked.get_or_insert_with(|| {
                let mut paths = Vec::new();
                // With a damaged index, the patterns alone decide.
                let _ = checkout.tracked(&[], |it| paths.push(it.as_os_str().as_bytes().to_vec()));
                paths.sort_unstable();
                paths
            });
            let inside = path.strip_prefix(&checkout.top).unwrap_or(path).as_os_str().as_bytes();
            let folder = [inside, b"/"].concat();
            let next = tracked.get(tracked.partition_point(|it| *it < folder));
            let is_tracked = tracked.binary_search_by(|it| it[..].cmp(inside)).is_ok();
            if !is_tracked && !next.is_some_and(|it| it.starts_with(&folder)) {
                return true;
            }
        }
        if is_folder && path.join(".git").exists() {
            (at, matches) = (self.checkouts.len(), false);
            self.checkouts.push((Checkout::read(path), None));
        }
        self.folders.extend(is_folder.then(|| (path.to_owned(), (at, matches))));
        false
    }
}
