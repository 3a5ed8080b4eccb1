//! What one of the host's Git checkouts ignores and tracks.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use belljar_base::host_path::{read_untrusted, real_path};
use belljar_git::{config, index};
use belljar_spec::Caller;
use belljar_storage::{Cursor, Intent};
use belljar_wire::{Error, Result};
use ignore::gitignore::{Gitignore, gitconfig_excludes_path};

use super::patterns;
use crate::changes::difference::Comparison;

pub(super) struct Checkout {
    pub top: PathBuf,
    /// Where its index is.
    pub git_folder: PathBuf,
    /// A host folder, and the layers whose `.gitignore` files stand for those in it.
    snapshot: Option<(PathBuf, Vec<PathBuf>)>,
    hash_bytes: usize,
    ignores_case: bool,
    /// The ignore files that are not in the tree, the strongest first.
    excludes: [Gitignore; 2],
    by_folder: HashMap<PathBuf, Gitignore>,
}

impl Checkout {
    /// `top` need not have a `.git`.
    pub fn read(top: &Path) -> Self {
        let follow = |folder: &Path, name: &str, prefix: &str| {
            let text = read_untrusted(&folder.join(name))?;
            real_path(&folder.join(text.strip_prefix(prefix)?.trim_end()))
        };
        let git_folder = follow(top, ".git", "gitdir: ").unwrap_or_else(|| top.join(".git"));
        let common = follow(&git_folder, "commondir", "").unwrap_or_else(|| git_folder.clone());
        let settings = config::read(&common.join("config"));
        let is_set = |key, value: &str| {
            config::last(&settings, key).is_some_and(|it| it.eq_ignore_ascii_case(value))
        };
        let ignores_case = is_set("core.ignorecase", "true");
        let global = config::last(&settings, "core.excludesfile")
            .map(|file| top.join(Caller::current().expand(file.as_ref())))
            .or_else(gitconfig_excludes_path);
        let excludes = [common.join("info/exclude"), global.unwrap_or_default()];
        Self {
            top: top.to_owned(),
            git_folder,
            snapshot: None,
            hash_bytes: if is_set("extensions.objectformat", "sha256") { 32 } else { 20 },
            ignores_case,
            excludes: excludes.map(|file| patterns::read(top, &file, ignores_case)),
            by_folder: HashMap::new(),
        }
    }

    /// Takes the ignore files in `host` from these layers of a snapshot of it.
    pub fn go_back_to(&mut self, host: &Path, layers: Vec<PathBuf>) {
        if let Ok(inside) = self.git_folder.join("info/exclude").strip_prefix(host) {
            let mut copies = layers.iter().map(|layer| layer.join(inside));
            let copy = copies.find(|it| it.symlink_metadata().is_ok()).unwrap_or_default();
            self.excludes[0] = patterns::read(&self.top, &copy, self.ignores_case);
        }
        self.snapshot = Some((host.to_owned(), layers));
    }

    /// Whether a pattern ignores the path itself, whatever the folders above it are.
    pub fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.top)) {
            let read = || match ignore_file(folder, self.snapshot.as_ref()) {
                Some(file) if !file.is_symlink() => {
                    patterns::read(folder, &file, self.ignores_case)
                }
                _ => Gitignore::empty(),
            };
            let patterns = self.by_folder.entry(folder.to_owned()).or_insert_with(read);
            let found = patterns.matched(path, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
        }
        let mut matches = self.excludes.iter().map(|file| file.matched(path, is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }

    /// Gives `found` each path that the host's index or the sandbox's has, from the top.
    pub fn tracked(&self, compared: &[&Comparison], mut found: impl FnMut(&Path)) -> Result<()> {
        let mut list = |open: &dyn Fn(&Path) -> io::Result<File>| {
            let mut part = |name: &str| match open(&self.git_folder.join(name)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
                file => index::list(file?, self.hash_bytes, &mut found),
            };
            part("index")?.map_or(Ok(()), |shared| part(&shared).map(drop))
        };
        let on_host = |path: &Path| match path.is_file() {
            true => File::open(path),
            false => Err(io::ErrorKind::NotFound.into()),
        };
        list(&on_host).map_err(|cause| Error::io("read", self.git_folder.join("index"), cause))?;
        for Comparison { host, held, .. } in compared {
            let in_sandbox = |path: &Path| {
                let inside = path.strip_prefix(host).map_err(|_| io::ErrorKind::NotFound)?;
                let mut cursor = Cursor::open(held, Intent::Read)?;
                let (stack, name) = cursor.parent_of(inside)?;
                stack.get(name)?.0.file(name)
            };
            // It can only add to what is shown, so a broken one must not keep the rest from view.
            let _ = list(&in_sandbox);
        }
        Ok(())
    }
}

/// A folder that the snapshot lacks has its own, as a new cache or virtual environment does.
fn ignore_file(folder: &Path, snapshot: Option<&(PathBuf, Vec<PathBuf>)>) -> Option<PathBuf> {
    let (host, layers) =
        snapshot.map(|(host, layers)| (&**host, &layers[..])).unwrap_or((folder, &[]));
    let inside = folder.strip_prefix(host).ok();
    let copies =
        || inside.into_iter().flat_map(|it| layers.iter().map(move |layer| layer.join(it)));
    match copies().any(|copy| copy.is_dir()) {
        true => copies().map(|it| it.join(".gitignore")).find(|it| it.symlink_metadata().is_ok()),
        false => Some(folder.join(".gitignore")),
    }
}
