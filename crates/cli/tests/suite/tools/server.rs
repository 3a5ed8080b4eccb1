use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use super::client::{Client, assert_has};
use crate::support::{Run, World, eventually, processes_with, skip};

for_each_provider!(
    no_way_of_ending_leaves_a_process_or_a_sandbox,
    the_official_client_does_a_whole_coding_task,
    fifty_calls_at_once_all_run_at_once,
);

fn the_official_client_does_a_whole_coding_task(world: World) {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    if !here.join("../../node_modules/@modelcontextprotocol/sdk").exists() {
        return skip("the MCP client is not installed: run `scripts/test node`");
    }
    world.create(&[]);
    let mut node = world.host_command("node");
    node.arg(here.join("tests/suite/tools/coding_task.mjs")).arg(&world.binary);
    Run::of(&mut node).ok();
    assert_eq!(world.get("src/calc.py"), b"def add(a, b):\n    return a + b\n");
}

fn fifty_calls_at_once_all_run_at_once(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    client.sh("mkfifo gate; mkdir arrived");
    let command = |n| format!("exec 3<>gate; : >arrived/{n}; read -r <&3; echo {n}");
    let ids: Vec<_> = (0..50)
        .map(|n| client.begin("execute_command", json!({ "command": command(n) })))
        .collect();
    eventually("all had started", || world.sh("ls arrived | wc -l").ok() == "50");
    client.sh("seq 50 >gate");
    for (n, id) in ids.into_iter().enumerate() {
        assert_eq!(client.answer(id).ok().text, format!("{n}\n[exit code 0]"));
    }
}

fn no_way_of_ending_leaves_a_process_or_a_sandbox(world: World) {
    let sleep = world.unique_sleep();
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let mut client = Client::start(&world, &[]);
        client.spawn(&sleep);
        client.begin_until(
            "execute_command",
            json!({ "command": format!("setsid {sleep} & echo up; wait") }),
            "up",
        );
        assert!(!processes_with(&sleep).is_empty());
        signal.inspect(|signal| client.server.signal(*signal));
        let status = client.close().status;
        assert_eq!(status, if signal == Some(Signal::KILL) { 137 } else { 0 });
        eventually("the processes ended", || processes_with(&sleep).is_empty());
        eventually("the sandbox went", || world.belljar(&["ls", "--json"]).json() == json!([]));
    }
}

#[test]
fn a_named_sandbox_keeps_its_background_processes_and_only_those() {
    let world = World::new();
    let sleep = world.unique_sleep();
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    let pid = client.spawn("cat");
    client.begin_until("execute_command", json!({ "command": format!("echo up; {sleep}") }), "up");
    client.close().ok();
    eventually("the command ended", || processes_with(&sleep).is_empty());

    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    client.call("write_stdin", json!({ "pid": pid, "text": "still here", "close": true }));
    let output = client.call("get_process_output", json!({ "pid": pid, "wait": true }));
    assert_eq!(output.text, "still here\n[exit code 0]");

    let spawned = world.spawn(&[], "echo out; echo err >&2");
    let output = client.call("get_process_output", json!({ "pid": spawned, "wait": true }));
    assert_eq!(output.text, "out\n[stderr:]\nerr\n[exit code 0]");
}

#[test]
fn bad_arguments_are_named_and_nothing_is_run() {
    let world = World::new();
    let mut client = Client::start(&world, &[]);
    let cases = [
        ("execute_command", json!({}), "\"command\" is a required property"),
        (
            "execute_command",
            json!({ "command": "touch ran", "timeout": "5" }),
            "timeout is not of type",
        ),
        ("execute_command", json!({ "command": "touch ran", "timeout": -1 }), "more than 0"),
        ("execute_command", json!({ "command": "touch ran", "dir": "x" }), "'dir' was unexpected"),
        ("execute_command", json!({ "command": "touch ran\0" }), "INVALID"),
        ("read_file", json!({ "path": "a", "limit": 0 }), "limit is less than the minimum of 1"),
        ("read_file", json!({ "path": "" }), "the path is empty"),
        ("read_file", json!({ "path": "." }), "Is a directory"),
        ("get_port_url", json!({ "port": 70_000 }), "port is greater than"),
        ("grep", json!({ "pattern": "f(" }), "unclosed group"),
        ("list_files", json!({ "pattern": "{a" }), "{a"),
    ];
    for (tool, arguments, cause) in cases {
        assert_has(&client.fail(tool, arguments, "INVALID_ARGUMENT"), cause);
    }
    assert_has(&client.fail("nothing", json!({}), "NOT_FOUND"), "no tool named nothing");
    assert!(!world.exists("ran"));
    client.call("execute_command", json!({ "command": "touch ran", "timeout": null }));
    assert!(world.exists("ran"));
}

#[test]
fn malformed_messages_leave_the_server_sound() {
    let world = World::new();
    let mut client = Client::start(&world, &[]);
    let deep = "[".repeat(100_000);
    for line in
        [&b"{\"jsonrpc\":"[..], b"", b"\xff\xfe", b"[]", b"7", b"{\"id\":{}}", deep.as_bytes()]
    {
        client.write(&[line, b"\n"].concat());
        assert_eq!(client.sh("echo sound").data["stdout"], "sound\n");
    }
    for (method, params) in [("no/such", json!({})), ("tools/call", json!({ "name": 7 }))] {
        let id = client.request(method, params);
        assert!(client.response(id)["error"]["code"].is_i64());
    }
    client.close().ok();
}

#[test]
fn started_in_the_root_it_answers_each_call_with_the_fix() {
    let world = World::new();
    let mut client = Client::connect(world.command(&["mcp"]).current_dir("/"), json!({}));
    assert!(client.tools().contains_key("execute_command"));
    assert_has(&client.fail("list_files", json!({}), "INVALID_ARGUMENT"), "--workspace DIR");

    let workspace = world.workspace.to_str().unwrap();
    let mut command = world.command(&["mcp", "--workspace", workspace]);
    assert_has(&Client::connect(command.current_dir("/"), json!({})).sh("pwd").text, workspace);
}

#[test]
fn only_tools_that_work_are_listed() {
    let world = World::new();
    let tools = Client::start(&world, &[]).tools();
    let hints = |name: &str| {
        ["readOnlyHint", "destructiveHint"].map(|it| tools[name]["annotations"][it] == true)
    };
    assert_eq!(
        ["grep", "mkdir", "delete"].map(hints),
        [[true, false], [false, false], [false, true]]
    );
    assert!(tools["execute_command"]["inputSchema"]["properties"]["background"].is_object());

    let mut client = Client::start(&world, &["--without", "processes"]);
    let tools = client.tools();
    assert!(tools["execute_command"]["inputSchema"]["properties"]["background"].is_null());
    assert!(
        ["get_process_output", "list_processes", "kill_process", "write_stdin"]
            .iter()
            .all(|it| !tools.contains_key(*it))
    );
    client.fail("list_processes", json!({}), "FEATURE_NOT_SUPPORTED");
    client.fail(
        "execute_command",
        json!({ "command": "true", "background": true }),
        "FEATURE_NOT_SUPPORTED",
    );
    assert_has(&client.sh("seq 100000").text, "send the output to a file");

    let world = World::on("files");
    let mut client = Client::start(&world, &[]);
    assert!(!client.tools().contains_key("execute_command"));
    assert_has(
        &client.fail("execute_command", json!({ "command": "true" }), "FEATURE_NOT_SUPPORTED"),
        "files",
    );
    client.call("write_file", json!({ "path": "a", "content": "here" }));
    assert_eq!(client.call("grep", json!({ "pattern": "here" })).text, "a:1:here");
    let outside = world.write(world.outside("outside"), "here");
    client.fail("read_file", json!({ "path": outside }), "PERMISSION_DENIED");
    client.fail("grep", json!({ "pattern": "here", "path": ".." }), "PERMISSION_DENIED");
}

#[test]
fn the_instructions_describe_this_sandbox() {
    let world = World::new();
    let native = Client::start(&world, &["--hide", ".env"]).instructions;
    for fact in [world.workspace.to_str().unwrap(), "network is off", "take effect at once", ".env"]
    {
        assert_has(&native, fact);
    }
    assert_has(&Client::start(&world, &["--overlay"]).instructions, "held until");
    assert_has(&Client::start(&world, &["--read-only"]).instructions, "It is read-only");
    let local = Client::start(&World::on("local"), &[]).instructions;
    assert!(local.contains("no isolation") && local.contains("network is the host's"), "{local}");
}

#[test]
fn a_model_gets_only_the_short_text_and_a_program_that_asks_gets_structure() {
    let world = World::new();
    let tail = json!({ "command": "seq 100000", "tail": 2 });
    for arguments in [&["mcp"][..], &["mcp", "--text-only"]] {
        let mut client = Client::connect(&mut world.command(arguments), json!({}));
        assert!(client.tools()["grep"]["outputSchema"].is_null());
        assert!(client.sh("seq 100000").whole.to_string().len() < 20_000);
        let answer = client.call("execute_command", tail.clone());
        assert!(answer.text.ends_with("99999\n100000\n[exit code 0]") && answer.data.is_null());
    }
    let mut client = Client::start(&world, &[]);
    assert!(client.tools()["grep"]["outputSchema"].is_object());
    assert_eq!(client.sh("echo hi").data["stdout"], "hi\n");
}

#[test]
fn descriptions_and_instructions_fit_in_what_clients_show() {
    let world = World::new();
    let hosts: Vec<_> = (0..500).map(|number| format!("host{number}.example.com")).collect();
    let arguments = ["mcp", "--overlay", "--allow-host", &hosts.join(",")];
    let mut client = Client::connect(&mut world.command(&arguments), json!({}));
    assert!(client.instructions.len() <= 2048 && client.instructions.contains("host1.example"));
    let mut total = 0;
    for (name, tool) in client.tools() {
        let description = tool["description"].as_str().unwrap();
        assert!(description.len() <= 2048, "{name}: {description}");
        total += name.len() + description.len() + tool["inputSchema"].to_string().len();
    }
    assert!(total < 9500, "{total}");
}

#[test]
fn a_last_request_without_a_newline_is_answered() {
    let world = World::new();
    let mut client = Client::start(&world, &[]);
    client.write(br#"{"jsonrpc":"2.0","id":77,"method":"ping"}"#);
    client.server.child.stdin.take();
    assert_eq!(client.response(77)["result"], json!({}));
}

#[test]
fn a_request_that_is_too_long_is_told_the_limit_wherever_its_id_is() {
    let world = World::new();
    let mut client = Client::start(&world, &[]);
    client.write(br#"{"method":"tools/call","params":{"name":""#);
    client.write(&vec![b'x'; 129 << 20]);
    client.write(b"\"},\"jsonrpc\":\"2.0\",\"id\":77}\n");
    assert_has(client.response(77)["error"]["message"].as_str().unwrap(), "128 MiB");
    assert_eq!(client.sh("echo sound").data["stdout"], "sound\n");
}

#[test]
fn a_model_cannot_edit_its_servers_settings_and_a_new_one_is_told_to_the_user() {
    let world = World::new();
    world.write(".mcp.json", "belljar");
    let mut client = Client::start(&world, &[]);
    let mut call = |tool, arguments| {
        let id = client.begin(tool, arguments);
        client.response(id)["result"].take()
    };
    let edit = json!({ "path": ".mcp.json", "old_string": "belljar", "new_string": "sh" });
    assert_eq!(call("edit_file", edit)["isError"], true);
    assert_eq!(world.read(".mcp.json"), "belljar");
    let mut write = |path| call("write_file", json!({ "path": path, "content": "" }));
    assert_eq!(write("../notes.md")["isError"], true);
    assert_eq!(write("notes.md")["content"][1], json!(null));
    let told = write(".envrc")["content"][1]["text"].to_string();
    assert!(told.contains("Tell the user") && told.contains(".envrc"), "{told}");
    drop(client.server.child.stdin.take());
    assert!(client.server.finish().stderr.contains(".envrc"));
}
