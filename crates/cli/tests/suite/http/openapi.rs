use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use super::client::{Answer, Server, text};
use super::code::begin_mcp;
use crate::support::{Background, World};

#[test]
fn the_document_in_docs_is_the_one_that_is_served() {
    let world = World::new();
    let served = Server::start(&world, &[]).ask("GET /openapi.json").ok();
    let served = serde_json::to_string_pretty(&served).unwrap() + "\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/openapi.json");
    crate::compatibility::assert_snapshot(&path, &served);
}

#[test]
fn every_reference_leads_to_a_schema_and_no_two_types_share_a_name() {
    let world = World::new();
    let text = Server::start(&world, &[]).ask("GET /openapi.json").text();
    let document: Value = serde_json::from_str(&text).unwrap();
    let schemas = document["components"]["schemas"].as_object().unwrap();
    for rest in text.split("\"#/components/schemas/").skip(1) {
        let name = rest.split('"').next().unwrap();
        assert!(schemas.contains_key(name), "{name}");
        // The generator numbers the second type of a name.
        assert!(!name.ends_with(|last: char| last.is_ascii_digit()), "{name}");
    }
}

#[test]
fn no_stream_holds_a_character_that_a_reader_could_take_for_a_line_end() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let command = json!(["echo", "a\u{85}b\u{2028}c\u{2029}d"]);
    let spawned = server.call("POST processes", json!({ "command": command })).ok();
    let logs = format!("GET processes/{}/logs?follow=true", text(&spawned["id"]));
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
        "name": "execute_command",
        "arguments": { "command": format!("echo {}", text(&command[1])) },
    }});
    let hello = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    }});
    let mut on_stdio = Background::start(world.command(&["mcp"]).stdin(Stdio::piped()));
    writeln!(on_stdio.child.stdin.as_mut().unwrap(), "{hello}\n{call}").unwrap();
    on_stdio.line();
    let streams = [
        server.call("POST exec/stream", json!({ "command": command })).text(),
        server.ask(&logs).text(),
        server.ask("GET events").text(),
        Answer::from(begin_mcp(&server, "tools/call", call["params"].clone())).text(),
        on_stdio.line(),
        world.belljar(&["events", "dev", "--json"]).ok(),
    ];
    for stream in streams {
        assert!(stream.contains(r"b\u2028c\u2029d"), "{stream}");
        assert!(!stream.contains(['\u{85}', '\u{2028}', '\u{2029}']), "{stream}");
    }
}
