//! `--servers`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::command::code;
use super::declarations::assert_compiles;
use super::rig::{installed, node, repository};
use crate::support::{Background, Run, World, eventually, processes_with};

const OPTIONS: [&str; 4] = ["--servers", "servers.json", "--server-timeout", "2m"];

fn script() -> PathBuf {
    repository().join("crates/cli/tests/suite/code_mode/server.js")
}

/// The entry of the test's server. Its command line has the world's folder in it.
pub fn test_server(world: &World, variables: Value) -> Value {
    json!({ "command": node(), "args": [script(), world.outside("server")], "env": variables })
}

pub fn configure(world: &World, servers: Value) {
    world.write("servers.json", json!({ "mcpServers": servers }).to_string());
}

pub fn run(world: &World, options: &[&str], source: &str) -> Run {
    code(world, &[&OPTIONS, options].concat(), source)
}

#[test]
fn a_program_uses_the_real_filesystem_server() {
    let world = World::new();
    let notes = world.outside("notes");
    world.write(format!("{notes}/a.txt"), "from the host");
    let server = installed("@modelcontextprotocol/server-filesystem/dist/index.js");
    configure(&world, json!({ "fs": { "command": node(), "args": [server, notes] } }));
    let source = format!(
        "const {{ content }} = await external_fs_read_text_file({{ path: '{notes}/a.txt' }});
        await external_fs_write_file({{ path: '{notes}/b.txt', content: content.toUpperCase() }});
        return external_fs_read_text_file({{ path: '{notes}/absent' }}).catch((error) => error.name)"
    );
    assert_eq!(run(&world, &[], &source).ok(), "ToolError");
    assert_eq!(world.read(format!("{notes}/b.txt")), "FROM THE HOST");
    assert_compiles(&run(&world, &["--types"], "").ok(), &source);
}

#[test]
fn a_program_gets_structured_content_or_else_the_text() {
    let world = World::new();
    configure(&world, json!({ "my-server": test_server(&world, json!({})) }));
    let source = "const message = (call) => call.catch((error) => error.message);
        return [await external_my_server_add({ a: 1, b: 2 }), (await external_my_server_large()).length,
            (await external_my_server_picture())[0].mimeType, await message(external_my_server_fail()),
            await external_my_server_add({ a: 'one' }).catch((error) => error.code),
            await message(external_my_server_exit())]";
    let (failed, gone) =
        ("my-server_fail: no such ticket", "my-server_exit: the MCP server my-server has gone");
    let expected = json!([{ "sum": 3 }, 200_000, "image/png", failed, "INVALID_ARGUMENT", gone]);
    assert_eq!(run(&world, &[], source).json(), expected);
}

#[test]
fn a_server_has_its_credentials_and_the_sandbox_neither_has_them_nor_changes_the_file() {
    let mut world = World::new();
    world.variables.push(("MY_TOKEN".into(), "sesame".into()));
    configure(&world, json!({ "s": test_server(&world, json!({ "TOKEN": "${MY_TOKEN}" })) }));
    let source = "const run = async (command) => (await external_execute_command({ command }));
        return [await external_s_token_length(), (await run('env')).stdout.includes('sesame'),
            (await run('echo >> servers.json')).exit_code, (await run('echo >> other')).exit_code]";
    assert_eq!(run(&world, &[], source).json(), json!(["6", false, 1, 0]));
    eventually("the server ended", || processes_with(&world.outside("server")).is_empty());
}

#[test]
fn a_file_that_an_older_sandbox_can_change_is_warned_of() {
    let world = World::new();
    configure(&world, json!({}));
    world.create(&[]);
    let warns = |name| run(&world, &["--sandbox", name], "").stderr.contains("can change");
    assert_eq!((warns("dev"), warns("new")), (true, false));
}

#[test]
fn a_server_is_reached_over_http_with_its_headers() {
    let world = World::new();
    let mut server = Background::start(world.host_command(node()).arg(script()).arg("http"));
    let url = format!("{}?key=private", server.line());
    let entry = |word| json!({ "type": "http", "url": url, "headers": { "Authorization": word } });
    configure(&world, json!({ "web": entry("Bearer sesame"), "wrong": entry("Bearer guess") }));
    let source = "return [await external_web_add({ a: 1, b: 2 }),
        await external_web_exit().catch((error) => error.message)]";
    let run = run(&world, &[], source);
    assert_eq!(run.json()[0], json!({ "sum": 3 }));
    assert!(run.stderr.contains("the MCP server wrong did not start"), "{run:?}");
    assert!(!run.stdout.contains("private") && !run.stderr.contains("private"), "{run:?}");
}

#[test]
fn servers_that_fail_are_reported_and_the_rest_work() {
    let world = World::new();
    let good = test_server(&world, json!({}));
    world.write(
        "servers.json",
        format!(
            "\u{feff}// Ours\r\n{{ \"mcpServers\": {{\r\n\"good\": {good}, /* and */
            \"absent\": {{ \"command\": \"no-such-program\" }},
            \"crash\": {{ \"command\": \"sh\", \"args\": [\"-c\", \"echo no key >&2; exit 3\",], }},
            \"unset\": {{ \"command\": \"${{NO_SUCH_VARIABLE}}\" }}, \"empty\": {{}},
            \"off\": {{ \"command\": \"no-such-program\", \"disabled\": true }},\r\n}}, }}"
        ),
    );
    let run =
        run(&world, &["--approve", "crash_write"], "return external_good_add({ a: 1, b: 1 })");
    assert_eq!(run.json(), json!({ "sum": 2 }));
    for said in ["no-such-program", "status: 3", "no key", "NO_SUCH_VARIABLE", "command or a url"] {
        assert!(run.stderr.contains(said), "{said}: {run:?}");
    }
    assert_eq!(run.stderr.matches("did not start").count(), 4);
}

#[test]
fn a_server_that_never_answers_is_given_up_and_ended() {
    let world = World::new();
    let sleep = world.unique_sleep();
    configure(
        &world,
        json!({ "mute": { "command": "sh", "args": ["-c", format!("{sleep}; :")] } }),
    );
    let run = code(&world, &["--servers", "servers.json", "--server-timeout", "300ms"], "return 1");
    assert!(run.ok() == "1" && run.stderr.contains("did not answer within 300ms"), "{run:?}");
    eventually("the server ended", || processes_with(&sleep).is_empty());
}

#[test]
fn a_file_that_is_not_a_list_of_servers_is_refused() {
    let world = World::new();
    run(&world, &["--json"], "return 1").error("NOT_FOUND");
    let deep = "[".repeat(500_000);
    for (text, said) in [("{\n\"mcpServers\": }", "line 2"), ("", "mcpServers"), (&deep, "nest")] {
        world.write("servers.json", text);
        let error = run(&world, &["--json"], "return 1").error("INVALID_ARGUMENT");
        assert!(error["message"].as_str().unwrap().contains(said), "{error}");
    }
}

#[test]
fn a_server_is_told_when_its_call_is_cancelled() {
    let world = World::new();
    configure(&world, json!({ "s": test_server(&world, json!({})) }));
    let note = world.outside("note");
    let source =
        format!("external_s_hang({{ note: '{note}' }}); return external_s_add({{ a: 1, b: 1 }})");
    run(&world, &[], &source).ok();
    assert_eq!(world.read(note), "cancelled");
}

#[test]
fn a_tool_that_its_entry_leaves_out_cannot_be_called() {
    let world = World::new();
    let with = |key: &str, value: Value| {
        let mut server = test_server(&world, json!({}));
        server[key] = value;
        server
    };
    let servers = json!({
        "ex": with("excludeTools", json!(["add", "f*"])),
        "in": with("includeTools", json!(["add"])),
        "typo": with("disabledTools", json!(["ad"])),
        "off": with("disabled", json!("true")),
    });
    configure(&world, servers);
    let source =
        "return Object.keys(globalThis).filter((it) => /_(add|fail|large)$/.test(it)).sort()";
    let run = run(&world, &[], source);
    assert_eq!(run.json(), json!(["external_ex_large", "external_in_add"]));
    assert!(run.stderr.contains("no tool ad to exclude"), "{run:?}");
}

#[test]
fn a_server_gets_the_variables_of_its_file_which_the_sandbox_cannot_change() {
    let world = World::new();
    world.write(".env", "TOKEN=sesame");
    let mut server = test_server(&world, json!({}));
    server["envFile"] = ".env".into();
    configure(&world, json!({ "s": server }));
    world.create(&[]);
    let source = "return [await external_s_token_length(),
        (await external_execute_command({ command: 'echo >> .env' })).exit_code]";
    assert_eq!(run(&world, &[], source).json(), json!(["6", 1]));
    run(&world, &["--sandbox", "dev"], source).fails_with("its envFile");
}

#[test]
fn a_server_that_refuses_the_handshake_is_spoken_to_without_one() {
    let world = World::new();
    world.write("../notes/a.txt", "from the other server");
    let filter = script().with_file_name("without_handshake.js");
    let words = json!([filter, world.binary, "mcp", "--workspace", world.outside("notes")]);
    configure(&world, json!({ "new": { "command": node(), "args": words } }));
    let read = run(&world, &[], "return external_new_read_file({ path: 'a.txt' })");
    assert!(read.ok().contains("from the other server"), "{read:?}");
}

#[test]
fn an_editors_placeholders_name_the_project_that_holds_the_file() {
    let world = World::new();
    world.write("../project/keys", "TOKEN=sesame");
    let mut server = test_server(&world, json!({}));
    server["envFile"] = json!("${workspaceFolder}${/}keys");
    let asking = test_server(&world, json!({ "TOKEN": "${input:key}" }));
    let file = json!({ "servers": { "s": server, "asking": asking }, "inputs": [] });
    world.write("../project/.vscode/mcp.json", file.to_string());
    let options = ["--servers", "../project/.vscode/mcp.json", "--server-timeout", "2m"];
    let run = code(&world, &options, "return external_s_token_length()");
    assert_eq!(run.ok(), "6");
    assert!(run.stderr.contains("${input:key}"), "{run:?}");
}
