//! From a program to what it needs: through links and scripts, to the libraries beside it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use belljar_base::host_path::normalize;
use belljar_spec::{Caller, USER_BINS};
use belljar_wire::Seed;
use rustix::fs::OFlags;

use super::finder::{Finder, entries};

/// Where an installation keeps code and the data that came with it. Its settings are not among
/// them, since those can hold a token.
const PARTS: [&str; 14] = [
    "bin",
    "boot",
    "conf/logging",
    "include",
    "jre",
    "lib",
    "lib64",
    "libexec",
    "pyvenv.cfg",
    "share",
    "ssl",
    "_internal",
    // It marks a conda environment. The `state` beside it holds the user's variables.
    "conda-meta/history",
    "x86_64-conda-linux-gnu",
];
/// Toolchains that need their whole folder, each known by a path in it.
const WHOLE_IF_PRESENT: [&str; 3] = ["pkg/tool", "lib/modules", "tools/inventory"];
/// How much of a script is searched for the program that it hands over to.
const SCRIPT_START: usize = 1024;

/// Shows the programs in a folder, as on `PATH`.
pub(super) fn in_folder(finder: &mut Finder<'_>, named: &Path) {
    let named = &normalize(named);
    if !finder.is_first_visit(named) {
        return;
    }
    let Some(real) = finder.trusted(named) else { return };
    // The system's own folders have many links, and none that leads elsewhere.
    if finder.layout.shows(&real) && !real.ends_with("local/bin") {
        return finder.show(named);
    }
    let is_of_project = is_of_project(finder.caller, named);
    if is_of_project && real != *named && !is_environment(&real) {
        return;
    }
    let home = &finder.caller.home;
    let user_bin = USER_BINS.iter().map(Path::new).find(|bin| home.join(bin) == real);
    let relocated = match user_bin {
        _ if !real.is_dir() => return,
        _ if finder.is_found(&real) => {
            finder.show(named);
            None
        }
        Some(bin) => Some((bin, finder.relocate(&real, bin))),
        None => {
            show_with_surroundings(finder, named, &real);
            None
        }
    };
    // Shims are many, and all run their manager.
    if real.ends_with("shims") {
        return;
    }
    let has_wrappers = real == home.join(USER_BINS[0]) || real == home.join("bin");
    for entry in entries(&real) {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let target = is_link.then(|| entry.path().read_link().ok()).flatten();
        match &target {
            Some(target) if target.parent() == Some(Path::new("")) => {}
            Some(_) if is_of_project && !stays_beside(finder, &entry.path(), &real) => {}
            // Inside, a link that leads to the folder is a folder itself, with other neighbours.
            Some(target) => [&real, named].iter().for_each(|it| follow(finder, &it.join(target))),
            None if has_wrappers => follow_script(finder, &entry.path()),
            None => {}
        }
        // The private folder of the same name gets a link to each, and stays writable.
        if let Some((bin, place)) = &relocated {
            let name = entry.file_name();
            let target = target.unwrap_or_else(|| place.join(&name));
            if name.to_str().and(target.to_str()).is_some() {
                finder.seeds.push(Seed::Link { path: bin.join(name), target });
            }
        }
    }
}

/// Whether a folder of programs can be another project's, whose sandboxes write it.
pub(super) fn is_of_project(caller: &Caller, folder: &Path) -> bool {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().filter_map(|it| caller.variables.get(*it));
    folder.ends_with("node_modules/.bin")
        || caller.activated.iter().any(|bin| bin == folder)
        || active.map(Path::new).any(|environment| folder.parent() == Some(environment))
}

fn is_environment(folder: &Path) -> bool {
    let marks = ["pyvenv.cfg", "conda-meta", "lib/node_modules"];
    folder.ends_with("node_modules/.bin")
        || folder.ends_with("bin") && marks.iter().any(|mark| folder.with_file_name(mark).exists())
}

fn stays_beside(finder: &Finder<'_>, link: &Path, folder: &Path) -> bool {
    finder.trusted(link).zip(folder.parent()).is_some_and(|(real, top)| real.starts_with(top))
}

/// Shows one program, if it is one.
pub(super) fn follow(finder: &mut Finder<'_>, program: &Path) {
    let program = &normalize(program);
    let (Some(real), Some(folder)) = (finder.trusted(program), program.parent()) else { return };
    let is_there = finder.is_found(program) && finder.is_found(&real);
    if is_there || !is_executable(&real) || !finder.is_first_visit(program) {
        return;
    }
    if let Some(package) = node_package(program) {
        finder.show(package);
    } else if folder.ends_with("bin") {
        in_folder(finder, folder);
    } else {
        finder.show(program);
        let is_beside = finder.trusted(folder).as_deref() == real.parent();
        show_libraries_beside(finder, if is_beside { program } else { &real });
    }
    follow_script(finder, &real);
}

pub(super) fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

fn show_with_surroundings(finder: &mut Finder<'_>, named: &Path, real: &Path) {
    finder.show(named);
    let Some(prefix) = real.parent().filter(|prefix| !finder.is_personal(prefix)) else { return };
    let is_bin = ["bin", "sbin", "condabin"].iter().any(|name| real.ends_with(name));
    let is_whole = real.ends_with("shims")
        || is_bin && WHOLE_IF_PRESENT.iter().any(|mark| prefix.join(mark).exists());
    let named_prefix =
        named.parent().filter(|named| finder.trusted(named).as_deref() == Some(prefix));
    let prefix = named_prefix.unwrap_or(prefix);
    if is_whole {
        finder.show(prefix);
    } else if is_bin {
        entries(prefix).for_each(|entry| show_parts(finder, prefix, &entry.file_name()));
    }
}

/// For a program that was unpacked with its libraries, and has no `bin`. In a checkout they would be
/// the user's own work.
fn show_libraries_beside(finder: &mut Finder<'_>, program: &Path) {
    let is_installation = |it: &&Path| !finder.is_personal(it) && !it.join(".git").exists();
    let Some(folder) = program.parent().filter(is_installation) else { return };
    for name in entries(folder).map(|entry| entry.file_name()) {
        let mut endings = name.to_str().unwrap_or_default().split('.').skip(1);
        match endings.any(|ending| ["so", "jar"].contains(&ending)) {
            true => finder.show_part(folder, name),
            false => show_parts(finder, folder, &name),
        }
    }
}

fn show_parts(finder: &mut Finder<'_>, top: &Path, name: &OsStr) {
    let parts = PARTS.iter().filter(|part| part.split('/').next() == name.to_str());
    parts.for_each(|part| finder.show_part(top, part));
}

/// Follows a script to its interpreter, and a wrapper to the program that it executes.
fn follow_script(finder: &mut Finder<'_>, script: &Path) {
    let mut start = [0; SCRIPT_START];
    let file = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(script);
    let length = file.and_then(|mut file| file.read(&mut start)).unwrap_or(0);
    if let Some(text) = start[..length].strip_prefix(b"#!") {
        let home = &finder.caller.home;
        handed_to(&String::from_utf8_lossy(text), home).iter().for_each(|it| follow(finder, it));
    }
}

/// `text` follows the `#!`.
fn handed_to(text: &str, home: &Path) -> Vec<PathBuf> {
    let mut lines = text.lines();
    let interpreter = lines.next();
    // pip starts a long path's line with `'''exec'`, which Python reads as a string.
    let executed =
        lines.filter_map(|it| it.trim_start_matches([' ', '\t', '\'']).strip_prefix("exec"));
    let first_word = |line: &str| {
        let line = line.strip_prefix('\'').unwrap_or(line).trim_start();
        let word = match line.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split(['"', '\'']).next()?,
            None => line.split_whitespace().next()?,
        };
        let in_home = ["$HOME/", "${HOME}/", "~/"].iter().find_map(|it| word.strip_prefix(it));
        Some(in_home.map_or_else(|| word.into(), |rest| home.join(rest)))
    };
    interpreter.into_iter().chain(executed).filter_map(first_word).collect()
}

/// The outermost npm package that holds `path`.
fn node_package(path: &Path) -> Option<&Path> {
    let is_package = |folder: &&Path| {
        let is_scope = |folder: &Path| {
            folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
        };
        let holder = folder
            .parent()
            .and_then(|parent| if is_scope(parent) { parent.parent() } else { Some(parent) });
        !is_scope(folder) && holder.is_some_and(|holder| holder.ends_with("node_modules"))
    };
    path.ancestors().filter(is_package).last()
}
