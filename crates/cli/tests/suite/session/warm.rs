use serde_json::{Value, json};

use super::origin::{Answer, Origin, Sessions};
use crate::support::{Run, World};

/// Each run leaves another text in the workspace and the home, and a line on stderr.
const SETUP: &str = "cat /proc/sys/kernel/random/uuid yarn.lock | tee built >~/cache; echo set up";

for_each_user!(a_session_forks_the_base_and_moves_to_its_own_commit);
on_engines!(
    [command, docker, ssh, kubernetes],
    (a_session_forks_the_base_and_moves_to_its_own_commit,)
);

fn start(origin: &Origin, name: &str, options: &[&str]) -> Run {
    origin.start_as(name, &[&["--setup", SETUP], options].concat())
}

/// Whether it was warm, and how often set-up ran anywhere.
fn cost(start: &Run) -> Value {
    json!([start.value()["warm"], start.stderr.lines().filter(|line| *line == "set up").count()])
}

fn a_session_forks_the_base_and_moves_to_its_own_commit(world: World) {
    let origin = Origin::new(&world);
    origin.change("trunk", "mkdir old; echo old >old/file");
    assert_eq!(cost(&start(&origin, "first", &[])), json!([true, 1]));
    let built = world.inside("first", "cat built; echo private >built; echo private >a.txt").ok();

    let newer = origin.change("trunk", "echo two >a.txt; rm -r old; echo new >new.txt");
    assert_eq!(cost(&start(&origin, "dev", &["--label", "a=b"])), json!([true, 0]));
    assert_eq!(world.sh("cmp built ~/cache && cat built").ok(), built);
    let facts = "git rev-parse HEAD; git branch; git status --porcelain; git fsck; cat a.txt; ls";
    let expected = format!("{newer}\n* belljar/dev\ntwo\na.txt\nbuilt\nnew.txt\nyarn.lock");
    assert_eq!(world.sh(facts).ok(), expected);
    assert_eq!(cost(&start(&origin, "dev", &[])), json!([false, 0]));
    assert_eq!(world.sandboxes(), ["dev", "first"]);
}

#[test]
fn a_base_is_keyed_by_all_that_affects_set_up() {
    let world = World::new();
    let origin = Origin::new(&world);
    start(&origin, "first", &[]).ok();
    assert_eq!(cost(&start(&origin, "fresh", &["--fresh"])), json!([false, 1]));
    assert_eq!(cost(&start(&origin, "without", &["--without", "checkpoints"])), json!([false, 1]));
    assert_eq!(cost(&start(&origin, "variable", &["-e", "A=1"])), json!([true, 1]));
    assert_eq!(cost(&origin.start_as("command", &["--setup", "echo set up"])), json!([true, 1]));
    origin.change("trunk", "echo v2 >yarn.lock");
    assert_eq!(cost(&start(&origin, "locked", &[])), json!([true, 1]));
    assert_eq!(world.inside("locked", "tail -n 1 built").ok(), "v2");
}

#[test]
fn a_base_never_holds_the_work_of_a_pull_request_or_a_session() {
    let world = World::new();
    let origin = Origin::new(&world);
    let proposed = origin.change("belljar/old", "echo theirs >yarn.lock");
    origin.git("update-ref refs/pull/1/head belljar/old");
    let first = start(&origin, "review", &["--pr", "1"]);
    assert_eq!((cost(&first), &first.json()["setup_ran"]), (json!([true, 2]), &json!(true)));
    assert_eq!(world.inside("review", "tail -n 1 built").ok(), "theirs");
    assert_eq!(cost(&start(&origin, "stacked", &["--base", "belljar/old"])), json!([true, 1]));

    assert_eq!(cost(&start(&origin, "dev", &[])), json!([true, 0]));
    assert_eq!(world.sh("tail -qn 1 built ~/cache").ok(), "v1\nv1");
    assert_ne!(world.sh(&format!("git cat-file -e {proposed}")).status, 0);
    world.inside("review", &format!("git cat-file -e {proposed}")).ok();
}

#[test]
fn a_file_that_set_up_and_the_sessions_commit_both_change_is_set_up_again() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("belljar/dev", "echo mine >a.txt");
    assert_eq!(origin.start(&["--setup", "echo stamp >>a.txt"]).value()["warm"], true);
    assert_eq!(world.sh("cat a.txt").ok(), "mine\nstamp");
}

#[test]
fn a_session_can_succeed_where_its_base_fails() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("belljar/dev", "touch fix");
    assert_eq!(origin.start(&["--setup", "test -e fix"]).value()["warm"], false);
}

#[test]
fn sessions_that_start_together_build_one_base() {
    let world = World::new();
    let origin = Origin::new(&world);
    let starts = ["a", "b", "c", "d"]
        .map(|it| world.background(&origin.start_words(it, &["--setup", SETUP])));
    let mut costs = starts.map(|start| cost(&start.finish()).to_string());
    costs.sort();
    assert_eq!(costs, ["[true,0]", "[true,0]", "[true,0]", "[true,1]"]);
}

#[test]
fn prune_removes_bases_and_mirrors_once_no_session_uses_them() {
    let world = World::new();
    let origin = Origin::new(&world);
    start(&origin, "first", &[]).ok();
    start(&origin, "cold", &["--fresh"]).ok();
    world.belljar(&["prune"]).ok();
    assert_eq!(cost(&start(&origin, "second", &[])), json!([true, 0]));

    world.belljar(&["rm", "first", "second"]).ok();
    world.belljar(&["prune"]).ok();
    let third = start(&origin, "third", &[]);
    assert_eq!((cost(&third), third.stderr.contains("fetching")), (json!([true, 1]), false));

    world.belljar(&["rm", "third", "cold"]).ok();
    world.belljar(&["prune"]).ok();
    assert_eq!(world.host("find $BELLJAR_HOME -type f -size +0").ok(), "");
}

#[test]
fn git_mv_moves_a_folder_of_the_warm_base() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("trunk", "mkdir src; echo a >src/a");
    assert_eq!(start(&origin, "dev", &[]).value()["warm"], true);
    assert_eq!(world.sh("git mv src lib && git status --porcelain").ok(), "R  src/a -> lib/a");
}
