//! What a tool has downloaded into a folder of its own, to which no link leads.

use std::path::PathBuf;

use super::finder::{Finder, entries};

/// Each store's variable, its usual place in the home, and a path that each installation in it has.
/// The store itself stays writable, and what else is in it, such as a browser's profile, stays out.
const STORES: [(&str, &str, &str); 2] = [
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "bin"),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright", "INSTALLATION_COMPLETE"),
];

pub(super) fn add(finder: &mut Finder<'_>) {
    let caller = finder.caller;
    let place = |variable: &str, usual| {
        caller.variables.get(variable).map_or_else(|| caller.home.join(usual), PathBuf::from)
    };
    let rustup = place("RUSTUP_HOME", ".rustup");
    if rustup.join("toolchains").exists() {
        finder.show(&rustup);
    }
    for (variable, usual, mark) in STORES {
        let store = place(variable, usual);
        for installation in entries(&store).filter(|entry| entry.path().join(mark).exists()) {
            finder.show_part(&store, installation.file_name());
        }
    }
}
