//! Creating, starting, stopping and removing sandboxes.

mod everyday;
mod library;
mod lifetimes;
mod races;

use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Run, World, eventually, processes_with, signal};

for_each_provider!(
    stop_ends_processes_keeps_files_and_work_starts_it_again,
    concurrent_starts_share_one_guest,
    an_idle_sandbox_stops_and_a_busy_one_does_not,
    ttl_stops_it_whatever_runs,
);
for_each_host_provider!(a_process_under_a_killed_keeper_is_lost,);
for_each_user!(rm_leaves_nothing_but_the_workspace);

fn inspect(world: &World) -> Value {
    world.belljar(&["inspect", "dev", "--json"]).json()
}

fn keepers(world: &World) -> Vec<i32> {
    processes_with(&format!("__keeper {}", world.state.display()))
}

fn stop_ends_processes_keeps_files_and_work_starts_it_again(world: World) {
    world.create(&["--no-workspace"]);
    let id = world.spawn(&[], "trap 'echo tidied >kept; exit' TERM; echo up; sleep 300 & wait");
    world.belljar(&["wait", "dev", &id, "--for-text", "up"]).ok();
    world.belljar(&["stop", "dev"]).ok();
    world.belljar(&["stop", "dev"]).ok();

    assert_eq!(world.belljar(&["ps", "dev", "--json"]).json()[0]["state"], "cancelled");
    assert_eq!(inspect(&world)["state"], "stopped");
    eventually("the keeper has gone", || keepers(&world).is_empty());
    assert_eq!(world.sh("cat kept").ok(), "tidied");
    assert_eq!(inspect(&world)["state"], "running");
    assert_ne!(world.spawn(&[], "true"), id);
}

fn concurrent_starts_share_one_guest(world: World) {
    let arguments = [
        "run",
        "--name",
        "dev",
        "--provider",
        world.provider,
        "--json",
        "--",
        "sh",
        "-c",
        "ps -o ppid= $PPID",
    ];
    for _ in ["created", "started"] {
        let clients: Vec<_> = (0..8).map(|_| world.background(&arguments)).collect();
        let guests: Vec<_> =
            clients.into_iter().map(|client| client.finish().json()["stdout"].take()).collect();
        assert!(guests.iter().all(|guest| guest.is_string() && *guest == guests[0]), "{guests:?}");
        assert_eq!(keepers(&world).len(), 1);
        world.belljar(&["stop", "dev"]).ok();
    }
}

fn an_idle_sandbox_stops_and_a_busy_one_does_not(world: World) {
    world.create(&["--idle-timeout", "500ms"]);
    assert_eq!(world.sh("sleep 1.5; echo ok").ok(), "ok");
    eventually("it has stopped", || inspect(&world)["state"] == "stopped");
    assert_eq!(world.sh("echo again").ok(), "again");
}

fn ttl_stops_it_whatever_runs(world: World) {
    world.create(&["--ttl", "2s"]);
    assert_eq!(world.exec(&["--json"], "sleep 300").json()["state"], "cancelled");
    eventually("it has stopped", || inspect(&world)["state"] == "stopped");
}

fn a_process_under_a_killed_keeper_is_lost(world: World) {
    world.create(&[]);
    let sleep = world.unique_sleep();
    let id = world.spawn(&[], &format!("echo last; {sleep}"));
    world.belljar(&["wait", "dev", &id, "--for-text", "last"]).ok();
    signal(keepers(&world)[0], Signal::KILL);

    eventually("its processes have gone", || processes_with(&sleep).is_empty());
    for _ in ["stopped", "started"] {
        assert_eq!(world.belljar(&["wait", "dev", &id, "--json"]).json()["state"], "lost");
        assert_eq!(world.belljar(&["logs", "dev", &id]).ok(), "last");
        world.belljar(&["start", "dev"]).ok();
    }
}

fn rm_leaves_nothing_but_the_workspace(world: World) {
    world.write("../kept/file", "kept");
    world.create(&[]);
    let sleep = world.unique_sleep();
    let deep = "import os\nfor _ in range(1500): os.mkdir('d'); os.chdir('d')";
    world
        .sh(&format!(
            "touch made; cd; python3 -c \"{deep}\"; chmod 0 d; ln -s {} l",
            world.outside("kept")
        ))
        .ok();
    world.sh(&format!("setsid {sleep} &")).ok();
    world.belljar(&["rm", "dev"]).ok();

    assert_eq!((processes_with(&sleep), keepers(&world)), (vec![], vec![]));
    assert_eq!(world.host("find \"$BELLJAR_HOME\" -mindepth 2").ok(), "");
    assert_eq!(world.host("stat -c %a \"$BELLJAR_HOME\"").ok(), "700");
    assert!(!world.read("/proc/self/mountinfo").contains(world.root.to_str().unwrap()));
    assert!(world.exists("made") && world.exists("../kept/file"));
    world.belljar(&["rm", "dev", "--json"]).error("NOT_FOUND");
}

#[test]
fn ls_filters_by_label_and_inspect_hides_values() {
    let world = World::new();
    world.create(&["--label", "team=a", "-e", "TOKEN=hunter2"]);
    world.belljar(&["create", "other", "--label", "team=b", "--provider", "local"]).ok();
    let listed = world.belljar(&["ls", "--label", "team=b", "--json"]).json();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!((&listed[0]["name"], &listed[0]["isolated"]), (&json!("other"), &json!(false)));
    assert!(world.belljar(&["ls"]).ok().contains("no isolation"));

    assert_eq!(inspect(&world)["workspace"], world.workspace.to_str().unwrap());
    for shown in [inspect(&world).to_string(), world.belljar(&["inspect", "dev"]).ok()] {
        assert!(shown.contains("TOKEN") && !shown.contains("hunter2"));
    }
}

#[test]
fn a_differing_option_conflicts_and_update_applies_it_at_the_next_start() {
    let world = World::new();
    world.create(&["-e", "A=1", "-e", "B=1"]);
    world.belljar(&["create", "dev", "--json"]).error("ALREADY_EXISTS");
    let conflict = world.run(&["--name", "dev", "--read-only", "--json"], "true").error("CONFLICT");
    assert!(conflict["hint"].as_str().unwrap().contains("update"));

    world.belljar(&["update", "dev", "--read-only", "-e", "B=2"]).ok();
    assert_eq!(world.sh("touch a; echo $A$B").ok(), "11");
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.run(&["--name", "dev", "--read-only"], "! touch b && echo $A$B").ok(), "12");
    world.belljar(&["update", "dev", "--provider", "local", "--json"]).error("INVALID_ARGUMENT");
}

#[test]
fn a_name_leads_only_to_the_project_that_one_is_in() {
    let world = World::new();
    let [one, beneath, two] = ["one", "one/src", "one-two"].map(|name| world.mkdir(name));
    let from = |folder: &Path, words: &[&str]| Run::of(world.command(words).current_dir(folder));
    from(&one, &["create", "dev"]).ok();
    let (own, other) = (one.to_str().unwrap(), two.to_str().unwrap());
    let error = from(&two, &["run", "--name", "dev", "--json", "--", "pwd"]).error("CONFLICT");
    let message = format!("the sandbox dev works in {own}, and you are in {other}");
    assert_eq!(error["message"], message);
    assert!(from(&two, &["mcp", "--sandbox", "dev"]).stderr.contains(&message));

    for (folder, inside) in [(&one, &one), (&beneath, &beneath), (&world.home, &one)] {
        assert_eq!(Path::new(&from(folder, &["run", "--name", "dev", "--", "pwd"]).ok()), inside);
    }
    assert_eq!(from(&two, &["run", "--name", "dev", "--workspace", own, "--", "pwd"]).ok(), own);
    assert_eq!(from(&two, &["exec", "dev", "--", "pwd"]).ok(), own);
    from(&one, &["create", "private", "--no-workspace"]).ok();
    from(&two, &["run", "--name", "private", "--", "true"]).ok();
}

#[test]
fn a_damaged_or_newer_record_affects_only_its_sandbox() {
    let world = World::new();
    for name in ["damaged", "newer", "sound"] {
        world.belljar(&["create", name]).ok();
    }
    world.write(world.state.join("sandboxes/damaged/sandbox.json"), "{");
    world.write(world.state.join("sandboxes/newer/sandbox.json"), r#"{"version": 999}"#);
    let listed = world.belljar(&["ls", "--json"]);
    assert_eq!(listed.json().as_array().unwrap().len(), 1);
    assert!(listed.stderr.contains("damaged") && listed.stderr.contains("newer Belljar"));
    world.belljar(&["rm", "--force", "damaged", "newer"]).ok();
    assert_eq!(keepers(&world).len(), 1);
}

#[test]
fn a_long_state_path_still_has_its_sockets() {
    let mut world = World::new();
    world.state = world.root.join("long".repeat(40));
    world.create(&[]);
    assert_eq!(world.sh("echo reached").ok(), "reached");
}
