//! The rest of a checkout, where the workspace is a subfolder of it. Only what Git tracks is shown
//! there, since the other files are where keys are kept.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use belljar_base::host_path::read_untrusted;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::survey::git_folder;
use super::view::View;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::native) struct Checkout {
    pub top: PathBuf,
    pub repository: PathBuf,
}

pub(super) struct Outside {
    /// The index is the workload's to write, so it is read once, before that runs.
    files: HashSet<PathBuf>,
    folders: HashSet<PathBuf>,
    /// What is shown by a mount of its own.
    named: Vec<PathBuf>,
    rules: IgnoreRules,
}

/// The `.gitignore` files of a checkout.
pub(in crate::native) struct IgnoreRules {
    top: PathBuf,
    by_folder: HashMap<PathBuf, Gitignore>,
}

impl Outside {
    pub fn read(Checkout { top, .. }: &Checkout, view: &View) -> Self {
        let (mut files, mut folders) = (HashSet::new(), HashSet::new());
        if let Some(own) = git_folder(&top.join(".git")) {
            // What a damaged index leaves out is hidden.
            let _ = belljar_git::index::list_tracked(&own, |path| {
                let file = top.join(path);
                for folder in file.ancestors().skip(1) {
                    if folders.contains(folder) || !folders.insert(folder.to_owned()) {
                        break;
                    }
                }
                files.insert(file);
            });
        }
        let places = view.0.iter().map(|(_, place, _)| place.clone());
        let inner = places.filter(|place| place.starts_with(top) && place != top);
        let named = inner.chain([top.join(".git")]).collect();
        Self { files, folders, named, rules: IgnoreRules::of(top) }
    }

    pub fn is_named(&self, path: &Path) -> bool {
        self.named.iter().any(|named| named == path)
    }

    /// Ignored files count too: an earlier workload may have put their names in the index.
    pub fn conceals(&mut self, path: &Path, is_folder: bool) -> bool {
        let is_tracked = if is_folder { &self.folders } else { &self.files }.contains(path);
        !self.named.iter().any(|named| named.starts_with(path))
            && (!is_tracked || self.rules.ignores(path, is_folder))
    }
}

impl IgnoreRules {
    pub fn of(top: &Path) -> Self {
        Self { top: top.to_owned(), by_folder: HashMap::new() }
    }

    /// Whether they ignore the path, or a folder above it.
    pub fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1).take_while(|it| it.starts_with(&self.top)) {
            let rules = self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
                let mut builder = GitignoreBuilder::new(folder);
                let text = read_untrusted(&folder.join(".gitignore")).unwrap_or_default();
                for line in text.trim_start_matches('\u{feff}').lines() {
                    // Git skips a malformed line too.
                    let _ = builder.add_line(None, line);
                }
                builder.build().unwrap_or_else(|_| Gitignore::empty())
            });
            let found = rules.matched_path_or_any_parents(path, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        false
    }
}
