//! From a program to what it needs: through links and scripts, to the libraries beside it.

use std::ffi::OsStr;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use belljar_base::host_path::normalize;
use belljar_spec::{Caller, USER_BINS};
use belljar_wire::Seed;

use super::finder::{Finder, entries, is_executable, start_of};
use super::folders::{
    installed_programs, is_collection, is_environment, is_in_checkout, is_library, own_programs,
};
use super::own_work::Sieve;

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
/// Those of a checkout.
const CODE: [&str; 5] = ["include", "lib", "lib64", "libexec", "share"];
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
    let all: Vec<_> = entries(&real).collect();
    let relocated = match user_bin {
        _ if all.is_empty() && !real.is_dir() => return,
        _ if finder.is_found(&real) => {
            finder.show(named);
            None
        }
        Some(bin) => Some((bin, finder.relocate(&real, bin, &own_programs(&real, &all)))),
        None => {
            show_with_surroundings(finder, named, &real, &all);
            None
        }
    };
    // Shims are many, and all run their manager.
    if real.ends_with("shims") {
        return;
    }
    let has_wrappers = real == home.join(USER_BINS[0]) || real == home.join("bin");
    for entry in all {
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
        show_package(finder, package);
    } else if folder.ends_with("bin") {
        in_folder(finder, folder);
    } else {
        finder.show(program);
        let is_beside = finder.trusted(folder).as_deref() == real.parent();
        show_libraries_beside(finder, if is_beside { program } else { &real }, &real);
    }
    follow_script(finder, &real);
}

/// One that `npm link` has put there is a project of the user's.
fn show_package(finder: &mut Finder<'_>, named: &Path) {
    match finder.trusted(named).filter(|real| node_package(real).is_none()) {
        Some(real) if finder.is_personal(&real) || finder.layout.shows(&real) => {
            finder.link(named, &real)
        }
        Some(real) => {
            finder.show_only(&real, &real, &Sieve::new(&real).all_of(&real));
            finder.link(named, &real);
        }
        None => finder.show(named),
    }
}

fn show_with_surroundings(finder: &mut Finder<'_>, named: &Path, real: &Path, all: &[DirEntry]) {
    let is_bin = ["bin", "sbin", "condabin"].iter().any(|name| real.ends_with(name));
    let prefix =
        real.parent().filter(|it| (is_bin || real.ends_with("shims")) && !finder.is_personal(it));
    let Some(prefix) = prefix else {
        let is_own = is_in_checkout(finder, real, all) || is_collection(finder, real, all);
        let kept = if is_own { own_programs(real, all) } else { installed_programs(real, all) };
        return finder.show_only(named, real, &kept);
    };
    let beside: Vec<_> = entries(prefix).collect();
    let has = |name: &str| beside.iter().any(|it| it.file_name() == name);
    // Version managers are installed by cloning them.
    if !has("versions") && !has("installs") && is_in_checkout(finder, prefix, &beside) {
        finder.show_only(named, real, &own_programs(real, all));
        let mut sieve = Sieve::new(prefix);
        for part in
            CODE.iter().map(|it| prefix.join(it)).filter(|it| !it.is_symlink() && it.exists())
        {
            finder.show_only(&part, &part, &sieve.all_of(&part));
        }
        return;
    }
    finder.show_only(named, real, &installed_programs(real, all));
    let is_marked =
        |mark: &&str| mark.split('/').next().is_some_and(has) && prefix.join(mark).exists();
    let is_whole = !is_bin || WHOLE_IF_PRESENT.iter().any(is_marked);
    let named_prefix =
        named.parent().filter(|named| finder.trusted(named).as_deref() == Some(prefix));
    let prefix = named_prefix.unwrap_or(prefix);
    if is_whole {
        finder.show(prefix);
    } else {
        let others = beside.iter().map(DirEntry::file_name).filter(|it| !real.ends_with(it));
        others.for_each(|name| show_parts(finder, prefix, &name));
    }
}

/// For a program that has no `bin`: the modules of a script, and the libraries that were unpacked
/// with it. In a checkout those would be the user's own work.
fn show_libraries_beside(finder: &mut Finder<'_>, program: &Path, real: &Path) {
    let Some((folder, real_folder)) = program.parent().zip(real.parent()) else { return };
    if finder.is_personal(folder) {
        return;
    }
    let all: Vec<_> = entries(real_folder).collect();
    let is_script = start_of(real, 2) == "#!";
    if is_script {
        let modules = Sieve::new(real_folder).needed_by(&[real.to_owned()], &all);
        finder.show_only(folder, real_folder, &modules);
    }
    if is_in_checkout(finder, real_folder, &all)
        || is_script && is_collection(finder, real_folder, &all)
    {
        let libraries = all.iter().map(DirEntry::file_name).filter(|it| is_library(it));
        return libraries.for_each(|name| finder.show_part(folder, name));
    }
    for name in all.iter().map(DirEntry::file_name) {
        match is_library(&name) {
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
    if let Some(text) = start_of(script, SCRIPT_START).strip_prefix("#!") {
        let home = &finder.caller.home;
        handed_to(text, home).iter().for_each(|it| follow(finder, it));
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
