//! A sandbox's record of events, and the output that is kept with it.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Run, World, eventually, processes_with, signal};

for_each_provider!(
    a_command_is_recorded_with_its_limits_its_end_and_its_output,
    starts_and_stops_are_recorded_with_their_causes,
);
for_each_user!(the_workload_cannot_reach_the_record_and_no_secret_enters_it);

/// The events of `dev`.
pub fn events(world: &World, options: &[&str]) -> Vec<Value> {
    let lines = world.belljar(&[&["events", "dev", "--json"], options].concat()).ok();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// These fields of each event of this kind, with spaces between.
pub fn recorded(world: &World, kind: &str, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let show = |event: Value| Vec::from_iter(fields.iter().map(|it| text(&event[it]))).join(" ");
    events(world, &[]).into_iter().filter(|event| event["kind"] == kind).map(show).collect()
}

fn life(world: &World) -> String {
    let causes = events(world, &[]).into_iter().filter(|event| event["cause"].is_string());
    let show = |it: Value| format!("{} {}", it["kind"], it["cause"]).replace('"', "");
    Vec::from_iter(causes.map(show)).join(", ")
}

fn a_command_is_recorded_with_its_limits_its_end_and_its_output(world: World) {
    world.create(&[]);
    world.exec(&["--open-files", "99"], "echo out; echo err >&2; exit 3");
    world.exec(&["--timeout", "50ms"], "exec sleep 300");
    let all = events(&world, &[]);
    let kinds = Vec::from_iter(all.iter().map(|event| event["kind"].as_str().unwrap()));
    assert_eq!(kinds, ["started", "command", "exit", "command", "exit"]);
    assert!(all.iter().all(|it| humantime::parse_rfc3339(it["time"].as_str().unwrap()).is_ok()));
    assert_eq!(all[1]["command"], json!(["sh", "-c", "echo out; echo err >&2; exit 3"]));
    assert_eq!(
        [&all[1]["limits"], &all[3]["limits"]],
        [&json!({ "open_files": 99 }), &json!({ "timeout_ms": 50 })]
    );
    assert_eq!(
        json!([all[2]["exit_code"], all[2]["output_bytes"], all[4]["state"]]),
        json!([3, 8, "timed_out"])
    );
    assert!(world.belljar(&["events", "dev"]).ok().contains("p1 exited 3 after"));
    assert_eq!(events(&world, &["--after", all[2]["cursor"].as_str().unwrap()]), all[3..]);
    world.belljar(&["events", "dev", "--after", "3"]).fails_with("not a cursor");
    world.belljar(&["events", "dev", "--after", "ffffff-0-0"]).fails_with("not of this sandbox");

    world.belljar(&["stop", "dev"]).ok();
    let logs = world.belljar(&["logs", "dev", all[2]["process"].as_str().unwrap()]);
    assert_eq!((logs.ok(), logs.stderr), ("out".to_owned(), "err\n".to_owned()));
    assert_eq!(world.belljar(&["ps", "dev", "--json"]).json(), json!([]));
    world.sh("echo latest").ok();
    assert_eq!(world.belljar(&["logs", "dev"]).ok(), "latest");
    assert_eq!(recorded(&world, "exit", &["process"]), ["p1", "p2", "p3"]);
}

fn starts_and_stops_are_recorded_with_their_causes(world: World) {
    world.create(&[]);
    world.belljar(&["stop", "dev"]).ok();
    world.sh("true").ok();
    world.belljar(&["stop", "dev"]).ok();
    world.belljar(&["update", "dev", "--idle-timeout", "2s"]).ok();
    world.belljar(&["start", "dev"]).ok();
    eventually("it stops by itself", || life(&world).ends_with("idle_timeout"));
    let expected = "started created, stopped requested, started work, stopped requested, \
                    started requested, stopped idle_timeout";
    assert_eq!(life(&world), expected);
}

#[test]
fn a_killed_sandbox_is_recorded_as_dead_and_keeps_its_commands_output() {
    let world = World::new();
    world.create(&[]);
    let mut running = world.background(&["exec", "dev", "--", "sh", "-c", "echo last; sleep 300"]);
    assert_eq!(running.line(), "last");
    for keeper in processes_with(&format!("__keeper {}", world.state.display())) {
        signal(keeper, Signal::KILL);
    }
    running.finish();
    eventually("it has stopped", || {
        world.belljar(&["inspect", "dev", "--json"]).json()["state"] == "stopped"
    });
    world.belljar(&["start", "dev"]).ok();
    assert_eq!(life(&world), "started created, stopped died, started requested");
    assert_eq!(world.belljar(&["logs", "dev", "p1"]).ok(), "last");
}

#[test]
fn a_flood_of_output_arrives_whole_and_its_two_ends_are_kept() {
    let world = World::new();
    world.create(&["--total-log-size", "1M"]);
    let id = world.spawn(&[], "echo background");
    let whole = world.host("seq 1500000").stdout;
    for _ in 0..5 {
        assert!(world.sh("seq 1500000 >/tmp/all; cat /tmp/all").stdout == whole);
    }
    let kept = world.belljar(&["logs", "dev", "p6"]).stdout;
    assert!(kept == [&whole[..128 << 10], &whole[whole.len() - (128 << 10)..]].concat());
    world.belljar(&["logs", "dev", "p2", "--json"]).error("NOT_FOUND");
    assert_eq!(world.belljar(&["logs", "dev", &id]).ok(), "background");
}

#[test]
fn following_shows_what_comes_until_the_sandbox_is_removed() {
    let world = World::new();
    world.create(&[]);
    let mut following = world.background(&["events", "dev", "-f"]);
    assert!(following.line().ends_with("created"));
    world.sh("printf '\x1b[2J'").ok();
    assert!(following.line().ends_with("printf '\\u{1b}[2J'"));
    assert!(following.line().contains("exited 0"));
    world.belljar(&["rm", "dev"]).ok();
    following.finish().ok();
}

fn the_workload_cannot_reach_the_record_and_no_secret_enters_it(world: World) {
    let options = ["--secret", "KEY@localhost:1", "-e", "DB_PASSWORD=given-inside"];
    let mut create = world.command(&[&["create", "dev"][..], &options].concat());
    Run::of(create.env("KEY", "kept-outside")).ok();
    let record = world.state.join("sandboxes/dev/events");
    assert!(record.exists() && world.sh(&format!("ls {}", record.display())).status != 0);
    world
        .exec(&["-e", "OWN=per-command"], ": visible kept-outside; getent hosts $DB_PASSWORD.test");
    let call = r#"await external_write_file({ path: "kept-outside.txt", content: "file-text" })"#;
    world.write("call.ts", call);
    world.belljar(&["code", "--sandbox", "dev", "call.ts"]).ok();

    assert_eq!(
        recorded(&world, "tool", &["tool", "subject", "outcome"]),
        ["write_file <hidden>.txt ok"]
    );
    assert_eq!(recorded(&world, "denied", &["host"])[0], "<hidden>.test");
    let stored = world.host(&format!("cat {}/*/*.jsonl", record.display())).ok();
    assert!(stored.contains(": visible <hidden>;"), "{stored}");
    for secret in ["kept-outside", "given-inside", "per-command", "file-text"] {
        assert!(!stored.contains(secret), "{secret}: {stored}");
    }
}

#[test]
fn what_is_done_with_its_files_is_recorded() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.belljar(&["checkpoint", "create", "dev", "clean"]).ok();
    world.belljar(&["checkpoint", "restore", "dev", "clean"]).ok();
    assert!(life(&world).ends_with("stopped maintenance, started maintenance"));
    for kind in ["checkpointed", "restored"] {
        assert_eq!(recorded(&world, kind, &["checkpoint"]), ["clean"]);
    }
    world.sh("touch kept dropped").ok();
    world.belljar(&["apply", "dev", "kept"]).ok();
    world.belljar(&["discard", "dev", "dropped"]).ok();
    assert_eq!(recorded(&world, "applied", &["paths"]), [r#"["kept"]"#]);
    assert_eq!(recorded(&world, "discarded", &["paths"]), [r#"["dropped"]"#]);
}
