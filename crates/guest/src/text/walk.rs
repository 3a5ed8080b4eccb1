//! Visits the files under a path that Git would not ignore.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use belljar_wire::text::Walk;
use belljar_wire::{Error, Result};
use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState};

use crate::files::{Access, Scope};

/// Gives each thread a visitor, which says whether it could read what it was shown. Returns how
/// many things could not be read. A `walk.path` that is a file is itself visited.
pub fn visit<V>(walk: &Walk, scope: &Scope<'_>, mut visitor: impl FnMut() -> V) -> Result<u64>
where
    V: FnMut(&DirEntry) -> bool + Send,
{
    let root = scope.resolve(&walk.path, Access::Read)?;
    let is_folder = root.metadata().map_err(|cause| Error::io("find", &root, cause))?.is_dir();
    let readable = rustix::fs::access(&root, rustix::fs::Access::READ_OK);
    readable.map_err(|cause| Error::io("read", &root, cause))?;
    let glob =
        walk.glob.as_deref().map(|glob| Filter::new(glob, &root, scope.workspace())).transpose()?;

    let unreadable = AtomicU64::new(0);
    let mut handler = || {
        let (mut visit, glob, unreadable) = (visitor(), &glob, &unreadable);
        move |entry: Result<DirEntry, ignore::Error>| {
            let is_wanted = |entry: &DirEntry| {
                (entry.depth() > 0 || !is_folder)
                    && glob.as_ref().is_none_or(|it| it.admits(entry.path()))
            };
            if !entry.is_ok_and(|entry| !is_wanted(&entry) || visit(&entry)) {
                unreadable.fetch_add(1, Ordering::Relaxed);
            }
            WalkState::Continue
        }
    };
    let builder = builder(walk, &root);
    if walk.may_use_threads && is_folder {
        builder.build_parallel().run(|| Box::new(handler()));
    } else {
        builder.build().map(handler()).for_each(drop);
    }
    Ok(unreadable.into_inner())
}

fn builder(walk: &Walk, root: &Path) -> WalkBuilder {
    let mut builder = WalkBuilder::new(root);
    builder.standard_filters(!walk.includes_ignored).git_global(false);
    builder.hidden(!walk.includes_hidden).max_depth(walk.most_depth);
    // `.gitignore` counts outside a repository too; inside one, those above it do not.
    builder.require_git(root.ancestors().any(|folder| folder.join(".git").exists()));
    builder.filter_entry(|entry| entry.file_name() != ".git");
    builder
}

/// Without a slash it matches names. With one it matches paths, from the root or the workspace.
struct Filter {
    matcher: GlobMatcher,
    bases: Option<[PathBuf; 3]>,
    is_negated: bool,
}

impl Filter {
    fn new(glob: &str, root: &Path, workspace: &Path) -> Result<Self> {
        let (glob, is_negated) = glob.strip_prefix('!').map_or((glob, false), |rest| (rest, true));
        let bases = glob.contains('/').then(|| [root.into(), workspace.into(), PathBuf::new()]);
        let built = GlobBuilder::new(glob.trim_start_matches("./")).literal_separator(true).build();
        let matcher = built.map_err(|cause| Error::invalid(cause.to_string()))?.compile_matcher();
        Ok(Self { matcher, bases, is_negated })
    }

    fn admits(&self, path: &Path) -> bool {
        let matches = match &self.bases {
            Some(bases) => bases
                .iter()
                .flat_map(|base| path.strip_prefix(base))
                .any(|it| self.matcher.is_match(it)),
            None => path.file_name().is_some_and(|name| self.matcher.is_match(name)),
        };
        matches != self.is_negated
    }
}

/// The first items by key that fit in a number of bytes, in whatever order they come.
pub struct First<K, V> {
    items: BTreeMap<K, (V, usize)>,
    bytes: usize,
    most_bytes: usize,
    /// Nothing from here on is kept, or the result would have holes that depend on timing.
    cut: Option<K>,
}

impl<K: Ord, V> First<K, V> {
    pub fn new(most_bytes: usize) -> Self {
        Self { items: BTreeMap::new(), bytes: 0, most_bytes, cut: None }
    }

    pub fn wants(&self, key: &K) -> bool {
        self.cut.as_ref().is_none_or(|cut| key < cut)
    }

    /// The item that goes past the limit is kept too, so there is always one.
    pub fn offer(&mut self, key: K, value: V, bytes: usize) {
        if !self.wants(&key) {
            return;
        }
        self.items.insert(key, (value, bytes));
        self.bytes += bytes;
        while let Some(last) = self.items.last_entry()
            && self.bytes - last.get().1 >= self.most_bytes
        {
            let (key, (_, bytes)) = last.remove_entry();
            (self.bytes, self.cut) = (self.bytes - bytes, Some(key));
        }
    }

    pub fn into_items(self) -> impl Iterator<Item = (K, V)> {
        self.items.into_iter().map(|(key, (value, _))| (key, value))
    }
}
