//! What people really have on their machines works inside, and Belljar says when it is in the way.

pub mod hints;
mod nesting;
mod start_cost;
mod streams;
mod surroundings;
mod system;
mod toolchains;

use std::path::{Path, PathBuf};

use crate::support::World;

fn program(world: &World, path: impl AsRef<Path>, text: &str) -> PathBuf {
    let path = world.write(world.home.join(path), format!("{text}\n"));
    world.host(&format!("chmod +x '{}'", path.display())).ok();
    path
}

/// A real Python in the home, as its own installation: the system's program, copied, beside links
/// to the standard library.
fn install_python(world: &World, prefix: &str) {
    let script = format!(
        "real=$(readlink -f /usr/bin/python3); name=${{real##*/}}; mkdir -p ~/{prefix}; cd ~/{prefix}
        mkdir -p bin lib/$name; cp $real bin; ln -s $name bin/python3; ln -s /usr/lib/$name/* lib/$name"
    );
    world.host(&script).ok();
}

/// Shell text on the host, in which `belljar` is the binary under test.
fn shell(world: &World, script: &str) -> crate::support::Run {
    world.host(&format!("belljar() {{ '{}' \"$@\"; }}\n{script}", world.binary.display()))
}
