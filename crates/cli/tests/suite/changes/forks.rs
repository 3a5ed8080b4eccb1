//! What a fork inherits, `run --from`, and removing many checkpoints.

use crate::support::{Run, World};

on_provider!(native, (a_fork_keeps_its_parents_variables_unless_it_is_given_others));
on_engines!(
    [command, docker, ssh, kubernetes],
    (a_fork_keeps_its_parents_variables_unless_it_is_given_others)
);

fn a_fork_keeps_its_parents_variables_unless_it_is_given_others(world: World) {
    world.create(&["--no-workspace", "-e", "KEPT=one", "-e", "REPLACED=old"]);
    world.sh("echo built >file").ok();
    world.checkpoint("create", "dev", "saved");
    world.belljar(&["rm", "dev"]).ok();
    let shown =
        world.run(&["--from", "saved", "-e", "REPLACED=new"], "echo $KEPT $REPLACED; cat file");
    assert_eq!(shown.ok(), "one new\nbuilt");
    assert_eq!(world.count_in_state("sandboxes"), 0);

    world.run(&["--name", "dev", "--from", "saved"], "echo more >>file").ok();
    assert_eq!(world.sh("echo $REPLACED; cat file").ok(), "old\nbuilt\nmore");
    world.run(&["--json", "--name", "dev", "--from", "saved"], "true").error("ALREADY_EXISTS");
}

#[test]
fn a_fork_keeps_a_secret_without_the_checkpoint_holding_its_value() {
    let world = World::new();
    let with_token = |words: &[&str]| Run::of(world.command(words).env("TOKEN", "s3cret")).ok();
    with_token(&["create", "dev", "--no-workspace", "--secret", "TOKEN@api.test"]);
    world.checkpoint("create", "dev", "saved");
    assert!(!world.read(world.state.join("checkpoints/saved.json")).contains("s3cret"));
    let token = |options: &[&str]| {
        with_token(&[&["run", "--from", "saved"], options, &["sh", "-c", "echo $TOKEN"]].concat())
    };
    assert_eq!(token(&[]), "belljar-secret-TOKEN-placeholder");
    assert_eq!(token(&["-e", "TOKEN=plain"]), "plain");
    assert_eq!(token(&["--network", "host"]), "");
}

#[test]
fn removing_many_checkpoints_goes_past_a_missing_one_and_frees_their_layers() {
    let world = World::new();
    world.create(&["--no-workspace"]);
    ["a", "b", "c"].iter().for_each(|name| world.checkpoint("create", "dev", name));
    let layers = world.count_in_state("layers");
    assert!(world.refused(&["checkpoint", "rm", "a", "typo", "b"], "NOT_FOUND").contains("typo"));
    assert_eq!(world.count_in_state("layers"), layers / 3);
    assert_eq!(world.belljar(&["checkpoint", "ls", "--json"]).json()[0]["name"], "c");
}
