//! A real Debian, which `scripts/test debian` prepares.

use std::path::PathBuf;

use super::{Run, World};

pub const DEBIAN: &str = "localhost/debian:bookworm";

/// The folder with its archive, a state folder that has it, and an apt repository.
pub fn prepared() -> Option<PathBuf> {
    let folder = std::env::var_os("BELLJAR_TEST_DEBIAN");
    if folder.is_none() {
        super::skip("it needs a Debian image: run `scripts/test debian`");
    }
    folder.map(PathBuf::from)
}

impl World {
    /// Wherever its provider is named, its sandboxes run that image.
    pub fn on_debian() -> Option<Self> {
        let (template, mut world) = (prepared()?.join("state"), Self::new());
        Run::of(world.host_command("cp").arg("-al").args([&template, &world.state])).ok();
        // Linked locks would be shared with every other world.
        world.host("rm -f $BELLJAR_HOME/*.lock").ok();
        world.image = Some(DEBIAN);
        Some(world)
    }
}
