use serde_json::{Value, json};

use super::client::{Client, assert_has};
use super::editing::edit;
use crate::support::World;

#[test]
fn a_tool_that_is_off_is_neither_listed_nor_run() {
    let world = World::new();
    world.write("f", "kept");
    for options in [
        &["--disable", "delete"][..],
        &["--enable", "grep,read_file"],
        &["--read-only-tools"],
        &["--read-only"],
    ] {
        let mut client = Client::start(&world, options);
        assert!(!client.tools().contains_key("delete"), "{options:?}");
        client.fail("delete", json!({ "path": "f" }), "PERMISSION_DENIED");
        assert_eq!(client.call("read_file", json!({ "path": "f" })).data["content"], "kept");
    }
    assert!(!Client::start(&world, &["--read-only-tools"]).tools().contains_key("execute_command"));
}

#[test]
fn a_misspelt_tool_in_the_policy_stops_the_server() {
    let world = World::new();
    world
        .belljar(&["mcp", "--approve", "delet"])
        .fails_with("--approve delet: there is no such tool");
    assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));
    world.belljar(&["mcp", "--approve", "delete"]).ok();
}

#[test]
fn read_before_write_refuses_what_was_not_seen() {
    let world = World::new();
    world.write("f", "one\n");
    let mut client = Client::start(&world, &["--read-before-write"]);
    let changes = [
        ("edit_file", edit("f", "one", "1")),
        ("write_file", json!({ "path": "f", "content": "1" })),
        ("apply_patch", json!({ "patch": "--- f\n+++ f\n@@\n-one\n+1" })),
    ];
    for (tool, arguments) in changes {
        assert_has(&client.fail(tool, arguments, "CONFLICT"), "has not been read");
    }
    client.call("read_file", json!({ "path": "./f" }));
    client.call("edit_file", edit("f", "one", "two"));
    client.call("edit_file", edit("f", "two", "six"));
    world.write("f", "ten\n");
    assert_has(
        &client.fail("edit_file", edit("f", "ten", "1"), "CONFLICT"),
        "has changed since it was read",
    );
    assert_eq!(world.read("f"), "ten\n");
    client.call("write_file", json!({ "path": "new", "content": "a" }));
    client.call("edit_file", edit("new", "a", "b"));
}

#[test]
fn approval_is_asked_of_the_client_and_refused_where_it_cannot_ask() {
    let world = World::new();
    let options = ["mcp", "--approve", "mkdir"];
    let mut mute = Client::connect(&mut world.command(&options), json!({}));
    assert_has(&mute.fail("mkdir", json!({ "path": "d" }), "PERMISSION_DENIED"), "cannot ask");

    let mut client = Client::connect(&mut world.command(&options), json!({ "elicitation": {} }));
    for action in ["decline", "cancel", "accept"] {
        let id = client.begin("mkdir", json!({ "path": "d" }));
        let question = client.next();
        assert_eq!(question["params"]["message"], "Allow mkdir?\npath: \"d\"");
        assert!(!world.exists("d"));
        client.send(json!({ "id": question["id"], "result": { "action": action } }));
        assert_eq!(client.answer(id).whole["isError"], action != "accept");
    }
    assert!(world.exists("d"));
}

#[test]
fn the_audit_file_has_a_line_for_each_call_and_the_workload_cannot_change_it() {
    let world = World::new();
    world.write("audit", "{\"tool\":\"earlier\"}\n");
    let mut client = Client::start(&world, &["--audit", "audit"]);
    client.call("write_file", json!({ "path": "f", "content": "x".repeat(5000) }));
    client.fail("read_file", json!({ "path": "missing" }), "NOT_FOUND");
    client.sh("echo >audit || rm audit || exit 3");
    let lines: Vec<Value> = world.read("audit").lines().map(|line| line.parse().unwrap()).collect();
    let tools: Vec<_> = lines.iter().map(|line| line["tool"].as_str().unwrap()).collect();
    assert_eq!(tools, ["earlier", "write_file", "read_file", "execute_command"]);
    assert_has(lines[1]["arguments"]["content"].as_str().unwrap(), "[4800 more characters]");
    assert!(
        lines[1]["outcome"] == "ok"
            && lines[1]["time"].is_string()
            && lines[1]["duration_ms"].is_u64()
    );
    assert!(lines[2]["outcome"] == "error" && lines[2]["error"]["code"] == "NOT_FOUND");
    assert_eq!(lines[3]["exit_code"], 3);
}

#[test]
fn a_link_in_the_place_of_the_audit_file_is_not_followed() {
    let world = World::new();
    world.host("ln -s ../elsewhere audit");
    world.belljar(&["mcp", "--audit", "audit"]).fails_with("is a link");
    assert!(!world.exists("../elsewhere"));
    let mut client = Client::start(&world, &["--audit", "/dev/stderr"]);
    client.call("list_files", json!({}));
    assert_has(&client.close().stderr, r#""tool":"list_files""#);
}

#[test]
fn no_call_runs_while_the_last_one_is_unrecorded() {
    let world = World::on("local");
    let mut client = Client::start(&world, &["--audit", "/dev/full"]);
    client.call("mkdir", json!({ "path": "first" }));
    assert_has(&client.fail("mkdir", json!({ "path": "second" }), "LIMIT_EXCEEDED"), "audit file");
    assert!(!world.exists("second"));
}

#[test]
fn each_limit_has_an_option() {
    let world = World::new();
    let mut client = Client::start(
        &world,
        &["--text-limit", "1000", "--output-limit", "10", "--edit-limit", "1K"],
    );
    let printed = client.sh("seq 1000 | tee f");
    assert!(printed.text.chars().count() <= 1000);
    assert_eq!(printed.data["stdout"], "1\n2\n31000\n");
    assert_has(&client.fail("edit_file", edit("f", "1000", ""), "LIMIT_EXCEEDED"), "1024 bytes");
}
