//! Events, answers to waiting connections, and terminals that outlast their sockets.

use serde_json::json;

use super::client::{Server, text};
use crate::support::{World, eventually};

#[test]
fn a_waiting_host_is_listed_followed_and_allowed_only_within_the_policy() {
    let world = World::new();
    let server = Server::with_policy(&world, "allow.hosts = ['api.test']");
    server.create("dev", json!({ "ask": true, "ask_timeout": "5m" }));
    let before = server.ask("GET events").lines();
    assert_eq!([&before[0]["event"]["kind"], &before[1]["type"]], ["started", "ended"]);
    let cursor = text(&before[0]["event"]["cursor"]);
    let mut followed = server.ask(&format!("GET events?follow=true&denied=true&after={cursor}"));
    server.ask("GET events?after=x").error(400, "INVALID_ARGUMENT");

    server.spawn("curl other.test");
    assert_eq!(followed.line().unwrap()["event"]["kind"], "asked");
    assert_eq!(server.ask("GET hosts/waiting").ok()[0]["host"], "other.test");
    for refused in [
        json!({ "hosts": ["other.test"] }),
        json!({ "hosts": ["GET other.test/*"] }),
        json!({ "hosts": ["api.test"], "save": true }),
    ] {
        server.call("POST hosts/allow", refused).denied();
    }
    server.call("POST hosts/allow", json!({ "hosts": ["GET api.test/*"] })).ok();
    server.call("POST hosts/deny", json!({ "hosts": ["other.test"] })).ok();
    assert_eq!(followed.line().unwrap()["event"]["reason"], "user_denied");
    eventually("nothing waits", || server.ask("GET hosts/waiting").ok() == json!([]));
}

#[test]
fn a_socket_attaches_to_a_terminal_and_leaves_it_running() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let script = "while read line; do echo $line at $(stty size); done";
    let terminal = json!({ "rows": 9, "columns": 9 });
    server
        .call("POST processes", json!({ "command": script, "terminal": terminal, "stdin": true }))
        .ok();
    for (rows, earlier) in [(30, None), (40, Some("typed at 30 100"))] {
        let mut socket = server.socket("exec");
        socket.say(json!({ "type": "attach", "rows": rows, "columns": 100 }));
        assert_eq!(socket.expect("started")["id"], "p1");
        earlier.into_iter().for_each(|text| socket.wait_for_output(text));
        socket.write(b"typed\n");
        socket.wait_for_output(&format!("typed at {rows} 100"));
    }
}
