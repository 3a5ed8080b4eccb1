//! An overlay sees the project as it was when it was made.

use super::TREE;
use crate::support::{World, eventually};

for_each_user!(
    nothing_that_the_host_does_later_shows_in_an_overlay,
    ignored_folders_are_shared_and_new_files_beside_them_are_not,
    a_sandbox_and_its_checkpoints_outlast_the_hosts_files_and_history,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (nothing_that_the_host_does_later_shows_in_an_overlay,)
);

/// How many files the state folder's layers have, counting each once however many names it has.
fn stored_files(world: &World) -> usize {
    let count = "find ../state/layers -path '*/files/*' -type f -printf '%i\\n' | sort -u | wc -l";
    world.host(count).ok().parse().unwrap()
}

fn nothing_that_the_host_does_later_shows_in_an_overlay(world: World) {
    world.host("mkdir d; echo old | tee a b d/c; ln -s a link").ok();
    world.commit_all();
    world.create(&["--overlay"]);
    let look = format!("git log --format=%s; git status -s; cd d; {TREE}; cd ..; ls; cat a b");
    let before = world.sh_in("dev", &look);
    world.host("echo mine >>a; rm b; touch new d/new; git add -A; git commit -qm mine").ok();
    assert_eq!(world.sh_in("dev", &look), before);
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh_in("dev", &look), before);

    world.sh_in("dev", "echo agent >>d/c; git commit -qam agent");
    world.apply(&["--all"]);
    assert_eq!(
        world.host("git status -s; ls; cat a d/c").ok(),
        "a\nd\nlink\nnew\nold\nmine\nold\nagent"
    );
}

fn ignored_folders_are_shared_and_new_files_beside_them_are_not(world: World) {
    world.write(".gitignore", "modules\n.env\n*.bin\n");
    world
        .host(
            "mkdir -p modules web/modules/package; echo old | tee .env modules/m web/modules/kept",
        )
        .ok();
    world.host("head -c 2000000 /dev/zero >large.bin").ok();
    world.commit_all();
    world.host("git add -f web/modules/kept; git commit -qm kept").ok();
    world.create(&["--overlay"]);
    assert_eq!(world.host("find ../state/layers -name m -o -name large.bin").ok(), "");

    world.host("mkdir new; echo new | tee .env file web/file modules/m web/modules/kept").ok();
    eventually("they are covered with no command to ask for it", || {
        world
            .host("find ../state/sandboxes/dev/data/volumes/*/curtain -name file")
            .ok()
            .lines()
            .count()
            == 2
    });
    world.write("at-once", "");
    let look = "ls . web; cat .env modules/m web/modules/kept; wc -c <large.bin";
    let seen = ".:\nlarge.bin\nmodules\nweb\n\nweb:\nmodules\nold\nnew\nold\n2000000";
    assert_eq!(world.sh_in("dev", look), seen);
    world.sh_in("dev", "rm -r modules; mkdir modules; echo agent >file");
    assert!(world.refused(&["apply", "dev"], "CONFLICT").contains("too: file"));
    assert!(world.refused(&["apply", "dev", "modules"], "CONFLICT").contains("too: modules/m"));
}

fn a_sandbox_and_its_checkpoints_outlast_the_hosts_files_and_history(world: World) {
    world.write("a", "old\n");
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch n; git add n; git commit -qm agent");
    world.checkpoint("create", "dev", "one");
    world.host("git commit -q --amend -m other; git reflog expire --expire=now --all").ok();
    world.host("git gc -q --prune=now; echo in-place >a").ok();
    world.belljar(&["fetch", "dev"]).ok();
    assert_eq!(
        world.host("git fsck --strict; git log --format=%s belljar/dev").ok(),
        "agent\nfirst"
    );

    world.belljar(&["rm", "--force", "dev"]).ok();
    world.host("rm -rf .git ./*").ok();
    world.belljar(&["prune"]).ok();
    world.belljar(&["create", "fork", "--from", "one"]).ok();
    assert_eq!(world.sh_in("fork", "git fsck; git log --format=%s; cat a"), "agent\nfirst\nold");
}

#[test]
fn one_sandboxs_apply_is_no_change_in_another() {
    let world = World::new();
    world.host("seq 20 >a").ok();
    world.create(&["--overlay"]);
    world.belljar(&["create", "other", "--overlay"]).ok();
    world.sh_in("other", "sed -i 1s/1/other/ a");
    world.sh_in("dev", "sed -i 20s/20/dev/ a");
    let digest = world.belljar(&["diff", "dev", "--digest"]).ok();
    world.belljar(&["apply", "other"]).ok();
    assert!(!world.belljar(&["diff", "dev"]).ok().contains("other"));
    world.apply(&["--expect", &digest]);
    assert_eq!(world.host("sed -n '1p;$p' a").ok(), "other\ndev");
}

#[test]
fn snapshots_store_each_version_of_a_file_once_and_go_with_their_users() {
    let world = World::new();
    world.host("for n in $(seq 100); do mkdir d$n; echo $n >d$n/f; done").ok();
    let changes =
        ["true", "true", "echo more >>d1/f; rm -r d2", "rm -r d3?; echo >d4/f", "rm -r d[5-8]*"];
    let mut trees = Vec::new();
    for (round, (change, stored)) in changes.into_iter().zip([100, 100, 101, 102, 102]).enumerate()
    {
        trees.push(world.host(&format!("{change}; {TREE}")).ok());
        world.belljar(&["create", &format!("s{round}"), "--overlay"]).ok();
        assert_eq!(stored_files(&world), stored, "{change}");
        // Only what changed is linked or copied, until that is much.
        let names = world.host("find ../state/layers -name f | wc -l").ok();
        assert!(round > 2 || names == stored.to_string(), "{names}");
    }
    for (round, tree) in trees.iter().enumerate() {
        assert_eq!(world.sh_in(&format!("s{round}"), TREE), *tree);
        world.belljar(&["rm", &format!("s{round}")]).ok();
    }
    world.belljar(&["prune"]).ok();
    assert_eq!(world.count_in_state("layers"), 0);
}

#[test]
fn a_hidden_file_stays_hidden_when_only_the_snapshot_has_it() {
    let world = World::new();
    world.host("mkdir keys; echo secret | tee .env keys/k open").ok();
    world.create(&["--overlay", "--hide", ".env", "--hide", "keys/"]);
    world.belljar(&["stop", "dev"]).ok();
    world.host("rm -r .env keys open").ok();
    assert_eq!(world.sh_in("dev", "cat .env keys/k || true; cat open"), "secret");
}

#[test]
fn a_project_that_is_too_large_gets_a_warning_and_no_merge_that_could_undo_a_commit() {
    let world = World::new();
    world.write("a", "old\n");
    world.commit_all();
    world.host("truncate -s 3G large").ok();
    world.run(&["--undo"], "true").fails_with("too large for a snapshot");
    for options in [&["direct"][..], &["dev", "--overlay"]] {
        let created = world.belljar(&[&["create"], options].concat());
        assert!(created.status == 0 && created.stderr.contains("too large"), "{created:?}");
    }
    assert_eq!(world.count_in_state("layers"), 0);
    world.sh_in("dev", "echo agent >>a; git commit -qam agent");
    world.host("echo mine >>a; git commit -q --allow-empty -m mine").ok();
    assert!(world.refused(&["apply", "dev"], "CONFLICT").contains("too: a"));
    assert!(
        world.refused(&["apply", "dev", "--all", "--force"], "CONFLICT").contains("no snapshot")
    );

    // A large history alone is shared, and the rest is still stable.
    world.host("mv large .git/objects").ok();
    assert_eq!(world.belljar(&["create", "stable", "--overlay"]).stderr, "");
    world.host("git commit -qam later").ok();
    assert_eq!(world.sh_in("stable", "git log -1 --format=%s"), "mine");
}
