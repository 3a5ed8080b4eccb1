use crate::support::World;

for_each_user!(
    three_sandboxes_and_the_host_all_end_up_on_its_branch,
    a_sync_brings_the_hosts_files_and_commits_under_the_sandboxs,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (a_sync_brings_the_hosts_files_and_commits_under_the_sandboxs,)
);

const LOG: &str = "git log --no-merges --format=%s | sort | paste -sd,";

fn project(world: &World) {
    world.host("seq 20 >a; echo b >b").ok();
    world.commit_all();
}

fn three_sandboxes_and_the_host_all_end_up_on_its_branch(world: World) {
    project(&world);
    for (name, line) in [("one", 1), ("two", 8), ("three", 20)] {
        world.belljar(&["create", name, "--overlay"]).ok();
        world.sh_in(
            name,
            &format!("sed -i '{line}c {name}' a; echo >{name}; git add .; git commit -qm {name}"),
        );
    }
    world.host("sed -i '14c mine' a; git commit -qam mine").ok();
    world.belljar(&["apply", "one", "--all"]).ok();
    world.belljar(&["sync", "two"]).ok();
    world.sh_in("two", "test -e one; echo more >>two; git commit -qam again");
    world.host("sed -i '20c clash' a; git commit -qam clash; git gc -q").ok();
    world.belljar(&["apply", "two", "--all"]).ok();

    assert!(
        world.refused(&["apply", "three", "--all"], "CONFLICT").contains("sync three --markers")
    );
    assert!(world.refused(&["sync", "three"], "CONFLICT").contains("conflict in: a"));
    let synced = world.belljar(&["sync", "three", "--markers", "--json"]).json();
    assert_eq!(synced["marked"], serde_json::json!(["a"]));
    assert!(world.refused(&["apply", "three", "--all"], "CONFLICT").contains("middle of a merge"));
    assert!(world.refused(&["apply", "three"], "CONFLICT").contains("middle of a merge"));
    let look = "git commit -q --no-edit >&2 || true; git status -s a; git show :2:a :3:a | grep -x '[a-z]*'";
    assert_eq!(world.sh_in("three", look), "UU a\nthree\none\ntwo\nmine\nclash");
    world.sh_in("three", "sed -i '/^[<=>]/d' a; git commit -qa --no-edit; git fsck --strict");
    world.belljar(&["apply", "three", "--all"]).ok();

    assert_eq!(world.host(LOG).ok(), "again,clash,first,mine,one,three,two");
    let look = "git fsck --strict; git status -s; ls; grep '[a-z]' a";
    assert_eq!(world.host(look).ok(), "a\nb\none\nthree\ntwo\none\ntwo\nmine\nclash\nthree");
    world.belljar(&["rm", "one", "two", "three"]).ok();
}

fn a_sync_brings_the_hosts_files_and_commits_under_the_sandboxs(world: World) {
    project(&world);
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "echo stashed >b; git stash -q; git checkout -qb topic; sed -i '1c agent' a
        git commit -qam agent; git gc -q; sed -i '5c loose' a; touch own",
    );
    world.host("sed -i '20c mine' a; git mv b moved; git commit -qam mine; git tag v1").ok();
    let host = "touch untracked; find . -type f -exec cksum {} + | sort";
    let before = world.host(host).ok();
    world.belljar(&["sync", "dev"]).ok();
    assert_eq!(world.host(host).ok(), before);

    let look = "git fsck --strict --no-dangling; git branch --show-current; git tag; git status -s; grep '[a-z]' a";
    assert_eq!(
        world.sh_in("dev", look),
        "topic\nv1\n M a\n?? own\n?? untracked\nagent\nloose\nmine"
    );
    assert_eq!(
        world.sh_in("dev", &format!("{LOG}; git show stash:b; ls m*")),
        "agent,first,mine\nstashed\nmoved"
    );
    assert_eq!(world.changes(&[]), ["modified .git", "modified a", "added own"]);
    world.apply(&["--all"]);
    assert_eq!(
        world.host(&format!("{LOG}; git status -s")).ok(),
        "agent,first,mine\n M a\n?? own\n?? untracked"
    );
}

#[test]
fn a_sync_that_is_refused_or_has_nothing_to_bring_ends_no_program() {
    let world = World::new();
    world.write("a", "old\n");
    world.create(&["--overlay"]);
    let program = world.spawn(&[], "sleep 300");
    world.sh_in("dev", "echo agent >a");
    world.belljar(&["sync", "dev"]).ok();
    world.write("a", "mine\n");
    assert!(world.refused(&["sync", "dev"], "CONFLICT").contains("conflict in: a"));
    assert!(
        world
            .belljar(&["ps", "dev"])
            .ok()
            .lines()
            .any(|it| it.starts_with(&program) && it.contains("running"))
    );

    world.belljar(&["sync", "dev", "--markers"]).ok();
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["state"], "running");
    assert_eq!(
        world.sh_in("dev", "cat a; echo both >a"),
        "<<<<<<< host\nmine\n=======\nagent\n>>>>>>> dev"
    );
    world.apply(&[]);
    assert_eq!(world.read("a"), "both\n");
}

#[test]
fn a_sandbox_without_commits_follows_the_host_to_another_branch() {
    let world = World::new();
    project(&world);
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo agent >>b; git add b");
    world.host("git checkout -qb other; touch n; git add n; git commit -qm mine").ok();
    world.belljar(&["sync", "dev"]).ok();
    let look = format!("git branch --show-current; {LOG}; git status -s");
    assert_eq!(world.sh_in("dev", &look), "other\nfirst,mine\n M b");
}

#[test]
fn a_conflict_in_an_ignored_file_holds_up_no_sync_and_is_not_forgotten() {
    let world = World::new();
    world.host("mkdir out; echo out >.gitignore; echo old >out/f").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo agent >out/f");
    world.host("echo mine >out/f; touch new").ok();
    world.belljar(&["sync", "dev"]).ok();
    assert_eq!(world.sh_in("dev", "cat new out/f"), "agent");
    assert!(world.refused(&["apply", "dev", "--all"], "CONFLICT").contains("too: out/f"));
    world.apply(&["--all", "--force"]);
    world.sh_in("dev", "echo again >out/f");
    world.apply(&["--all"]);
    assert_eq!(world.read("out/f"), "again\n");
}

#[test]
fn a_commit_that_the_host_has_dropped_does_not_come_back_under_the_sandboxs() {
    let world = World::new();
    project(&world);
    world.host("echo secret >key; git add key; git commit -qm oops").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo agent >>a; git commit -qam agent");
    world.host("git reset -q --hard HEAD~").ok();
    world.refused(&["sync", "dev"], "CONFLICT");
    let refusal = world.refused(&["apply", "dev", "--all"], "CONFLICT");
    let advice = refusal.split('`').find(|it| it.starts_with("git cherry-pick")).unwrap();
    world.belljar(&["fetch", "dev"]).ok();
    world.host(advice).ok();
    assert_eq!(world.host(&format!("{LOG}; ls")).ok(), "agent,first\na\nb");
}
