//! Real projects in a home that real tools have filled. `scripts/lived-in-home` builds it, and the
//! check `lived-in` runs these tests.

mod browsers;
mod work;

use std::path::PathBuf;

use crate::support::{Run, User, World, skip};

/// An ordinary user's world with that home.
fn world() -> Option<World> {
    let Some(home) = std::env::var_os("BELLJAR_TEST_HOME").map(PathBuf::from) else {
        skip("it needs `scripts/test lived-in`");
        return None;
    };
    let mut world = World::of(User::Ordinary)?;
    world.home = home;
    Some(world)
}

/// What the user types in a new terminal.
fn typed(world: &World, script: &str) -> Run {
    let binary = world.binary.display();
    let script = format!(". ~/.profile; belljar() {{ '{binary}' \"$@\"; }}; set -e\n{script}");
    Run::of(world.host_command("bash").args(["-c", &script]))
}

/// Makes the workspace a new copy of one of the home's projects.
fn check_out(world: &mut World, project: &str) {
    let copy = world.home.join("code").join(world.root.file_name().unwrap());
    let name = copy.display();
    world.host(&format!("cd; rm -rf {name}; cp -a code/{project} {name}")).ok();
    world.workspace = copy;
}
