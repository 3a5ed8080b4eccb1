//! What a sandbox holds once an apply has been undone.

use crate::support::World;

fn applied_once() -> World {
    let world = World::new();
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch a b");
    world.apply(&["a"]);
    world
}

#[test]
fn checkpoints_and_forks_from_before_the_undo_hold_the_changes_again() {
    let world = applied_once();
    world.checkpoint("create", "dev", "saved");
    world.belljar(&["create", "fork", "--from", "saved"]).ok();
    world.belljar(&["undo", "dev"]).ok();
    world.checkpoint("restore", "dev", "saved");
    assert_eq!(world.changes(&[]), ["added a", "added b"]);
    world.belljar(&["apply", "fork"]).ok();
    assert_eq!(world.host("ls").ok(), "a\nb");
}

#[test]
fn so_does_a_sandbox_that_has_discarded_something_else() {
    let world = applied_once();
    world.belljar(&["discard", "dev", "b"]).ok();
    world.belljar(&["undo", "dev"]).ok();
    assert_eq!(world.changes(&[]), ["added a"]);
    world.refused(&["rm", "dev"], "CONFLICT");
}

#[test]
fn a_redo_of_what_was_discarded_meanwhile_is_the_hosts_own_change() {
    let world = applied_once();
    world.belljar(&["undo", "dev"]).ok();
    world.belljar(&["discard", "dev", "a"]).ok();
    world.belljar(&["undo", "dev", "--redo"]).ok();
    world.apply(&[]);
    assert_eq!(world.host("ls").ok(), "a\nb");
}

#[test]
fn a_redo_forgets_no_later_apply() {
    let world = applied_once();
    world.belljar(&["undo", "dev"]).ok();
    world.apply(&["b"]);
    world.belljar(&["undo", "dev", "--redo"]).ok();
    assert_eq!(world.changes(&[]), [""; 0]);
}

#[test]
fn many_applies_keep_a_short_base_and_the_last_go_back_one_by_one() {
    let world = applied_once();
    for number in 0..38 {
        world.sh_in("dev", &format!("rm -f a last-*; touch {number} last-{number}"));
        world.apply(&[]);
    }
    let record = world.read(world.state.join("sandboxes/dev/sandbox.json"));
    assert!(record.matches("layer-").count() <= 37, "{record}");
    assert_eq!(world.changes(&[]), [""; 0]);
    (0..10).for_each(|_| drop(world.belljar(&["undo", "dev"]).ok()));
    let held = (28..38).map(|it| format!("added {it}"));
    let held = held.chain(["deleted last-27", "added last-37"].map(String::from));
    assert_eq!(world.changes(&[]), Vec::from_iter(held));
}

#[test]
fn the_branch_that_an_undone_apply_made_is_not_in_the_way_of_the_next() {
    let world = World::new();
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in("dev", "git checkout -qb topic; touch a; git add a; git commit -qm one");
    world.apply(&["--all"]);
    world.belljar(&["undo", "dev"]).ok();
    world.sh_in("dev", "echo >a; git commit -qam two");
    world.apply(&["--all"]);
    assert_eq!(world.host("git status -s; git log --format=%s").ok(), "two\none\nfirst");
}
