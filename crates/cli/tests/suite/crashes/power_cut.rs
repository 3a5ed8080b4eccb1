//! What was acknowledged is on the disk, and `prune` clears the rest.

use std::process::Stdio;

use super::disk::Image;
use super::fixtures::{Fixtures, stored_files};
use super::machine::Machine;
use crate::support::{Background, World};

on_own_machine!(
    a_checkpoint_and_a_restore_survive,
    applied_changes_and_those_still_held_survive,
    an_app_and_its_previous_release_survive,
    a_worker_is_remembered_and_can_be_relaunched,
    a_copy_and_a_sessions_checkout_survive,
    prune_clears_what_a_power_cut_leaves,
    a_full_disk_can_be_emptied,
);

fn boot(machine: &Machine) -> (Image, World) {
    let (disk, world) = (Image::mount(machine), World::new());
    world.write_versions();
    disk.flush();
    (disk, world)
}

fn a_checkpoint_and_a_restore_survive(machine: &Machine) {
    let (disk, world) = boot(machine);
    world.call("create dev --no-workspace").ok();
    disk.cut_power();
    // A few files are flushed one by one, and many at one stroke.
    for (version, more_files) in [("1", 1), ("2", 300)] {
        world.call(&format!("cp ../v{version}/. dev:tree")).ok();
        world.sh(&format!("for n in $(seq {more_files}); do echo $n >~/$n; done")).ok();
        world.call(&format!("checkpoint create dev c{version}")).ok();
        disk.cut_power();
        world.call(&format!("create fork{version} --from c{version}")).ok();
        assert_eq!(world.versions_inside(&format!("fork{version}")), version);
    }
    world.call("checkpoint restore dev c2").ok();
    disk.cut_power();
    assert_eq!((&*world.versions_inside("dev"), &*world.sh("cat ~/300").ok()), ("2", "300"));
}

fn applied_changes_and_those_still_held_survive(machine: &Machine) {
    let (disk, world) = boot(machine);
    world.host("cp -r ../v1 tree; echo >gone").ok();
    world.call("create dev --overlay --read ../v2:/v2").ok();
    world.sh("cp -r /v2/. tree; rm gone; echo held >rest").ok();
    // What lies in a layer is copied to be held on, where the rest is linked.
    world.call("checkpoint create dev layer").ok();
    world.call("checkpoint restore dev layer").ok();
    world.call("apply dev tree gone").ok();
    disk.cut_power();
    assert_eq!((&*world.versions_in("tree"), &*world.host("ls -A").ok()), ("2", "tree"));
    assert_eq!(world.sh("cat rest").ok(), "held");
}

fn an_app_and_its_previous_release_survive(machine: &Machine) {
    let (disk, world) = boot(machine);
    let assert_whole = |version: &str| {
        assert_eq!(world.served("dev"), version);
        let releases = "cd ~/.belljar-deploy/app; cd $(ls -d r* | sort | tail -1)";
        assert_eq!(
            world.sh(&format!("{releases}; cat built; cp -r . /workspace/tree")).ok(),
            "yes"
        );
        assert_eq!(world.versions_inside("dev"), version);
        world.sh("rm -r tree").ok();
    };
    // The later ones are made of a spare folder, and of a retired release.
    for version in ["1", "2", "2", "1"] {
        world.deploy_app("dev", &format!("../v{version}")).ok();
        disk.cut_power();
        world.call("start dev").ok();
        assert_whole(version);
    }
    world.call("app rollback dev").ok();
    disk.cut_power();
    world.call("start dev").ok();
    assert_eq!(world.served("dev"), "2");
}

fn a_worker_is_remembered_and_can_be_relaunched(machine: &Machine) {
    let (disk, world) = boot(machine);
    world.write("../input", "input");
    let script = "cat - version; [ $BELLJAR_WORKER_ID = again ] || sleep 300";
    let words = ["worker", "deploy", "dev", "../v1", "--id=job", "--input=../input", "--"];
    world.belljar(&[&words[..], &["sh", "-c", script]].concat()).ok();
    disk.cut_power();
    assert_eq!(world.call("worker status dev job --wake --json").json()["state"], "lost");
    world.call("worker relaunch dev job --id again").ok();
    world.call("worker wait dev again").ok();
    assert_eq!(world.call("worker logs dev again").ok(), "input1");
}

fn a_copy_and_a_sessions_checkout_survive(machine: &Machine) {
    let (disk, world) = boot(machine);
    world.write_repository();
    disk.flush();
    for (name, line) in [
        ("copy", "create copy --no-workspace --copy ../v1:/workspace/tree"),
        ("cold", "session start cold --repo ../origin --fresh --setup date>built"),
        ("warm", "session start warm --repo ../origin --setup date>built"),
    ] {
        world.call(line).ok();
        disk.cut_power();
        world.call("prune").ok();
        assert_eq!(world.versions_inside(name), "1");
        if name != "copy" {
            let facts = "test -s built && git fsck && git status --porcelain --branch";
            let facts = world.belljar(&["exec", name, "--", "sh", "-c", facts]).ok();
            assert!(facts.starts_with(&format!("## belljar/{name}")) && !facts.contains('\n'));
        }
    }
}

fn prune_clears_what_a_power_cut_leaves(machine: &Machine) {
    let (disk, world) = boot(machine);
    world.write_repository();
    disk.flush();
    world.call("session start early --repo ../origin").ok();
    let mut agent =
        Background::start(world.command(&["mcp", "--no-workspace"]).stdin(Stdio::piped()));
    crate::support::eventually("its sandbox is made", || world.listed("ls").len() == 2);
    world.write(world.state.join("scratch/work-cut-short/file"), "");
    // This flushes the names of all those files, but not their contents.
    world.call("create dev --no-workspace").ok();
    disk.cut_power();
    agent.child.wait().unwrap();

    assert!(world.call("prune").ok().starts_with("tmp-"));
    assert_eq!(world.listed("ls"), ["dev", "early"]);
    world.call("session start late --repo ../origin").ok();
    assert_eq!(world.versions_inside("late"), "1");
    world.call("rm --force dev early late").ok();
    world.call("prune").ok();
    assert_eq!(stored_files(&world), "");
}

fn a_full_disk_can_be_emptied(machine: &Machine) {
    let (disk, world) = boot(machine);
    for name in ["dev", "other"] {
        world.call(&format!("create {name} --no-workspace --copy ../v1:/workspace/tree")).ok();
    }
    world.call("checkpoint create other first").ok();
    world.call("stop dev").ok();
    for remedy in ["exec dev -- rm -r tree", "checkpoint rm first", "rm other", "rm --force dev"] {
        disk.fill(&world.mkdir(remedy));
        world.call("create more").fails_with("No space left");
        world.call("prune").ok();
        world.call(remedy).ok();
    }
    assert_eq!(stored_files(&world), "");
}
