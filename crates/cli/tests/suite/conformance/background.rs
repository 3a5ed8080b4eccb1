use std::time::Duration;

use belljar::{Command, LogOptions, State};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Run, World, block_on, processes_with};

for_each_system!(
    a_log_reads_the_same_twice_and_after_a_stop,
    a_log_is_read_by_stream_offset_and_tail,
    a_new_client_follows_what_a_dead_one_did,
    a_flood_is_bounded_and_counted,
    a_wait_that_expires_leaves_the_process,
    waiting_for_text_sees_both_streams_and_an_end_without_it,
    stdin_is_sent_in_parts_and_closed,
    kill_ends_the_tree_and_a_signal_only_reaches_it,
    a_process_outlives_the_runtime_that_spawned_it,
    a_missing_program_is_recorded,
);

fn a_log_reads_the_same_twice_and_after_a_stop(world: World) {
    world.create(&[]);
    let id = world.spawn(&[], "echo out; echo err >&2; exit 4");
    assert_eq!(world.belljar(&["wait", "dev", &id]).status, 4);
    for step in ["inspect", "inspect", "stop"] {
        world.belljar(&[step, "dev"]).ok();
        let logs = world.belljar(&["logs", "dev"]);
        assert_eq!((&*logs.stdout, &*logs.stderr), ("out\n", "err\n"));
    }
    assert_eq!(world.belljar(&["wait", "dev", &id]).status, 4);
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["state"], "stopped");
    world.belljar(&["logs", "dev", "p99", "--json"]).error("NOT_FOUND");
}

fn a_log_is_read_by_stream_offset_and_tail(world: World) {
    world.create(&[]);
    let id = world.spawn(&[], "seq 5; echo err >&2");
    world.belljar(&["wait", "dev", &id]).ok();
    let logs = |options: &[&str]| world.belljar(&[&["logs", "dev", &id], options].concat());
    assert_eq!(logs(&["--tail", "2"]).ok(), "4\n5");
    assert_eq!(logs(&["--offset", "4"]).ok(), "3\n4\n5");
    assert_eq!(logs(&["--offset", "400"]).ok(), "");
    assert_eq!(logs(&["--stream", "stderr"]).ok(), "err");
    assert_eq!(logs(&["--json"]).json()["stdout_offset"], 10);
}

fn a_new_client_follows_what_a_dead_one_did(world: World) {
    world.create(&[]);
    let id = world.spawn(&[], "seq 10; until [ -e go ]; do sleep .05; done; seq 11 20; exit 5");
    let mut first = world.background(&["logs", "dev", &id, "-f"]);
    assert_eq!(first.line(), "1");
    first.signal(Signal::KILL);

    let mut second = world.background(&["logs", "dev", &id, "-f"]);
    let mut lines = vec![second.line()];
    world.sh("touch go").ok();
    lines.extend(second.finish().ok().lines().map(str::to_owned));
    assert_eq!(lines, (1..=20).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(world.belljar(&["wait", "dev", &id]).status, 5);
}

fn a_flood_is_bounded_and_counted(world: World) {
    const FLOOD: u64 = 300_000_000;
    world.create(&[]);
    let id = world.spawn(&[], &format!("printf HEAD; head -c {FLOOD} /dev/zero; printf TAIL"));
    let processes = world.library().open("dev").unwrap().processes().unwrap();
    let (kept, dropped) = block_on(async {
        assert!(processes.wait(&id).await.unwrap().success());
        let mut logs = processes.logs(&id, LogOptions::new()).await.unwrap();
        let (mut kept, mut dropped) = (Vec::new(), 0);
        while let Some(chunk) = logs.next().await.unwrap() {
            dropped += chunk.dropped_bytes;
            kept.extend(chunk.bytes);
        }
        (kept, dropped)
    });
    assert!(kept.starts_with(b"HEAD") && kept.ends_with(b"TAIL"));
    assert_eq!((kept.len(), dropped), (64 << 20, FLOOD + 8 - (64 << 20)));
    let kibibytes = world.host("du -sk \"$BELLJAR_HOME/sandboxes\" | cut -f1").ok();
    assert!(kibibytes.parse::<u64>().unwrap() < 66 << 10, "{kibibytes}");
}

fn a_wait_that_expires_leaves_the_process(world: World) {
    world.create(&[]);
    let id = world.spawn(&[], "sleep 300");
    world.belljar(&["wait", "dev", &id, "--timeout", "100ms", "--json"]).error("TIMEOUT");
    let listed = world.belljar(&["ps", "dev", "--json"]).json();
    assert_eq!((&listed[0]["id"], &listed[0]["state"]), (&json!(id), &json!("running")));
    assert_eq!(listed[0]["command"], json!(["sh", "-c", "sleep 300"]));
}

fn waiting_for_text_sees_both_streams_and_an_end_without_it(world: World) {
    world.create(&[]);
    let id = world.spawn(&[], "printf 'listening on ' >&2; sleep .1; echo 8080 >&2; sleep 300");
    let wait = |id, pattern| world.belljar(&["wait", "dev", id, "--json", "--for-text", pattern]);
    assert_eq!(wait(&id, r"^listening on \d+$").json()["state"], "running");
    wait(&id, "(").error("INVALID_ARGUMENT");
    wait(&world.spawn(&[], "echo other"), "ready").error("CONFLICT");
}

fn stdin_is_sent_in_parts_and_closed(world: World) {
    world.create(&[]);
    let send = |options: &[&str], text: &str| {
        Run::with_input(
            &mut world.command(&[&["send", "dev", "--json"], options].concat()),
            text.as_bytes(),
        )
    };
    let id = world.spawn(&["--stdin"], "cat");
    send(&[&id], "one ").ok();
    send(&[&id, "--close"], "two").ok();
    world.belljar(&["wait", "dev", &id]).ok();
    assert_eq!(world.belljar(&["logs", "dev", &id]).ok(), "one two");

    send(&[&id], "late").error("CONFLICT");
    let deaf = send(&[&world.spawn(&[], "sleep 300")], "lost").error("CONFLICT");
    assert!(deaf["hint"].as_str().unwrap().contains("--stdin"));
}

fn kill_ends_the_tree_and_a_signal_only_reaches_it(world: World) {
    world.create(&[]);
    let sleep = world.unique_sleep();
    let script = format!(
        "trap '' TERM HUP; setsid {sleep} & trap 'echo heard' HUP; echo up; while :; do wait; done"
    );
    let id = world.spawn(&["--grace", "100ms"], &script);
    world.belljar(&["wait", "dev", &id, "--for-text", "up"]).ok();
    world.belljar(&["kill", "dev", &id, "--signal", "hup"]).ok();
    world.belljar(&["wait", "dev", &id, "--for-text", "heard"]).ok();

    let ended = world.belljar(&["kill", "dev", &id, "--json"]).json();
    assert_eq!((&ended["state"], &ended["signal"]), (&json!("cancelled"), &json!("SIGKILL")));
    assert_eq!(processes_with(&sleep), [0; 0]);
    assert_eq!(world.belljar(&["kill", "dev", &id, "--json"]).json(), ended);
}

fn a_process_outlives_the_runtime_that_spawned_it(world: World) {
    world.create(&[]);
    world.belljar(&["stop", "dev"]).ok();
    let processes = world.library().open("dev").unwrap().processes().unwrap();
    let command =
        Command::shell("until [ -e go ]; do sleep .05; done").timeout(Duration::from_secs(100));
    let spawn = || block_on(processes.spawn(command)).unwrap().id;
    let id = std::thread::scope(|scope| scope.spawn(spawn).join().unwrap());

    world.sh("touch go").ok();
    assert_eq!(block_on(processes.wait(&id)).unwrap().state, State::Exited);
}

fn a_missing_program_is_recorded(world: World) {
    world.create(&[]);
    let id = world.belljar(&["spawn", "dev", "--", "no-such-program"]).ok();
    assert_eq!(world.belljar(&["wait", "dev", &id]).status, 127);
    assert!(world.belljar(&["logs", "dev", &id]).stderr.contains("no-such-program"));
}
