//! Conflicts that are still open in the sandbox.

use crate::support::World;

#[test]
fn they_reach_the_host_only_when_asked_for() {
    let world = World::new();
    world.host("echo old >a; printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' >sample").ok();
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo more >>sample; echo stashed >a; git stash -q -- a; echo agent >a");
    world.sh_in("dev", "git commit -qam agent; ! git stash pop");
    for all in [&[][..], &["--all"]] {
        let said = world.refused(&[&["apply", "dev"], all].concat(), "CONFLICT");
        assert!(said.contains("markers in: a\""), "{said}");
    }
    assert_eq!(world.read("a"), "old\n");
    world.apply(&["--markers"]);
    assert!(world.read("a").starts_with("<<<<<<< "));
}

#[test]
fn a_merge_of_commits_brings_none_but_a_rename_brings_old_ones() {
    let world = World::new();
    world.host("seq 20 >a; printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' >sample").ok();
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in("dev", "git mv sample moved; git commit -qm moved");
    world.apply(&["--all"]);
    world.sh_in("dev", "cat moved >>a; git commit -qam agent");
    world.host("sed -i '1c mine' a; git commit -qam mine").ok();
    assert!(world.refused(&["apply", "dev", "--all"], "CONFLICT").contains("markers in: a"));
}
