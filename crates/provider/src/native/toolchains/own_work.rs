//! Folders in which the user works, and keeps keys beside code: what of them can be shown.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::finder::{entries, is_executable, start_of};
use crate::native::guard::IgnoreRules;

const KEY_WORDS: &str = "apikey auth cookie cred credential env id key netrc npmrc pass passwd \
    password pgpass pypirc secret token";
const KEY_ENDINGS: &str = "env jks kdbx key keystore p12 pem pfx tfstate tfvars";
const DATA_ENDINGS: &str = "bak cfg conf csv ini json local properties sh toml txt xml yaml yml";
const CODE_ENDINGS: &str = "bash cjs jar js lua mjs node php pl pm py rb sh so ts wasm";
/// Git ignores them, and a program needs them.
const BUILT: &str = "bin build dist lib lib64 out";
const PACKAGES: &str = "__pycache__ node_modules site-packages";
/// How many folders are searched. The rest is left out.
const MOST_FOLDERS: usize = 512;
/// How much of a script is searched for the names of its modules.
const LONGEST_SCRIPT: usize = 256 << 10;

pub(super) struct Sieve {
    top: PathBuf,
    rules: IgnoreRules,
    folders_left: usize,
}

impl Sieve {
    pub fn new(top: &Path) -> Self {
        let checkout = top.ancestors().find(|it| it.join(".git").exists()).unwrap_or(top);
        Self { top: top.to_owned(), rules: IgnoreRules::of(checkout), folders_left: MOST_FOLDERS }
    }

    /// The fewest paths that cover a folder, but for what may be private in it.
    pub fn all_of(&mut self, folder: &Path) -> Vec<PathBuf> {
        if is_among(folder.file_name(), PACKAGES) {
            return vec![folder.to_owned()];
        }
        let Some(left) = self.folders_left.checked_sub(1) else { return Vec::new() };
        self.folders_left = left;
        let all: Vec<_> = entries(folder).collect();
        let kept = all.iter().flat_map(|entry| self.keep(entry)).collect();
        whole_or(folder, &all, kept)
    }

    /// The modules among `beside` that `programs` name, or that those name in turn.
    pub fn needed_by(&mut self, programs: &[PathBuf], beside: &[DirEntry]) -> Vec<PathBuf> {
        let mut modules: Vec<_> =
            beside.iter().filter(|it| !programs.contains(&it.path()) && is_module(it)).collect();
        let (mut unread, mut needed) = (programs.to_vec(), Vec::new());
        while let Some(file) = unread.pop().filter(|_| !modules.is_empty()) {
            if programs.contains(&file) && start_of(&file, 2) != "#!" {
                continue;
            }
            let text = start_of(&file, LONGEST_SCRIPT);
            let words: HashSet<_> = text.split(|it| !is_of_name(it)).collect();
            let is_named = |module: &mut &DirEntry| match &*module.file_name().to_string_lossy() {
                "node_modules" | "package.json" => words.contains("node"),
                name => name.split('.').next().is_some_and(|stem| words.contains(stem)),
            };
            for module in modules.extract_if(.., is_named) {
                unread.push(module.path());
                needed.extend(self.keep(module));
            }
        }
        needed
    }

    fn keep(&mut self, entry: &DirEntry) -> Vec<PathBuf> {
        let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { return Vec::new() };
        let is_ignored = self.rules.ignores(&path, kind.is_dir())
            && !path.parent().is_some_and(|folder| self.rules.ignores(folder, true));
        let inner = path.strip_prefix(&self.top).unwrap_or(&path);
        let is_private = match kind {
            _ if entry.file_name().as_encoded_bytes().starts_with(b".") => true,
            // Inside, it leads only to what is shown.
            _ if kind.is_symlink() => false,
            _ if kind.is_dir() => {
                is_ignored && ![BUILT, PACKAGES].iter().any(|it| is_among(path.file_name(), it))
            }
            _ if is_ignored => has_key_word(inner) || !(is_code(&path) || is_executable(&path)),
            _ => !kind.is_file() || is_named_as_key(inner) && !is_executable(&path),
        };
        match is_private {
            true => Vec::new(),
            false if kind.is_dir() => self.all_of(&path),
            false => vec![path],
        }
    }
}

/// One mount costs less than many.
pub(super) fn whole_or(folder: &Path, all: &[DirEntry], kept: Vec<PathBuf>) -> Vec<PathBuf> {
    let is_whole = kept.len() == all.len() && kept.iter().all(|it| it.parent() == Some(folder));
    if is_whole { vec![folder.to_owned()] } else { kept }
}

pub(super) fn is_named_as_key(path: &Path) -> bool {
    is_among(path.extension(), KEY_ENDINGS)
        || has_key_word(path) && path.extension().is_none_or(|it| is_among(Some(it), DATA_ENDINGS))
        || path.as_os_str().as_encoded_bytes().starts_with(b".env")
}

fn has_key_word(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    name.split(|it: char| !it.is_ascii_alphabetic())
        .any(|word| KEY_WORDS.split(' ').any(|it| it == word || word.strip_suffix('s') == Some(it)))
}

fn is_module(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), entry.file_name());
    let is_package =
        || entry.file_type().is_ok_and(|it| it.is_dir()) && path.join("__init__.py").exists();
    is_among(Some(&name), "lib node_modules package.json")
        || !has_key_word(name.as_ref()) && (is_code(&path) || is_package())
}

fn is_code(path: &Path) -> bool {
    is_among(path.extension(), CODE_ENDINGS)
}

fn is_of_name(symbol: char) -> bool {
    symbol.is_alphanumeric() || "_-".contains(symbol)
}

fn is_among(name: Option<&OsStr>, list: &str) -> bool {
    name.is_some_and(|name| list.split(' ').any(|it| name == it))
}
