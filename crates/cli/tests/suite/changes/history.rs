//! A sandbox that moves about in its history.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::World;

/// The host has `one` from the sandbox, which is back on `main`.
fn after_first_task() -> World {
    let world = World::new();
    world.host("seq 20 | tee a >b; mkdir old; echo >old/x").ok();
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "git checkout -qb one; mkdir new; echo >new/y; rm -r old; sed -i '1c one' a
        git add -A; git commit -qm one",
    );
    world.apply(&["--all"]);
    world.sh_in("dev", "git checkout -q main");
    world
}

const LOOK: &str = "git status -s; ls; grep -h '[a-z]' a b";

#[test]
fn a_second_task_from_the_old_commit_takes_nothing_of_the_first_back() {
    let world = after_first_task();
    world.apply(&["--all"]);
    assert_eq!(world.host(LOOK).ok(), "a\nb\nnew\none");
    world.sh_in("dev", "git checkout -q one");
    world.host("git rm -qr new; git commit -qm mine").ok();
    world.apply(&["--all"]);
    assert_eq!(world.host(LOOK).ok(), "a\nb\none");

    world.sh_in("dev", "git checkout -qb two main; sed -i '1c two' b; git commit -qam two");
    world.host("sed -i '20c loose' a").ok();
    world.apply(&["--all"]);
    assert_eq!(world.host(LOOK).ok(), " M a\na\nb\none\nloose\ntwo");
}

#[test]
fn nor_does_it_after_a_sync() {
    let world = after_first_task();
    world.sh_in("dev", "git checkout -qb two; sed -i '1c two' b; git commit -qam two");
    world.belljar(&["sync", "dev"]).ok();
    assert_eq!(world.sh_in("dev", LOOK), "a\nb\nnew\none\ntwo");
}

#[test]
fn an_uncommitted_edit_of_an_old_version_merges_with_the_new() {
    let world = after_first_task();
    world.sh_in("dev", "sed -i '20c two' a");
    let applied = world.belljar(&["apply", "dev", "--all", "--json"]).json();
    assert_eq!(super::rows(&applied["applied"]), ["modified a"]);
    assert_eq!(super::rows(&applied["kept"]), ["deleted new/y", "added old/x"]);
    assert_eq!(world.host(LOOK).ok(), " M a\na\nb\nnew\none\ntwo");
}

#[test]
fn what_the_host_committed_after_an_apply_of_files_stays() {
    for next in ["true", "git checkout -qb two; sed -i '1c two' b; git commit -qam two"] {
        let world = World::new();
        world.host("seq 20 | tee a >b").ok();
        world.commit_all();
        world.create(&["--overlay"]);
        let one =
            "git checkout -qb one; sed -i '1c one' a; touch c; git add c; git commit -qam one";
        world.sh_in("dev", one);
        world.apply(&[]);
        world.host("git add -A; git commit -qm mine").ok();
        world.sh_in("dev", &format!("git checkout -q main; {next}"));
        world.apply(&["--all"]);
        assert_eq!(world.host("git status -s; ls; head -n1 a").ok(), "a\nb\nc\none", "{next}");
    }
}

#[test]
fn so_does_what_it_committed_while_the_sandbox_stashed_it() {
    let world = World::new();
    world.host("seq 20 | tee a >b").ok();
    world.commit_all();
    world.host("sed -i '1c mine' a; touch c").ok();
    world.create(&["--overlay"]);
    world.host("git add -A; git commit -qm mine").ok();
    world.sh_in("dev", "git stash -qu; sed -i '1c agent' b; git commit -qam agent");
    world.apply(&["--all"]);
    assert_eq!(world.host(LOOK).ok(), "a\nb\nc\nmine\nagent");
}

#[test]
fn work_on_applied_files_is_taken_whatever_becomes_of_other_commits() {
    let world = World::new();
    world.host("seq 20 | tee a b >c").ok();
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo >>c; git commit -qam own; sed -i '1c one\n9c debug' a b; touch new");
    world.apply(&[]);
    world.host("git add a b new; git commit -qm mine").ok();
    world.sh_in(
        "dev",
        "git commit -q --amend -m better; sed -i '1c two\n9c 9' a; git checkout -q b; mv new moved",
    );
    world.apply(&["--all"]);
    assert_eq!(world.host("ls; grep '[a-z]' a b").ok(), "a\nb\nc\nmoved\na:two");
}

#[test]
fn commits_that_are_left_on_a_detached_head_are_kept() {
    let world = World::new();
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "git checkout -q --detach; echo >a; git add a; git commit -qm precious; git checkout -q main",
    );
    world.refused(&["rm", "dev"], "CONFLICT");
    world.belljar(&["fetch", "dev"]).ok();
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!(world.host("git log --all --format=%s | sort").ok(), "first\nprecious");
}

/// Each piece of work adds a file, and then moves and edits it.
#[test]
fn wherever_both_sides_commit_a_merge_leaves_clean_files_clean() {
    let world = World::new();
    world.commit_all();
    world.create(&["--overlay"]);
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    let steps = prop::collection::vec((0..4u8, 0..3usize, any::<bool>()), 14);
    for (number, (kind, back, syncs)) in
        steps.new_tree(&mut runner).unwrap().current().into_iter().enumerate()
    {
        let commit = format!(
            "mkdir d{number}; seq {number} 99 >d{number}/f; git add -A; git commit -qm {number}
            git mv d{number} e{number}; echo >>e{number}/f; git commit -qam {number}"
        );
        let older = format!("$(git rev-list HEAD | head -n {} | tail -n 1)", 2 * back + 1);
        match kind {
            0 => world.host(&commit).ok(),
            1 => world.sh_in("dev", &commit),
            2 => world.sh_in("dev", &format!("git checkout -qb task{number} {older}")),
            _ => world.sh_in("dev", &format!("git checkout -qb task{number} {older}; {commit}")),
        };
        if syncs {
            world.belljar(&["sync", "dev"]).ok();
            assert_eq!(world.sh_in("dev", "git status -s"), "", "step {number}");
        }
        world.apply(&["--all"]);
        assert_eq!(world.host("git status -s; git clean -nd").ok(), "", "step {number}");
    }
}
