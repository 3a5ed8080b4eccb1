//! Tells an installation from a folder of the user's own, and picks the programs in each.

use std::ffi::OsStr;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::finder::{Finder, is_executable, start_of};
use super::own_work::{Sieve, is_named_as_key, whole_or};

/// Not what is installed in one: an environment, or anything in a hidden folder, such as nvm's.
pub(super) fn is_in_checkout(finder: &Finder<'_>, folder: &Path, all: &[DirEntry]) -> bool {
    let has = |name: &str| all.iter().any(|it| it.file_name() == name);
    let mut above = folder.ancestors().skip(1).take_while(|it| !finder.is_personal(it));
    has(".git")
        || !(has("pyvenv.cfg") || has("conda-meta") || is_hidden(finder, folder))
            && above.any(|it| it.join(".git").exists())
}

/// Whether the user has filled a folder, and no installer. An unpacked program names its folder.
pub(super) fn is_collection(finder: &Finder<'_>, folder: &Path, all: &[DirEntry]) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_namesake = |it: &DirEntry| name.split(['-', '_']).next() == it.file_name().to_str();
    ["bin", "scripts"].contains(&name.trim_start_matches('.')) && !is_environment(folder)
        || !is_hidden(finder, folder) && !all.iter().any(is_namesake)
}

fn is_hidden(finder: &Finder<'_>, folder: &Path) -> bool {
    let mut own = folder.ancestors().take_while(|it| !finder.caller.home.starts_with(it));
    own.any(|it| it.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")))
}

/// In a folder of the user's: the programs, and the modules that they name.
pub(super) fn own_programs(folder: &Path, all: &[DirEntry]) -> Vec<PathBuf> {
    let is_program = |it: &&DirEntry| {
        let name = it.file_name();
        !name.as_encoded_bytes().starts_with(b".")
            && (it.file_type().is_ok_and(|it| it.is_symlink())
                || is_library(&name)
                // Some filesystems call every file executable.
                || is_executable(&it.path())
                    && (!is_named_as_key(name.as_ref()) || is_program_text(&start_of(&it.path(), 4))))
    };
    let mut kept: Vec<_> = all.iter().filter(is_program).map(DirEntry::path).collect();
    if kept.len() < all.len() {
        kept.extend(Sieve::new(folder).needed_by(&kept, all));
    }
    whole_or(folder, all, kept)
}

fn is_program_text(start: &str) -> bool {
    start.starts_with("#!") || start == "\x7fELF"
}

/// An installation has many, so only names are looked at.
pub(super) fn installed_programs(folder: &Path, all: &[DirEntry]) -> Vec<PathBuf> {
    let is_key = |it: &DirEntry| {
        is_named_as_key(it.file_name().as_ref())
            && it.file_type().is_ok_and(|it| it.is_file())
            && !is_executable(&it.path())
    };
    whole_or(folder, all, all.iter().filter(|it| !is_key(it)).map(DirEntry::path).collect())
}

pub(super) fn is_library(name: &OsStr) -> bool {
    name.to_str().unwrap_or_default().split('.').skip(1).any(|it| ["so", "jar"].contains(&it))
}

pub(super) fn is_environment(folder: &Path) -> bool {
    let marks = ["pyvenv.cfg", "conda-meta", "lib/node_modules"];
    folder.ends_with("node_modules/.bin")
        || folder.ends_with("bin") && marks.iter().any(|mark| folder.with_file_name(mark).exists())
}
