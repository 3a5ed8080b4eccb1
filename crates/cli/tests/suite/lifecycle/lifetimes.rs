//! Pausing, sleeping, waking and expiring.

use serde_json::Value;

use crate::support::{World, eventually};

for_each_provider!(
    a_pause_holds_processes_intact_until_the_next_work,
    a_marked_process_comes_back_with_the_sandbox_until_it_is_killed,
);

fn inspect(world: &World) -> Value {
    world.belljar(&["inspect", "dev", "--json"]).json()
}

fn a_pause_holds_processes_intact_until_the_next_work(world: World) {
    world.create(&[]);
    let id = world.spawn(&[], "while :; do echo; sleep .01; done");
    let printed = || world.belljar(&["logs", "dev", &id]).stdout.len();
    eventually("it counts", || printed() > 0);
    assert_eq!(world.belljar(&["pause", "dev", "--json"]).json()["paused"], true);
    let held = printed();
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!((printed(), &inspect(&world)["paused"]), (held, &Value::Bool(true)));
    world.sh("true").ok();
    eventually("it counts on", || printed() > held);
    world.belljar(&["pause", "dev"]).ok();
    assert_eq!(world.belljar(&["resume", "dev", "--json"]).json()["paused"], false);
    world.belljar(&["pause", "dev"]).ok();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(inspect(&world)["stop_cause"], "requested");
    world.belljar(&["pause", "dev", "--json"]).error("SANDBOX_STOPPED");
}

fn a_marked_process_comes_back_with_the_sandbox_until_it_is_killed(world: World) {
    world.create(&[]);
    world.spawn(&["--autostart", "-e", "WORD=up"], "echo $WORD >>~/runs; sleep 300");
    world.spawn(&[], "sleep 300");
    let running = || {
        let all = world.belljar(&["ps", "dev", "--json"]).json();
        let all = all.as_array().unwrap().iter().filter(|it| it["state"] == "running");
        all.map(|it| it["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    for runs in ["up\n", "up\nup\n"] {
        eventually("it has run", || world.sh("cat ~/runs").stdout == runs);
        world.belljar(&["stop", "dev"]).ok();
    }
    world.belljar(&["start", "dev"]).ok();
    let [id] = &running()[..] else { panic!("{:?}", running()) };
    world.belljar(&["kill", "dev", id]).ok();
    world.belljar(&["stop", "dev"]).ok();
    world.belljar(&["start", "dev"]).ok();
    assert!(running().is_empty());
}

#[test]
fn a_time_to_live_is_shown_and_can_be_moved() {
    let world = World::new();
    world.create(&["--ttl", "1h"]);
    let end = inspect(&world)["expires_at_ms"].as_u64().unwrap();
    let extended = world.belljar(&["extend", "dev", "3h", "--json"]).json();
    assert!(extended["expires_at_ms"].as_u64().unwrap() > end + 7_000_000);
    world.belljar(&["extend", "dev", "100ms"]).ok();
    eventually("its time is up", || inspect(&world)["stop_cause"] == "ttl");
}

#[test]
fn a_forgotten_server_sleeps_only_where_idleness_goes_by_requests() {
    let world = World::new();
    world
        .belljar(&[
            "run",
            "--name",
            "other",
            "--idle-timeout",
            "2s",
            "--",
            "sh",
            "-c",
            "sleep 300 >&- 2>&- &",
        ])
        .ok();
    world.create(&["--idle-timeout", "3s", "--idle-by-requests"]);
    world.spawn(&[], "sleep 300");
    world.sh("sleep 300 >&- 2>&- &").ok();
    eventually("it sleeps", || inspect(&world)["stop_cause"] == "idle_timeout");
    assert!(inspect(&world)["last_used_at_ms"].is_u64());
    assert_eq!(world.belljar(&["inspect", "other", "--json"]).json()["state"], "running");
}

#[test]
fn only_a_stopped_sandbox_that_holds_no_work_expires() {
    let world = World::new();
    for (name, time) in [("due", "1ms"), ("early", "1h"), ("running", "1ms"), ("changed", "1ms")] {
        world.belljar(&["create", name, "--overlay", "--delete-after", time]).ok();
    }
    world.belljar(&["exec", "changed", "--", "touch", "work"]).ok();
    world.belljar(&["stop", "due", "early", "changed"]).ok();
    world.belljar(&["prune"]).ok();
    let left = world.belljar(&["ls", "--json"]).json();
    let left: Vec<_> =
        left.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(left, ["changed", "early", "running"]);
}
