//! Tools, MCP and Code Mode.

use std::io::Write;

use serde_json::{Value, json};

use super::client::{Answer, Server, text};
use crate::support::{World, eventually, processes_with};

pub fn begin_mcp(server: &Server, method: &str, params: Value) -> std::net::TcpStream {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
    let lines = format!(
        "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n\
        MCP-Protocol-Version: 2025-06-18\r\nContent-Length: {}\r\n",
        body.len()
    );
    let mut stream = server.begin("POST mcp?structured=true", &lines);
    stream.write_all(body.as_bytes()).unwrap();
    stream
}

#[test]
fn tools_are_listed_and_called_under_the_servers_tool_options() {
    let world = World::new();
    let audit = world.outside("audit.jsonl");
    let server = Server::start(&world, &["--disable", "delete", "--audit", &audit]);
    server.create("dev", json!({}));
    let listed = server.ask("GET tools").ok();
    let names: Vec<_> =
        listed["tools"].as_array().unwrap().iter().map(|it| text(&it["name"])).collect();
    assert!(names.contains(&"execute_typescript") && !names.contains(&"delete"), "{names:?}");
    server.call("POST tools/write_file", json!({ "path": "a", "content": "text" })).ok();
    assert_eq!(
        server.call("POST tools/read_file", json!({ "path": "a" })).ok()["structured"]["content"],
        "text"
    );
    server.call("POST tools/delete", json!({ "path": "a" })).denied();
    server.ask("POST tools/read_file").error(400, "INVALID_ARGUMENT");
    assert_eq!(world.read(&audit).lines().count(), 4);
}

#[test]
fn mcp_needs_no_session_and_a_hang_up_cancels_its_call() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let mcp =
        |method, params| Answer::from(begin_mcp(&server, method, params)).ok()["result"].take();
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    assert_eq!(mcp("initialize", hello)["serverInfo"]["name"], "belljar");
    assert_eq!(mcp("tools/list", json!({}))["tools"][0]["name"], "execute_command");
    let call =
        |command: &str| json!({ "name": "execute_command", "arguments": { "command": command } });
    assert_eq!(mcp("tools/call", call("pwd"))["structuredContent"]["stdout"], "/workspace\n");

    let sleep = world.unique_sleep();
    let stream = begin_mcp(&server, "tools/call", call(&sleep));
    eventually("it runs", || !processes_with(&sleep).is_empty());
    drop(stream);
    eventually("it has ended", || processes_with(&sleep).is_empty());
}

#[test]
fn a_program_calls_the_sandboxs_tools() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let code =
        "const { stdout } = await external_execute_command({ command: 'pwd' }); return stdout";
    assert_eq!(server.call("POST code", json!({ "code": code })).ok()["result"], "/workspace\n");
    let endless = server.call("POST code", json!({ "code": "for (;;);", "timeout": "50ms" })).ok();
    assert_eq!(endless["error"]["name"], "TimeoutError");
    let offer = json!({ "tools": [{ "name": "a-b" }], "sandbox_tools": false });
    let declared = server.call("POST code/declarations", offer).ok();
    let declared = text(&declared["declarations"]);
    assert!(declared.contains("external_a_b") && !declared.contains("external_grep"), "{declared}");
}

#[test]
fn programs_call_back_to_the_client_on_one_socket() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let mut socket = server.socket("code");
    let tools = json!([{ "name": "get weather" }, { "name": "half", "input_schema": { "type": "number" } }]);
    let start =
        |code| json!({ "type": "start", "code": code, "tools": tools, "sandbox_tools": false });
    socket.say(start(
        "const calls = [external_get_weather('Oslo'), external_half(3), external_half('x')];
        const all = await Promise.allSettled(calls);
        console.log(typeof external_read_file);
        return all.map((it: any) => it.value ?? it.reason.message)",
    ));
    let [weather, half] = [(); 2].map(|()| socket.expect("call"));
    assert_eq!([&weather["tool"], &weather["arguments"]], ["get weather", "Oslo"]);
    socket.say(json!({ "type": "failure", "id": half["id"], "message": "it is odd" }));
    socket.say(json!({ "type": "result", "id": weather["id"], "value": [1, "°"] }));
    assert_eq!(socket.expect("log")["text"], "undefined");
    let result = socket.expect("ended")["result"].take();
    assert_eq!([&result[0], &result[1]], [&json!([1, "°"]), &json!("half: it is odd")]);
    assert!(text(&result[2]).contains("number"), "{result}");

    socket.say(start("console.log('asking'); return await external_half(8)"));
    socket.expect("log");
    assert_ne!(socket.expect("call")["id"], weather["id"]);
    socket.say(json!({ "type": "result", "id": weather["id"], "value": "from the last program" }));
    socket.say(json!({ "type": "cancel" }));
    let report = socket.expect("ended");
    assert_eq!([&report["error"]["name"], &report["logs"][0]], ["CancelledError", "asking"]);
}

#[test]
fn a_schema_that_refers_to_itself_does_not_bring_the_server_down() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let mut socket = server.socket("code");
    for schema in
        [json!({ "$ref": "#" }), json!({ "allOf": [{ "not": { "not": { "$ref": "#" } } }] })]
    {
        let tools = json!([{ "name": "a", "input_schema": schema, "output_schema": schema }]);
        server.call("POST code/declarations", json!({ "tools": tools })).ok();
        socket.say(json!({ "type": "start", "code": "return external_a(1)", "tools": tools }));
        let id = socket.expect("call")["id"].take();
        socket.say(json!({ "type": "result", "id": id, "value": 2 }));
        assert_eq!(socket.expect("ended")["result"], 2);
    }
}

#[test]
fn the_operators_mcp_servers_are_functions_of_programs() {
    let world = World::new();
    let other = json!({ "command": world.binary, "args": ["mcp", "--structured", "--provider", "files"], "cwd": world.workspace });
    world.write("note", "from the host");
    let file = world.outside("servers.json");
    world.write(&file, json!({ "mcpServers": { "host": other } }).to_string());
    let server = Server::start(&world, &["--servers", &file]);
    server.create("dev", json!({}));
    let code = "return (await external_host_read_file({ path: 'note' })).content";
    assert_eq!(server.call("POST code", json!({ "code": code })).ok()["result"], "from the host");
}
