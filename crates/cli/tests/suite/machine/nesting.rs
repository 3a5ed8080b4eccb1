use crate::support::{User, World};

for_each_user!(user_namespaces_need_allow_nesting_and_get_no_mounts_or_cgroups);

const NESTING: &str = "--allow-nesting";

fn user_namespaces_need_allow_nesting_and_get_no_mounts_or_cgroups(world: World) {
    world.run(&[], "unshare --user true").fails_with("permit them with --allow-nesting");
    world.run(&[NESTING], "unshare --user --pid --net --fork true").ok();
    for kind in ["--mount", "--cgroup"] {
        world
            .run(&[NESTING], &format!("unshare --user {kind} true"))
            .fails_with("cannot have mounts");
    }
}

#[test]
fn root_cannot_nest_in_an_image() {
    let Some(world) = World::of(User::Root) else { return };
    world.run(&[NESTING, "--image", "localhost/none"], "true").fails_with("cannot combine");
}

#[test]
fn the_root_of_a_nested_namespace_cannot_undo_a_cover() {
    let world = World::of(User::Ordinary).unwrap();
    world.write(".env", "secret");
    world.write(".mcp.json", "{}");
    world.create(&[NESTING, "--hide", ".env"]);
    let nested = |script: &str| world.sh(&format!("unshare --map-root-user sh -c '{script}'"));
    assert_eq!(nested("touch a; chmod 0 a; cat a; id -u").ok(), "0");
    assert_eq!(nested("ls -A /dev/.closed").ok(), "");
    world.host("echo secret >new; mv new .env").ok();
    world.sh("true").ok();
    assert_eq!(nested("umount .env; cat .env").stdout, "");
    nested("umount .mcp.json; echo >.mcp.json").fails_with("Read-only");
}
