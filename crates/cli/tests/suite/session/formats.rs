//! Repositories with SHA-256 names, or with their refs in a reftable.

use super::origin::{Answer, Sessions, text};
use crate::support::{World, skip};

/// Commits and pushes in a new session of the repository `../remote`, and ends it with more work.
fn push_and_save(world: &World) {
    world.session("start", &["--repo", "../remote"]).ok();
    let commit = world.commit("echo work >>b.txt");
    world.session("push", &[]).ok();
    assert_eq!(world.host("git -C ../remote rev-parse belljar/dev").ok(), commit);
    world.session("sync", &[]).ok();
    world.sh("echo more >b.txt; git stash -q; echo most >b.txt").ok();
    let bundle = text(&world.session("retire", &["--delete"]).value()["bundle"]);
    let recover = format!("cd $(mktemp -d -p .); git clone -q {bundle} .; cat b.txt");
    assert_eq!(world.host(&recover).ok(), "most");
}

#[test]
fn an_empty_remote_keeps_its_hash_even_if_it_is_made_again_with_another() {
    let world = World::new();
    for format in ["sha256", "sha1", "sha256"] {
        world
            .host(&format!(
                "rm -rf ../remote; git init -q --bare --object-format={format} ../remote"
            ))
            .ok();
        push_and_save(&world);
    }
}

#[test]
fn reftables_work_in_the_remote_the_mirror_and_the_checkout() {
    let world = World::new();
    if world.git_version() < (2, 45) {
        return skip("reftables need Git 2.45");
    }
    world.host("git init -q --bare --ref-format=reftable ../remote").ok();
    world.host("git config --global init.defaultRefFormat reftable").ok();
    world.create(&["--no-workspace", "--env", "GIT_DEFAULT_REF_FORMAT=reftable"]);
    push_and_save(&world);
    push_and_save(&world);
}
