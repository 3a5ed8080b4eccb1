//! The list of files that start programs on the host, or configure a sandbox.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

/// Folders that package managers and builds fill. What is in them is run as it is anyway, and
/// nobody opens it as a project.
pub(super) const PACKAGES: [&str; 6] =
    ["node_modules", ".venv", "venv", ".tox", "__pycache__", "target"];

static BY_FIRST_NAME: LazyLock<HashMap<&OsStr, Vec<&Path>>> = LazyLock::new(|| {
    let mut paths = HashMap::<_, Vec<_>>::new();
    let lines = include_str!("settings.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let first = line.split_once('/').map_or(line, |(first, _)| first);
        paths.entry(OsStr::new(first)).or_default().push(Path::new(line));
    }
    paths
});

/// The paths of the list that begin with `name`.
pub(super) fn under(name: &OsStr) -> &'static [&'static Path] {
    BY_FIRST_NAME.get(name).map_or(&[], Vec::as_slice)
}

pub(super) fn holds_packages(name: &OsStr) -> bool {
    PACKAGES.iter().any(|known| name == *known)
}

/// How many names of a path in a workspace lead to one of the list. A link counts wherever it
/// stands in for a folder on the way to one.
pub fn settings_depth(path: &Path, is_link: bool) -> Option<usize> {
    let mut rest = path.iter();
    for depth in 0.. {
        let (tail, name) = (rest.as_path(), rest.next().filter(|name| !holds_packages(name))?);
        for listed in under(name) {
            if tail.starts_with(listed) {
                return Some(depth + listed.iter().count());
            } else if is_link && listed.starts_with(tail) {
                return Some(path.iter().count());
            }
        }
    }
    None
}
