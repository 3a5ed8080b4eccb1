//! The interpreters of virtual environments, and the packages of `pip install --user`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use belljar_base::host_path::normalize;
use belljar_wire::Seed;

use super::finder::{Finder, entries, is_executable};
use super::programs::is_of_project;

/// Beside its program, all that an interpreter needs to run and to build extensions.
const PARTS: [&str; 7] = [
    "lib",
    "lib64",
    "include",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "share/terminfo",
    "share/zoneinfo",
];
/// How many of a workspace's folders are searched for an environment.
const MOST_FOLDERS: usize = 64;

/// `search_path` has the `bin` folders of environments that are active.
pub(super) fn add_interpreters(
    finder: &mut Finder<'_>,
    workspace: Option<&Path>,
    search_path: &[PathBuf],
) {
    let mut environments = Vec::new();
    if let Some(workspace) = workspace {
        let folders = entries(workspace).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        let folders = folders.take(MOST_FOLDERS).map(|entry| entry.path());
        environments.extend(folders.flat_map(|folder| [folder.join(".venv"), folder]));
        let projects = workspace.ancestors().take_while(|it| finder.layout.shows(it));
        environments.extend(projects.map(|folder| folder.join(".venv")));
    }
    let active = search_path.iter().filter(|bin| {
        workspace.is_some_and(|it| bin.starts_with(it)) || is_of_project(finder.caller, bin)
    });
    environments.extend(active.filter_map(|bin| bin.parent().map(Path::to_owned)));
    // The usual one is found as a folder of the workspace, as its `.venv`, and on `PATH`.
    let mut seen = HashSet::new();
    environments.retain(|it| seen.insert(it.clone()));
    for environment in environments.iter().filter(|it| it.join("pyvenv.cfg").exists()) {
        add_interpreter(finder, &environment.join("bin/python"));
    }
}

/// A workload can point this link anywhere. So it only chooses among the Pythons that are
/// installed, and gets no more of one than its program and its libraries.
fn add_interpreter(finder: &mut Finder<'_>, link: &Path) -> Option<()> {
    let trace = finder.trace(link)?;
    let program = finder.trusted(&trace.real)?;
    let prefix = installation_of(&program).filter(|prefix| !finder.is_personal(prefix))?.to_owned();
    // The environment knows it by the names that the links on the way give it.
    let targets = trace
        .links
        .iter()
        .filter_map(|link| Some(normalize(&link.parent()?.join(link.read_link().ok()?))));
    for named in targets.chain([program.clone()]) {
        if finder.trusted(&named).as_ref() != Some(&program) {
            continue;
        }
        let top =
            named.ancestors().nth(2).filter(|it| finder.trusted(it).as_ref() == Some(&prefix));
        if named.is_symlink() {
            finder.link(&named, &program);
        } else {
            finder.show(&named);
        }
        top.into_iter().for_each(|top| PARTS.iter().for_each(|part| finder.show_part(top, part)));
    }
    Some(())
}

/// Python itself knows its installation by the standard library's `os.py`.
fn installation_of(program: &Path) -> Option<&Path> {
    let is_python = |path: &Path| {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        name.starts_with("python") || name.starts_with("pypy")
    };
    let prefix = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let libraries = ["lib", "lib64"].into_iter().flat_map(|name| entries(&prefix.join(name)));
    let mut libraries = libraries.map(|entry| entry.path()).filter(|it| is_python(it));
    (is_python(program) && is_executable(program) && libraries.any(|it| it.join("os.py").is_file()))
        .then_some(prefix)
}

/// They come after those that are installed inside, whose folder stays writable.
pub(super) fn add_user_packages(finder: &mut Finder<'_>) {
    let home = &finder.caller.home;
    for version in
        entries(&home.join(".local/lib")).filter_map(|it| it.file_name().into_string().ok())
    {
        let in_home = Path::new(".local/lib").join(&version).join("site-packages");
        let real = home.join(&in_home);
        let is_plain = version.chars().all(|it| it.is_ascii_alphanumeric() || it == '.');
        if is_plain && real.is_dir() && finder.trusted(&real).as_ref() == Some(&real) {
            let place = finder.relocate(&real, &in_home, std::slice::from_ref(&real));
            let text = format!("import site; site.addsitedir('{}')\n", place.display());
            finder.seeds.push(Seed::File { path: in_home.join("belljar-host.pth"), text });
        }
    }
}
