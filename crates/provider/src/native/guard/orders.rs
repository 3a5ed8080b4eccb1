//! What a guard is told about its sandbox.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::outside::Checkout;
use super::view::View;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::native) struct Orders {
    pub view: View,
    pub workspace: Option<PathBuf>,
    /// The one that is shown because the workspace is a subfolder of it.
    pub checkout: Option<Checkout>,
    pub home: PathBuf,
    /// Git's configuration outside any repository.
    pub git_files: Vec<PathBuf>,
    pub hide: Vec<String>,
    /// Host paths that cannot be opened, and those of them that read as empty instead.
    pub masked: Vec<PathBuf>,
    pub blanked: Vec<PathBuf>,
    /// What is to be hidden in an overlay's snapshot, and is not on the host to be found.
    pub hidden_in_snapshot: Vec<PathBuf>,
    /// Host files that direct Belljar.
    pub sealed: Vec<PathBuf>,
    /// What `--write` names.
    pub opened: Vec<PathBuf>,
    /// Where the workspace's parent is a private folder: what belongs in that.
    pub neighbours: Option<Vec<PathBuf>>,
    /// The sandbox's folder for private files.
    pub data: Option<PathBuf>,
}

/// Whether `--write` names a path that was found from `holder`. Naming the holder, or a folder
/// above it, only says where the workload works.
pub(super) fn is_opened(opened: &[PathBuf], path: &Path, holder: &Path) -> bool {
    holder.starts_with(path)
        || opened.iter().any(|named| path.starts_with(named) && !holder.starts_with(named))
}
