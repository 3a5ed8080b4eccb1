use std::sync::Mutex;

use serde_json::json;

use super::origin::{Answer, Origin, Sessions, text};
use crate::support::{World, eventually};

for_each_provider!(
    all_local_work_can_be_recovered_from_the_bundle,
    every_write_that_was_acknowledged_during_a_deletion_is_in_the_bundle,
);

fn all_local_work_can_be_recovered_from_the_bundle(world: World) {
    let origin = Origin::new(&world);
    origin.start(&["--teardown", "git clean -fdq; git reset -q --hard"]).ok();
    world.commit("echo committed >b.txt");
    let work = "git switch -qc side; git commit -q --allow-empty -m aside; git switch -q -
        for n in 1 2; do echo stashed $n >a.txt; git stash -q; done
        echo staged >a.txt; git add a.txt; echo edited >a.txt; echo new >c.txt; touch built";
    world.sh(work).ok();

    let printed = world.belljar(&["session", "retire", "dev", "--delete"]).ok();
    assert_eq!(world.sandboxes(), [""; 0]);
    world.host(&format!("git clone -q {} saved", printed.lines().next().unwrap())).ok();
    let recovered = "cd saved; git fsck; cat a.txt b.txt c.txt; ! test -e built
        for it in staged stash-0 stash-1; do git show origin/belljar-$it:a.txt; done
        git log -1 --format=%s origin/side; git log -1 --format=%s origin/belljar/dev";
    let expected = "edited\ncommitted\nnew\nstaged\nstashed 2\nstashed 1\naside\nWork";
    assert_eq!(world.host(recovered).ok(), expected);
    assert_eq!(world.session("retire", &["--delete"]).value()["deleted"], true);
}

fn every_write_that_was_acknowledged_during_a_deletion_is_in_the_bundle(world: World) {
    Origin::new(&world).start(&[]).ok();
    let acknowledged = Mutex::new(Vec::new());
    let retired = std::thread::scope(|scope| {
        for client in ["a", "b"] {
            let (world, acknowledged) = (&world, &acknowledged);
            scope.spawn(move || {
                for file in (0..1000).map(|number| format!("{client}{number}")) {
                    if world.sh(&format!("echo work >{file}")).status == 0 {
                        acknowledged.lock().unwrap().push(file);
                    } else if !world.exists(world.state.join("sandboxes/dev")) {
                        break;
                    }
                }
            });
        }
        eventually("the clients write", || acknowledged.lock().unwrap().len() >= 4);
        world.session("retire", &["--delete"]).value()
    });
    let bundle = text(&retired["bundle"]);
    let saved = world.host(&format!("git clone -q {bundle} saved; ls saved")).ok();
    let mut lost = acknowledged.into_inner().unwrap();
    lost.retain(|file| !saved.lines().any(|line| line == file));
    assert_eq!((lost, world.sandboxes()), (vec![], vec![]));
}

#[test]
fn what_a_program_writes_as_it_is_stopped_is_work_too() {
    let world = World::new();
    Origin::new(&world).start(&[]).ok();
    let writes_last = |file: &str| {
        let script =
            format!("trap 'echo last >{file}; exit' TERM; touch /tmp/{file}; sleep 300 & wait");
        world.spawn(&[], &script);
        eventually("it is ready", || world.sh(&format!("test -e /tmp/{file}")).status == 0);
    };
    writes_last("first");
    world.belljar(&["rm", "dev", "--json"]).refused("CONFLICT", "uncommitted");

    writes_last("second");
    world.belljar(&["rm", "dev", "--json"]).refused("CONFLICT", "uncommitted");
    // Work that is there already is refused without ending any program.
    world.sh("! test -e second").ok();
    let bundle = text(&world.session("retire", &["--delete"]).value()["bundle"]);
    let recover = format!("git clone -q {bundle} saved; cat saved/first saved/second");
    assert_eq!(world.host(&recover).ok(), "last\nlast");
}

#[test]
fn retiring_twice_tears_down_once_and_leaves_the_checkout_as_it_was() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&["--teardown", "echo torn >>built"]).ok();
    world.sh("echo edit >a.txt; touch new").ok();
    let first = world.session("retire", &[]).value();
    assert!(world.exists(text(&first["bundle"])));
    assert_eq!(world.session("retire", &[]).value(), first);
    let status = world.session("status", &[]).value();
    assert_eq!((&status["state"], &status["retired"]), (&json!("stopped"), &json!(true)));

    origin.start(&[]).ok();
    let facts = world.sh("cat built; git status --porcelain; git branch").ok();
    assert_eq!(facts, "torn\n M a.txt\n?? new\n* belljar/dev");
    world.session("retire", &[]).ok();
    assert_eq!(world.sh("cat built").ok(), "torn\ntorn");
}

#[test]
fn a_teardown_that_fails_or_hangs_is_a_warning_and_pushed_work_needs_no_bundle() {
    let world = World::new();
    let origin = Origin::new(&world);
    for teardown in ["exit 3", "sleep 300"] {
        origin.start(&["--teardown", teardown, "--teardown-timeout", "500ms"]).ok();
        world.commit("date +%N >b.txt");
        world.session("push", &[]).ok();
        let retired = world.session("retire", &["--delete"]).value();
        assert_eq!(retired["warnings"][0]["code"], "TEARDOWN_FAILED");
        assert_eq!((&retired["bundle"], world.sandboxes().len()), (&json!(null), 0));
    }
}

#[test]
fn rm_needs_force_while_work_is_neither_pushed_nor_saved() {
    let world = World::new();
    let origin = Origin::new(&world);
    let remove = || world.belljar(&["rm", "dev", "--json"]);
    origin.start(&[]).ok();
    world.sh("touch new").ok();
    remove().refused("CONFLICT", "--force");
    world.commit("true");
    world.belljar(&["stop", "dev"]).ok();
    remove().refused("CONFLICT", "unpushed");
    assert_eq!(world.session("status", &[]).value()["state"], "stopped");
    world.session("retire", &[]).ok();
    remove().ok();

    origin.start(&[]).ok();
    world.sh("touch new").ok();
    world.belljar(&["rm", "dev", "--force"]).ok();
}

#[test]
fn a_session_whose_work_cannot_be_saved_is_not_deleted() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&["--transfer-limit", "10K"]).ok();
    world.commit("head -c 100000 /dev/urandom >large");
    world.session("push", &[]).refused("LIMIT_EXCEEDED", "--transfer-limit");
    world.session("retire", &["--delete"]).error("LIMIT_EXCEEDED");

    world.sh("mkdir -p .git/lfs/objects; cp large .git/lfs/objects").ok();
    world.session("retire", &["--delete"]).refused("CONFLICT", "LFS");
    world.sh("rm -r .git").ok();
    world.session("retire", &["--delete"]).refused("CONFLICT", "no .git");
    world.belljar(&["rm", "dev", "--json"]).error("CONFLICT");
    assert_eq!(world.session("retire", &[]).value()["warnings"][0]["code"], "CONFLICT");
    assert_eq!(world.sh("wc -c <large").ok(), "100000");
}
