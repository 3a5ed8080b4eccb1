//! What the random rounds have found, each at the moment that shows it.

use super::fixtures::Fixtures;
use crate::support::{World, eventually};

#[test]
fn the_copies_of_a_killed_create_are_finished_by_the_next_command() {
    let world = World::new();
    world.host("mkdir many; cd many; seq 3000 | xargs touch").ok();
    let creator =
        world.background(&["create", "dev", "--no-workspace", "--copy=many:/workspace/many"]);
    eventually("it copies", || world.state.join("sandboxes/dev/data/workspace/many").exists());
    drop(creator);
    assert_eq!(world.sh("ls many | wc -l").ok(), "3000");

    // One that is added to a running sandbox still waits for the next start.
    world.call("update dev --copy many/1:/workspace/later").ok();
    assert_eq!(world.sh("ls").ok(), "many");
}
