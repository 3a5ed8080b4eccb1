//! Many clients at once.

use std::sync::Barrier;

use serde_json::json;

use super::client::{Server, printed};
use crate::support::{World, eventually};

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
