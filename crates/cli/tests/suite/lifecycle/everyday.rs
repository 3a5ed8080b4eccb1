//! `ls`, `stop`, `cp` and `inspect`, as they are used from day to day.

use serde_json::json;

use crate::support::{Run, World, eventually};

for_each_user!(inspect_lists_only_the_limits_that_can_be_set);

#[test]
fn ls_shows_age_held_changes_ports_and_what_runs_and_starts_nothing() {
    let world = World::new();
    world.belljar(&["create", "idle", "--overlay"]).ok();
    world.belljar(&["stop", "idle"]).ok();
    world.create(&["--overlay"]);
    world.sh("touch new").ok();
    world.belljar(&["spawn", "dev", "--", "sleep", "300"]).ok();
    let address = world.belljar(&["port", "dev", "8080", "--json"]).json()["address"].take();
    let port = address.as_str().unwrap().rsplit(':').next().unwrap();

    let mut table = String::new();
    eventually("all have answered in time", || {
        table = world.belljar(&["ls"]).ok();
        !table.contains('?')
    });
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    let (folder, ports) = (world.workspace.to_str().unwrap(), format!("{port}:8080"));
    assert!(rows[1][3].ends_with(['s', 'm']), "{table}");
    assert_eq!(rows[1][4..], ["held", &ports, "sleep", "300", folder]);
    assert_eq!((rows[2][2], &rows[2][4..]), ("stopped", &["-", "-", "-", folder][..]));
}

#[test]
fn stop_takes_several_names_and_stops_all_that_it_can() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        world.belljar(&["create", name]).ok();
    }
    world.belljar(&["stop", "gone", "a"]).fails_with("gone");
    let state = |name| world.belljar(&["inspect", name, "--json"]).json()["state"].take();
    assert_eq!([state("a"), state("b")], ["stopped", "running"]);
    let both = world.belljar(&["stop", "b", "c", "--json"]).json();
    assert_eq!(json!([both[0]["state"], both[1]["name"]]), json!(["stopped", "c"]));
    assert_eq!(world.belljar(&["stop", "c", "--json"]).json()["state"], "stopped");
}

#[test]
fn cp_needs_no_secret_and_leaves_no_sandbox_running_without_one() {
    let world = World::new();
    let with_key = |arguments| Run::of(world.command(arguments).env("KEY", "made-up")).ok();
    with_key(&["run", "--name", "dev", "--secret", "KEY@example.com", "sh", "-c", "echo hi >~/a"]);
    world.belljar(&["stop", "dev"]).ok();

    world.belljar(&["cp", "dev:~/a", "a"]).ok();
    assert_eq!(world.read("a"), "hi\n");
    world.belljar(&["cp", "a", "dev:~/b"]).ok();
    world.belljar(&["cp", "dev:~/missing", "c"]).fails_with("No such file");
    world.sh("true").fails_with("the variable KEY is not set");
    let seen = with_key(&["exec", "dev", "sh", "-c", "cat ~/b; echo $KEY"]);
    assert_eq!(seen, "hi\nbelljar-secret-KEY-placeholder");
}

fn inspect_lists_only_the_limits_that_can_be_set(world: World) {
    let listed = world.belljar(&["create", "dev", "--json"]).json()["capabilities"].take();
    for (limit, value) in [("memory", "64M"), ("cpus", "0.5"), ("pids", "32")] {
        let run = world.run(&[&format!("--{limit}"), value], "true");
        let is_listed = listed.as_array().unwrap().contains(&limit.into());
        assert_eq!(is_listed, run.status == 0, "{limit}: {run:?}");
    }
}
