//! Many clients at once.

use std::sync::Barrier;

use serde_json::{Value, json};

use super::client::{Server, printed};
use crate::support::{World, eventually};

for_each_user!(a_sandbox_gets_limits_where_the_host_has_them_and_is_never_refused_for_them);

const CLIENTS: usize = 200;
/// The stacks of its threads, and tables that do not shrink. Its peak is many times this.
const SLACK_KIB: usize = 4096;

/// Each client prints a quarter of a mebibyte of its own number, and waits until all are running.
fn run_crowd(server: &Server) {
    let all_running = Barrier::new(CLIENTS);
    let client = |number: usize| {
        let script = format!("yes {number:03} | head -c 256K");
        let output = match number % 3 {
            0 => {
                let mut socket = server.socket("exec");
                socket.say(
                    json!({ "type": "start", "command": format!("cat; {script}"), "stdin": true }),
                );
                socket.expect("started");
                all_running.wait();
                socket.say(json!({ "type": "close_stdin" }));
                String::from_utf8(socket.until("ended").1[0].clone()).unwrap()
            }
            1 => {
                let answer = server.call("POST exec/stream", json!({ "command": script }));
                all_running.wait();
                printed(&answer.lines(), "stdout")
            }
            _ => {
                all_running.wait();
                server.sh(&script) + "\n"
            }
        };
        assert!(output == format!("{number:03}\n").repeat(1 << 16), "client {number}");
    };
    std::thread::scope(|scope| {
        (0..CLIENTS).for_each(|number| drop(scope.spawn(move || client(number))))
    });
}

#[test]
fn a_crowd_gets_its_own_outputs_and_the_servers_memory_returns() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let process = format!("/proc/{}", server.process.child.id());
    let kibibytes = || -> usize {
        let status = world.read(format!("{process}/status"));
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim().trim_end_matches(" kB").parse().unwrap()
    };
    let descriptors = || std::fs::read_dir(format!("{process}/fd")).unwrap().count();
    server.sh("true");
    let before = (kibibytes(), descriptors());
    for _ in 0..2 {
        run_crowd(&server);
        eventually("its descriptors are closed", || descriptors() <= before.1);
        eventually("its memory has returned", || kibibytes() <= before.0 + SLACK_KIB);
    }
}

#[test]
fn a_full_budget_holds_back_all_that_buffers_and_lets_small_requests_through() {
    let world = World::new();
    let server = Server::with_policy(&world, "caps = { buffers = '1M', client-timeout = '2m' }");
    server.create("dev", json!({}));
    let print = |script: &str| json!({ "command": script, "output_limit": "16M" });
    let unread = server.call("POST exec", print("yes $(seq -s- 99) | head -c 12M"));
    let mut program = server.socket("code");
    program.say(json!({ "type": "start", "timeout": "2m", "tools": [{ "name": "take" }],
        "code": "console.log('begun'); await external_take('x'.repeat(1 << 20))" }));
    program.expect("log");
    let requests = [
        ("POST exec", json!({ "command": "touch body", "input": "x".repeat(400_000) })),
        ("POST tools/write_file", json!({ "path": "tool", "content": "" })),
        ("POST exec", print("touch begun; yes $(seq -s- 99) | head -c 4M; touch output")),
    ];
    std::thread::scope(|scope| {
        for (route, body) in requests {
            let server = &server;
            scope.spawn(move || server.call(route, body).ok());
        }
        eventually("it has begun", || server.sh("ls").contains("begun"));
        assert_eq!(server.sh("sleep .5; ls"), "begun");
        program.0.get_ref().set_nonblocking(true).unwrap();
        assert!(program.0.read().is_err());
        program.0.get_ref().set_nonblocking(false).unwrap();
        drop(unread);
        program.expect("call");
        drop(program);
    });
    assert_eq!(server.sh("echo *"), "begun body output tool");
}

fn a_sandbox_gets_limits_where_the_host_has_them_and_is_never_refused_for_them(world: World) {
    let server = Server::start(&world, &[]);
    let made = server.call("PUT /v1/sandboxes/dev", json!({})).ok();
    for (limit, flag, value) in [("memory", "--memory", "1G"), ("pids", "--pids", "64")] {
        let is_enforced = world.run(&[flag, value], "true").status == 0;
        assert_eq!(made["options"].get(limit).is_some(), is_enforced, "{made}");
        if is_enforced {
            let own = server.create(limit, json!({ limit: 1 << 22 }));
            assert_eq!(own["options"][limit], 1 << 22);
        } else {
            let asked = json!({ "options": { limit: 1 << 22 } });
            server.call("POST /v1/sandboxes", asked).error(422, "CAPABILITY_UNAVAILABLE");
        }
    }
    assert_eq!(made["options"]["disk"], 10u64 << 30);
    world.belljar(&["create", "older", "--no-workspace"]).ok();
    for (name, options) in [("dev", &made["options"]["pids"]), ("older", &Value::Null)] {
        let found = server.call(&format!("PUT /v1/sandboxes/{name}"), json!({})).ok();
        assert_eq!((&found["created"], &found["options"]["pids"]), (&json!(false), options));
    }
    let free = Server::start(&world, &["--unrestricted"]).create("free", json!({}));
    assert_eq!((free["options"].get("pids"), free["options"].get("disk")), (None, None));
}

#[test]
fn a_policy_bounds_the_disk() {
    let world = World::new();
    let server = Server::with_policy(&world, "[highest]\ndisk = '8M'");
    server.call("POST /v1/sandboxes", json!({ "options": { "disk": "9M" } })).denied();
    assert_eq!(server.create("dev", json!({}))["options"]["disk"], 8 << 20);
    let write = |size| json!({ "command": format!("head -c {size} /dev/urandom >file") });
    assert_eq!(server.call("POST exec", write("4M")).ok()["limit"], Value::Null);
    assert_eq!(server.call("POST exec", write("16M")).ok()["limit"], "disk");
}
