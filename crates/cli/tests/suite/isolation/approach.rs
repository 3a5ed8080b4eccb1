//! The folders above the workspace.

use super::{named, repository};
use crate::support::World;

for_each_user!(
    folders_that_only_lead_to_the_workspace_are_read_only,
    what_is_left_beside_the_workspace_in_the_home_is_named,
    a_workspace_among_a_programs_own_folders_leaves_them_writable,
);

fn folders_that_only_lead_to_the_workspace_are_read_only(mut world: World) {
    repository(&world, ".");
    world.run(&[], "git worktree add -q ../tree").fails_with("Read-only file system");
    world.workspace = world.mkdir(world.home.join("code/team/shop"));
    world.create(&[]);
    world.sh("touch a ~/a /tmp/a; mkdir ~/other").ok();
    for path in ["../notes.md", "../../notes.md"] {
        world.sh(&format!("touch {path}")).fails_with("Read-only file system");
    }
    world.run(&["--write", ".."], "touch ../notes.md").ok();
    assert!(world.exists("../notes.md"));
}

fn what_is_left_beside_the_workspace_in_the_home_is_named(mut world: World) {
    world.workspace = world.mkdir(world.home.join("shop"));
    world.write("../given", "");
    let left = world.run(&["--copy", "../given"], "touch a ../notes.md; mkdir ~/.cache; exit 4");
    assert_eq!(left.status, 4);
    assert_eq!(named(&left, "lost"), [world.home.join("notes.md").to_str().unwrap()]);
    world.create(&[]);
    assert_eq!(named(&world.sh("mkdir ../tree"), "lost").len(), 1);
    assert_eq!(world.sh("touch ../tree/a").stderr, "");
}

fn a_workspace_among_a_programs_own_folders_leaves_them_writable(mut world: World) {
    world.workspace = world.mkdir(world.home.join(".config/editor/plugin"));
    world.create(&[]);
    assert_eq!(world.sh("mkdir ~/.config/other && git config user.name").ok(), "Belljar");
    world.sh("touch ../a").fails_with("Read-only file system");
}
