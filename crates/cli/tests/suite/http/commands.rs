use serde_json::{Value, json};

use super::client::{DEV, Server, printed, text};
use crate::support::{World, eventually, processes_with};

#[test]
fn a_command_gets_its_options_and_reports_its_end() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let run = |body| server.call("POST exec", body).ok();
    let script = "cat; echo $A $PWD >&2; exit 3";
    let output =
        run(json!({ "command": script, "input": "in", "env": { "A": "a" }, "cwd": "/tmp" }));
    assert_eq!([&output["stdout"], &output["stderr"]], ["in", "a /tmp\n"]);
    assert_eq!(output["exit_code"], 3);
    assert_eq!(run(json!({ "command": ["echo", "$A; *"] }))["stdout"], "$A; *\n");
    assert_eq!(run(json!({ "command": "sleep 60", "timeout": "50ms" }))["state"], "timed_out");
    assert_eq!(
        run(json!({ "command": "cat", "input": "/wCA", "encoding": "base64" }))["stdout"],
        "/wCA"
    );
    let cut = run(json!({ "command": "printf 0123456789", "output_limit": 4 }));
    assert_eq!((text(&cut["stdout"]), &cut["stdout_dropped_bytes"]), ("0189", &json!(6)));
}

#[test]
fn streamed_output_comes_before_the_end_and_splits_no_character() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let script = r"cat >&2; printf 'a\303'; until [ -e go ]; do sleep .02; done; printf '\251'";
    let mut answer = server.call("POST exec/stream", json!({ "command": script, "input": "in" }));
    let mut lines = Vec::new();
    while printed(&lines, "stdout").is_empty() {
        lines.extend(answer.line());
    }
    server.sh("touch go");
    lines.extend(answer.lines());
    assert_eq!([printed(&lines, "stdout"), printed(&lines, "stderr")], ["aé", "in"]);
    assert_eq!([&lines[0]["type"], &lines.last().unwrap()["state"]], ["started", "exited"]);
}

#[test]
fn hanging_up_ends_a_commands_whole_tree() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let sleep = world.unique_sleep();
    let command = format!("setsid {sleep} & {sleep}");
    let hang_up = |client: Box<dyn std::any::Any>| {
        eventually("it runs", || processes_with(&sleep).len() >= 2);
        drop(client);
        eventually("it has ended", || processes_with(&sleep).is_empty());
    };
    let body = json!({ "command": command }).to_string();
    for route in ["POST exec", "POST exec/stream"] {
        let mut stream = server.begin(route, &format!("Content-Length: {}\r\n", body.len()));
        std::io::Write::write_all(&mut stream, body.as_bytes()).unwrap();
        hang_up(Box::new(stream));
    }
    let mut socket = server.socket("exec");
    socket.say(json!({ "type": "start", "command": command }));
    hang_up(Box::new(socket));
}

#[test]
fn one_socket_runs_commands_in_turn_with_stdin_signals_and_terminals() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let mut socket = server.socket("exec");
    socket.say(
        json!({ "type": "start", "command": "sleep .2; wc -c; printf '\\377' >&2", "stdin": true }),
    );
    (0..32).for_each(|_| socket.write(&[0xff; 1 << 16]));
    socket.say(json!({ "type": "close_stdin" }));
    socket.expect("started");
    assert_eq!(socket.until("ended").1, [b"2097152\n".to_vec(), vec![0xff]]);

    socket.write(b"too late for anything");
    let script = "trap 'stty size' USR1; echo ready; while :; do sleep .02; done";
    socket.say(
        json!({ "type": "start", "command": script, "terminal": { "rows": 9, "columns": 9 } }),
    );
    socket.expect("started");
    socket.wait_for_output("ready");
    socket.say(json!({ "type": "resize", "rows": 30, "columns": 100 }));
    socket.say(json!({ "type": "signal", "signal": "USR1" }));
    socket.wait_for_output("30 100");
    socket.say(json!({ "type": "cancel", "signal": "SIGKILL" }));
    assert_eq!(socket.expect("ended")["state"], "cancelled");

    server.ask(&format!("DELETE {DEV}")).ok();
    socket.say(json!({ "type": "start", "command": "true" }));
    assert_eq!(socket.expect("error")["error"]["code"], "NOT_FOUND");
    server.create("dev", json!({}));
    socket.say(json!({ "type": "start", "command": "true" }));
    socket.expect("started");
    assert_eq!(socket.expect("ended")["exit_code"], 0);

    socket.say(json!({ "type": "start", "command": "true", "stdn": true }));
    assert_eq!(socket.expect("error")["error"]["code"], "INVALID_ARGUMENT");
    assert!(socket.0.read().unwrap().is_close());
}

#[test]
fn a_background_process_is_fed_read_and_ended() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let id = server.spawn("echo warning >&2; cat");
    let route = |method: &str, rest: &str| format!("{method} processes/{id}{rest}");
    let followed = server.ask(&route("GET", "/logs?follow=true"));
    server.send(&route("POST", "/stdin"), b"one\n").ok();
    server.call(&route("POST", "/wait"), json!({ "for_text": "^one$" })).ok();
    server.call(&route("POST", "/wait"), json!({ "timeout": 0.01 })).error(408, "TIMEOUT");
    let so_far = server.ask(&route("GET", "/logs?stream=stdout")).lines();
    assert_eq!([&so_far[0]["data"], &so_far[1]["state"]], ["one\n", "running"]);

    server.send(&route("POST", "/stdin?close=true"), b"two\n").ok();
    assert_eq!(server.ask(&route("POST", "/wait")).ok()["exit_code"], 0);
    let rest =
        server.ask(&route("GET", &format!("/logs?stdout_offset={}", so_far[0]["next_offset"])));
    assert_eq!(printed(&rest.lines(), "stdout"), "two\n");
    let all = followed.lines();
    assert_eq!([printed(&all, "stdout"), printed(&all, "stderr")], ["one\ntwo\n", "warning\n"]);
    assert_eq!(all.last().unwrap()["state"], "exited");

    let [killed, signalled] = [(); 2].map(|()| server.spawn("exec sleep 60"));
    server.ask(&format!("POST processes/{killed}/kill")).ok();
    server.call(&format!("POST processes/{signalled}/signal"), json!({ "signal": "HUP" })).ok();
    assert_eq!(server.ask(&format!("POST processes/{signalled}/wait")).ok()["signal"], "SIGHUP");
    let listed = server.ask("GET processes").ok();
    let states: Vec<&Value> = listed.as_array().unwrap().iter().map(|it| &it["state"]).collect();
    assert_eq!(states, ["exited", "cancelled", "signaled"]);
    server.ask("GET processes/none").error(404, "NOT_FOUND");
}
