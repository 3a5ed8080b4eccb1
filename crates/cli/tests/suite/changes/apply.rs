use super::TREE;
use crate::support::{User, World};

for_each_user!(
    named_paths_are_applied_and_the_rest_stays_held,
    what_the_user_changed_meanwhile_is_a_conflict,
    a_conflict_outlasts_a_restart_and_a_partial_apply,
    nothing_is_written_through_a_link,
    locked_files_and_folders_are_applied_as_they_are,
    discarding_lets_the_host_show_through_again,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (
        a_conflict_outlasts_a_restart_and_a_partial_apply,
        nothing_is_written_through_a_link,
        locked_files_and_folders_are_applied_as_they_are,
        discarding_lets_the_host_show_through_again,
        what_the_user_changed_meanwhile_is_a_conflict,
    )
);

fn named_paths_are_applied_and_the_rest_stays_held(world: World) {
    world.write(".gitignore", "*.o\n");
    world.write("old/a.c", "");
    world.write("old/a.o", "");
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "mkdir -p src/deep; touch src/deep/a src/b src/b.o c; rm -r old; mkfifo pipe",
    );
    world.checkpoint("create", "dev", "one");
    world.checkpoint("restore", "dev", "one");
    let inside = world.sh_in("dev", TREE);
    world.refused(&["apply", "dev", "typo"], "NOT_FOUND");
    world.refused(&["apply", "dev", "../home"], "INVALID_ARGUMENT");
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["state"], "running");

    world.apply(&["src/deep/a"]);
    assert!(world.exists("src/deep/a") && !world.exists("src/b"));
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["state"], "running");
    assert_eq!(
        world.apply(&["./src/", "old"]),
        ["added c", "deleted old/a.o", "added pipe", "added src/b.o"]
    );
    assert_eq!(world.sh_in("dev", TREE), inside);
    assert_eq!(world.apply(&["src/b.o"]).len(), 3);
    assert_eq!(world.apply(&["--all"]), ["added pipe"]);
    assert_eq!(world.host(TREE).ok(), world.sh_in("dev", &format!("rm pipe; {TREE}")));

    world.belljar(&["stop", "dev"]).ok();
    world.write("c", "the user's\n");
    assert_eq!(world.changes(&[]), [""; 0]);
    world.belljar(&["sync", "dev"]).ok();
    world.sh_in("dev", "echo agent >>c");
    world.apply(&[]);
    assert_eq!(world.read("c"), "the user's\nagent\n");
}

fn what_the_user_changed_meanwhile_is_a_conflict(world: World) {
    for path in ["edited", "removed", "d/old", "calm", "agreed", "sub/own"] {
        world.write(path, "old\n");
    }
    world.create(&["--overlay"]);
    world
        .sh_in("dev", "for f in edited removed calm agreed both; do echo agent >$f; done; rm -r d");
    world
        .host("echo user >edited; touch -d 2001-01-01 edited; rm removed; echo agent >agreed")
        .ok();
    for path in ["both", "d/new", "sub/own"] {
        world.write(path, "user\n");
    }
    let before = world.host(TREE).ok();

    let said = world.refused(&["apply", "dev"], "CONFLICT");
    assert!(said.contains(": both, edited, removed\""), "{said}");
    assert_eq!(world.host(TREE).ok(), before);
    world.apply(&["--force"]);
    assert_eq!(
        world.host("cat edited removed both sub/own; ls -d */").ok(),
        "agent\nagent\nagent\nuser\nd/\nsub/"
    );
}

fn a_conflict_outlasts_a_restart_and_a_partial_apply(world: World) {
    world.write("a", "old\n");
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo agent >a; touch b");
    world.belljar(&["stop", "dev"]).ok();
    world.write("a", "user\n");
    world.sh_in("dev", "sed -i s/agent/again/ a");
    assert_eq!(world.apply(&["b"]), ["modified a"]);
    world.refused(&["apply", "dev"], "CONFLICT");

    world.belljar(&["discard", "dev", "a"]).ok();
    world.belljar(&["sync", "dev"]).ok();
    world.sh_in("dev", "echo agent >>a");
    world.apply(&[]);
    assert_eq!(world.read("a"), "user\nagent\n");
}

fn nothing_is_written_through_a_link(world: World) {
    world.host("mkdir ../out d; echo out >../out/f; ln -s ../out folder; ln -s ../out/f file; ln ../out/f hard").ok();
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "rm folder file; mkdir folder; for f in folder/f file hard d/f; do echo in >$f; done",
    );
    world.host("rmdir d; ln -s ../out d").ok();
    world.apply(&["--force"]);
    assert_eq!(
        world.host("cat folder/f file hard d/f ../out/*; find . -type l").ok(),
        "in\nin\nin\nin\nout"
    );
}

fn locked_files_and_folders_are_applied_as_they_are(world: World) {
    world.host("mkdir fixed; echo old >fixed/f; chmod 555 fixed").ok();
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "chmod 755 fixed; echo new >fixed/f; touch fixed/g; chmod 555 fixed; cp /bin/true setuid
        chmod 6755 setuid || true; mkdir shut; echo x >shut/f; chmod 0 shut/f shut",
    );
    assert!(world.belljar(&["diff", "dev"]).ok().contains("+x\n"));
    assert_eq!(world.apply(&[]), [""; 0]);
    let look = "stat -c %a fixed setuid shut; chmod 700 fixed shut; stat -c %a shut/f; ls fixed; cat fixed/f";
    assert_eq!(world.host(look).ok(), "555\n755\n0\n0\nf\ng\nnew");
}

fn discarding_lets_the_host_show_through_again(world: World) {
    for path in ["a", "b", "gone/x", "gone/y", "swapped/x"] {
        world.write(path, "old\n");
    }
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo new | tee a b c ~/h; rm -r gone swapped; touch swapped");
    world.refused(&["discard", "dev", "swapped/x"], "CONFLICT");
    world.belljar(&["discard", "dev", "a", "c", "gone/x", "swapped"]).ok();
    assert_eq!(world.changes(&[]), ["modified b", "deleted gone/y"]);
    assert_eq!(world.sh_in("dev", "cat a b gone/* swapped/x"), "old\nnew\nold\nold");

    world.checkpoint("create", "dev", "one");
    world.checkpoint("restore", "dev", "one");
    world.belljar(&["discard", "dev"]).ok();
    assert_eq!(world.sh_in("dev", TREE), world.host(TREE).ok());
    assert_eq!(world.sh_in("dev", "cat ~/h"), "new");
}

#[test]
fn root_gives_new_files_to_the_workspaces_owner() {
    let Some(world) = World::of(User::Root) else { return };
    world.host("mkdir d; echo old >d/a; chown -R 1234:4321 .").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo new >d/a; mkdir e; touch e/b d/later; ln -s d l");
    world.checkpoint("create", "dev", "one");
    world.checkpoint("restore", "dev", "one");
    world.apply(&["e"]);
    world.sh_in("dev", "echo more >>d/later; touch d/last");
    world.apply(&[]);
    assert_eq!(world.host("find . -printf '%U:%G\\n' | uniq -c").ok().trim(), "8 1234:4321");
}
