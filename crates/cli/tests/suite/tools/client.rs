//! A client that writes the protocol's lines itself, so that it can also write wrong ones.

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Background, Run, World};

pub struct Client {
    pub server: Background,
    pub instructions: String,
    last_id: u64,
    early: HashMap<u64, Value>,
}

/// A tool's result.
#[derive(Debug)]
pub struct Answer {
    pub text: String,
    pub data: Value,
    pub whole: Value,
}

impl Client {
    pub fn start(world: &World, options: &[&str]) -> Self {
        let arguments = [&["mcp", "--structured", "--provider", world.provider], options].concat();
        Self::connect(&mut world.command(&arguments), json!({}))
    }

    pub fn connect(command: &mut Command, capabilities: Value) -> Self {
        let server = Background::start(command.stdin(Stdio::piped()));
        let mut client =
            Self { server, instructions: String::new(), last_id: 0, early: HashMap::new() };
        let about = json!({ "name": "test", "version": "1" });
        let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": about });
        let id = client.request("initialize", greeting);
        client.instructions =
            client.response(id)["result"]["instructions"].as_str().unwrap().to_owned();
        client.send(json!({ "method": "notifications/initialized" }));
        client
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.server.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(format!("{message}\n").as_bytes());
    }

    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    pub fn next(&mut self) -> Value {
        serde_json::from_str(&self.server.line()).unwrap()
    }

    pub fn response(&mut self, id: u64) -> Value {
        while !self.early.contains_key(&id) {
            let message = self.next();
            if let (Some(id), None) = (message["id"].as_u64(), message.get("method")) {
                self.early.insert(id, message);
            }
        }
        self.early.remove(&id).unwrap()
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// Begins a call, and returns once its progress has shown `text`.
    pub fn begin_until(&mut self, tool: &str, arguments: Value, text: &str) -> u64 {
        let call =
            json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": "t" } });
        let (id, mut heard) = (self.request("tools/call", call), String::new());
        while !heard.contains(text) {
            let message = self.next();
            assert_eq!(message["method"], "notifications/progress", "{message}");
            heard.push_str(message["params"]["message"].as_str().unwrap_or_default());
        }
        id
    }

    pub fn cancel(&mut self, id: u64) {
        self.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }

    #[track_caller]
    pub fn answer(&mut self, id: u64) -> Answer {
        let whole = self.response(id)["result"].take();
        let text = whole["content"][0]["text"].as_str().unwrap().to_owned();
        assert!(text.chars().count() <= 16_000 && !text.contains('\x1b'), "{text:?}");
        Answer { text, data: whole["structuredContent"].clone(), whole }
    }

    /// A call that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        let id = self.begin(tool, arguments);
        self.answer(id).ok()
    }

    /// The text of a call that must fail with this code.
    #[track_caller]
    pub fn fail(&mut self, tool: &str, arguments: Value, code: &str) -> String {
        let id = self.begin(tool, arguments);
        self.answer(id).error(code)
    }

    #[track_caller]
    pub fn sh(&mut self, command: &str) -> Answer {
        self.call("execute_command", json!({ "command": command }))
    }

    #[track_caller]
    pub fn spawn(&mut self, command: &str) -> Value {
        self.call("execute_command", json!({ "command": command, "background": true })).data["pid"]
            .take()
    }

    pub fn tools(&mut self) -> HashMap<String, Value> {
        let id = self.request("tools/list", json!({}));
        let tools: Vec<Value> =
            serde_json::from_value(self.response(id)["result"]["tools"].take()).unwrap();
        tools.into_iter().map(|tool| (tool["name"].as_str().unwrap().to_owned(), tool)).collect()
    }

    pub fn close(mut self) -> Run {
        self.server.child.stdin.take();
        self.server.finish()
    }
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.whole["isError"], false, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn error(self, code: &str) -> String {
        assert!(self.whole["isError"] == true && self.text.starts_with(code), "{}", self.text);
        assert_eq!(self.whole["_meta"]["belljar/error"]["code"], code);
        self.text
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

/// The number that follows the last `label`.
#[track_caller]
pub fn number_after(text: &str, label: &str) -> u64 {
    let rest = text.rsplit_once(label).unwrap_or_else(|| panic!("no {label:?} in {text:?}")).1;
    rest.split(|it: char| !it.is_ascii_digit()).next().unwrap().parse().unwrap()
}
