//! Shows the caller's toolchains, read-only: their programs and libraries, and not the folders
//! around them, where credentials are kept.

mod finder;
mod folders;
mod managers;
mod own_work;
mod programs;
mod python;

use std::path::Path;

use belljar_jail::Mount;
use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::Seed;

use self::finder::Finder;
use super::layout::Layout;

pub(super) fn add(layout: &mut Layout, spec: &SandboxSpec, caller: &Caller) -> Vec<Seed> {
    let mut finder = Finder::new(layout, spec, caller);
    let variable = |name: &str| caller.variables.get(name).map(Path::new);
    let java = variable("JAVA_HOME").map(|home| home.join("bin"));
    let folders: Vec<_> =
        caller.search_path().into_iter().chain(caller.activated.clone()).collect();
    folders.iter().chain(&java).for_each(|folder| programs::in_folder(&mut finder, folder));
    variable("SHELL").into_iter().for_each(|shell| programs::follow(&mut finder, shell));
    managers::add(&mut finder);
    python::add_user_packages(&mut finder);
    python::add_interpreters(&mut finder, spec.workspace.as_deref(), &folders);

    let (found, seeds) = finder.finish();
    // In this order a folder comes before what lies in it, which then needs no mount of its own.
    for (place, source) in found {
        if !layout.shows(&place) {
            layout.add(Mount::new(place, source));
        }
    }
    seeds
}
