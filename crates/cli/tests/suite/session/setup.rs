use super::origin::{Answer, Origin, Sessions, served, text};
use crate::support::{World, eventually};

for_each_provider!(
    set_up_runs_again_only_when_its_command_or_its_inputs_change,
    a_failed_set_up_is_torn_down_and_can_be_repaired,
);

fn state(world: &World) -> String {
    text(&world.session("status", &[]).value()["setup"])
}

fn set_up_runs_again_only_when_its_command_or_its_inputs_change(world: World) {
    let origin = Origin::new(&world);
    let setup = "echo ran >>built; date +%N >package-lock.json";
    origin.start(&["--fresh", "--setup", setup, "--setup-input", "conf/*.toml"]).ok();
    let changes = [
        ("echo edit >a.txt", false),
        ("echo v2 >yarn.lock", true),
        ("git add -A; git commit -qm work; touch yarn.lock", false),
        ("mkdir conf; touch conf/a.toml", true),
        ("touch conf/notes.txt", false),
        ("rm yarn.lock", true),
    ];
    for (change, reruns) in changes {
        world.sh(change).ok();
        assert_eq!(state(&world), if reruns { "stale" } else { "done" }, "{change}");
        assert_eq!(origin.start(&[]).value()["setup_ran"], reruns, "{change}");
    }
    assert_eq!(world.sh("wc -l <built").ok(), "4");
    assert_eq!(origin.start(&["--setup", setup]).value()["setup_ran"], false);
    assert_eq!(origin.start(&["--setup", "true"]).value()["setup_ran"], true);
    origin.start(&["--setup", ""]).ok();
    assert_eq!(state(&world), "none");
}

fn a_failed_set_up_is_torn_down_and_can_be_repaired(world: World) {
    let origin = Origin::new(&world);
    let setup = "test -e repaired || { seq 5000; echo the cause; exit 7; }";
    let failed = origin.start(&["--setup", setup, "--teardown", "touch torn", "-e", "KEY=hush"]);
    let error = failed.error("SETUP_FAILED");
    let output = text(&error["output"]);
    assert_eq!((error["exit_code"].as_i64(), output.len()), (Some(7), 4000));
    assert!(output.ends_with("5000\nthe cause\n") && !failed.stdout.contains("hush"));
    assert_eq!((state(&world).as_str(), world.sandboxes().len()), ("failed", 1));

    world.sh("mv torn repaired").ok();
    assert_eq!(origin.start(&[]).value()["setup_ran"], true);
    assert_eq!(state(&world), "done");
}

#[test]
fn output_is_streamed_while_set_up_runs() {
    use std::io::{BufRead, BufReader};
    let world = World::new();
    let origin = Origin::new(&world);
    let setup = "echo begun; until [ -e go ]; do sleep .05; done";
    let mut start = world.background(&origin.start_words("dev", &["--fresh", "--setup", setup]));
    let mut lines = BufReader::new(start.child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "begun"));
    assert_eq!(state(&world), "running");

    drop(start);
    eventually("set-up is pending", || state(&world) == "pending");
    world.sh("touch go").ok();
    assert_eq!(origin.start(&[]).value()["setup_ran"], true);
}

#[test]
fn set_up_is_ended_at_its_timeout() {
    let world = World::new();
    let options = ["--fresh", "--setup", "sleep 300", "--setup-timeout", "100ms"];
    Origin::new(&world).start(&options).refused("SETUP_FAILED", "timed out");
}

#[test]
fn a_host_can_be_opened_for_set_up_alone() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world);
    let host = server.url().replace("http://", "");
    let download = format!("curl -sSf http://{host}/public -o built");
    for (name, more) in [("warm", &[][..]), ("cold", &["--fresh"])] {
        origin
            .start_as(name, &[&["--setup", &download, "--setup-allow-host", &host], more].concat())
            .ok();
        assert_eq!(world.inside(name, "cat built").ok(), "package");
        assert_ne!(world.inside(name, &download).status, 0);
    }
    assert_eq!(server.state().requests.len(), 2);
    origin.start(&["--setup-allow-host", "not a host"]).error("INVALID_ARGUMENT");
}

/// The name is refused inside the sandbox, so nothing is asked of any resolver.
#[test]
fn a_set_up_that_fails_after_a_denied_host_is_blocked_egress() {
    let world = World::new();
    let options = ["--fresh", "--setup", "getent hosts packages.test"];
    Origin::new(&world).start(&options).refused("EGRESS_BLOCKED", "packages.test");
}
