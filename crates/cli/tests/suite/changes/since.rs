//! `diff --from CHECKPOINT`.

use crate::support::World;

for_each_user!(a_diff_from_a_checkpoint_shows_only_what_happened_since);
on_engines!(
    [command, docker, ssh, kubernetes],
    (a_diff_from_a_checkpoint_shows_only_what_happened_since,)
);

fn a_diff_from_a_checkpoint_shows_only_what_happened_since(world: World) {
    world
        .host("mkdir d; for name in early late d/back undone; do echo host $name >$name; done")
        .ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo 1 >>early; echo 1 >>undone; echo brief >brief; rm -r d");
    world.checkpoint("create", "dev", "saved");
    assert_eq!(world.changes(&["--from", "saved"]), [""; 0]);

    world.belljar(&["discard", "dev", "undone", "d"]).ok();
    world.sh_in("dev", "echo 2 >>late; rm brief");
    let since = ["deleted brief", "added d/back", "modified late", "modified undone"];
    assert_eq!(world.changes(&["--from", "saved"]), since);
    let patch = world.belljar(&["diff", "dev", "--from", "saved", "brief", "undone"]).ok();
    assert!(patch.contains("\n-brief\n") && patch.ends_with("\n-1"), "{patch}");
    world.apply(&[]);
    assert_eq!(world.changes(&["--from", "saved"]), since);
}

#[test]
fn a_checkpoint_of_another_workspace_is_refused() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.belljar(&["create", "other", "--no-workspace"]).ok();
    world.checkpoint("create", "other", "foreign");
    world.refused(&["diff", "dev", "--from", "foreign"], "CONFLICT");
    world.refused(&["diff", "dev", "--from", "missing"], "NOT_FOUND");
}
