//! `execute_typescript` and `search_tools`.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::servers::{configure, test_server};
use crate::support::{Background, World};

struct Client(Background);

impl Client {
    fn start(world: &World, options: &[&str]) -> Self {
        Self::plain(world, &[&["--timeout", "2m", "--server-timeout", "2m"], options].concat())
    }

    fn plain(world: &World, options: &[&str]) -> Self {
        let arguments = [&["mcp", "--structured"], options].concat();
        let mut client = Self(Background::start(world.command(&arguments).stdin(Stdio::piped())));
        let me = json!({ "name": "test", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me });
        client.ask("initialize", hello);
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.0.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        serde_json::from_str::<Value>(&self.0.line()).unwrap()["result"].take()
    }

    fn tools(&mut self) -> Vec<Value> {
        serde_json::from_value(self.ask("tools/list", json!({}))["tools"].take()).unwrap()
    }

    fn description(&mut self) -> Option<String> {
        let tool = self.tools().into_iter().find(|tool| tool["name"] == "execute_typescript")?;
        Some(tool["description"].as_str()?.to_owned())
    }

    fn execute(&mut self, code: &str) -> Value {
        self.execute_for(None, code)
    }

    fn execute_for(&mut self, timeout: Option<f64>, code: &str) -> Value {
        let arguments = json!({ "code": code, "timeout": timeout });
        self.ask("tools/call", json!({ "name": "execute_typescript", "arguments": arguments }))
    }

    fn search(&mut self, query: &str) -> Value {
        self.ask("tools/call", json!({ "name": "search_tools", "arguments": { "query": query } }))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // It ends its servers when its input ends, and could not if it were killed.
        drop(self.0.child.stdin.take());
        let _ = self.0.child.wait();
    }
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[test]
fn a_model_gets_the_logs_and_the_result_and_only_its_text_is_cut() {
    let world = World::new();
    let mut client = Client::start(&world, &[]);
    let result = client.execute("console.log('a'); return [1]");
    assert_eq!((text(&result), &result["isError"]), ("Logs:\na\n\nResult:\n[1]", &json!(false)));
    let result = client.execute("\nthrow new Error('b')");
    assert_eq!((text(&result), &result["isError"]), ("Error: b (line 2)", &json!(true)));

    world.write("large.txt", "123456789\n".repeat(20_000));
    let result = client.execute("return (await external_read_file({ path: 'large.txt' })).content");
    assert_eq!(result["structuredContent"]["result"].as_str().unwrap().len(), 200_000);
    assert!(text(&result).len() <= 16_000);
}

#[test]
fn a_program_is_held_to_the_servers_policy() {
    let world = World::new();
    let audit = world.outside("audit.jsonl");
    let options = ["--disable", "delete", "--approve", "mkdir", "--audit", &audit];
    let mut client = Client::start(&world, &options);
    let description = client.description().unwrap();
    assert!(description.contains("mkdir") && !description.contains("delete"), "{description}");
    assert!(description.contains("list_files: {entries:[{path,kind}],total"), "{description}");
    let source = "return [typeof external_delete, typeof external_execute_typescript,
        await external_mkdir({ path: 'made' }).catch((error) => error.code)]";
    assert_eq!(text(&client.execute(source)), r#"["undefined","undefined","PERMISSION_DENIED"]"#);
    assert!(!world.exists("made") && world.read(&audit).contains(r#""tool":"mkdir""#));
}

#[test]
fn without_processes_it_is_not_offered_and_a_call_says_why() {
    let world = World::new();
    let mut client = Client::start(&world, &["--provider", "files"]);
    assert_eq!(client.description(), None);
    assert!(text(&client.execute("return 1")).starts_with("FEATURE_NOT_SUPPORTED"));
}

#[test]
fn a_few_tools_of_other_servers_are_declared_in_full() {
    let world = World::new();
    let mut server = test_server(&world, json!({}));
    server["includeTools"] = json!(["add"]);
    configure(&world, json!({ "s": server }));
    let description = Client::start(&world, &["--servers", "servers.json"]).description().unwrap();
    assert!(
        description.contains("called add. */\ndeclare function external_s_add("),
        "{description}"
    );
}

#[test]
fn two_hundred_tools_are_named_and_can_be_searched() {
    let world = World::new();
    configure(&world, json!({ "s": test_server(&world, json!({ "MORE_TOOLS": 200 })) }));
    let mut client = Client::start(&world, &["--servers", "servers.json"]);
    assert!(client.tools().iter().all(|tool| !tool["name"].as_str().unwrap().starts_with("s_")));
    let description = client.description().unwrap();
    assert!(description.contains("external_s_report19 ") && !description.contains("declare"));
    assert!(description.len() <= 2048 && description.ends_with(" more"), "{description}");

    assert!(text(&client.search("Invoices")).contains("declare function external_s_report123("));
    let mut found = |query| client.search(query)["structuredContent"].take();
    let named = found("external_s_report1, s_token-length");
    assert_eq!(named["functions"], json!(["external_s_report1", "external_s_token_length"]));
    assert_eq!(found("report counts invoice")["functions"][0], "external_s_report123");
    assert!(found("report")["more"].as_u64() >= Some(190));
    assert_eq!(found("zebra")["functions"], json!([]));
    assert_eq!(text(&client.execute("return external_s_report123()")), "123");
}

#[test]
fn a_model_chooses_a_programs_time_within_what_the_server_has_set() {
    let world = World::new();
    let mut client = Client::plain(&world, &[]);
    let endless = "await external_execute_command({ command: 'sleep 100' })";
    let ended = client.execute_for(Some(0.2), endless);
    assert!(text(&ended).contains("past 200ms; give execute_typescript a longer"), "{ended}");
    assert_eq!(text(&client.execute_for(Some(3600.0), "return 1")), "1");

    let mut client = Client::start(&world, &[]);
    assert!(text(&client.execute_for(Some(3600.0), "return 1")).contains("2m at most"));
    assert_eq!(text(&client.execute_for(Some(100.0), "return 1")), "1");
}
