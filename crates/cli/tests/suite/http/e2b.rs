//! What E2B's SDKs never send. `scripts/test e2b` runs the SDKs themselves.

use std::io::Write;

use serde_json::{Value, json};

use super::client::{Answer, Server, text};
use crate::support::World;

const JSON: &str = "application/json";
const STREAM: &str = "application/connect+json";

struct Made<'a>(&'a Server, Value);

impl<'a> Made<'a> {
    fn on(server: &'a Server) -> Self {
        Self(server, server.call("POST /v2/sandboxes", json!({ "templateID": "base" })).ok())
    }

    fn id(&self) -> &str {
        text(&self.1["sandboxID"])
    }

    fn send(&self, route: &str, kind: &str, body: &[u8]) -> Answer {
        let (address, id, token) = (&self.0.address, self.id(), text(&self.1["envdAccessToken"]));
        let lines = format!(
            "Host: {address}\r\nE2b-Sandbox-Id: {id}\r\nX-Access-Token: {token}\r\n\
             Content-Type: {kind}\r\nContent-Length: {}\r\nKeepalive-Ping-Interval: 1\r\n",
            body.len()
        );
        let mut stream = self.0.begin_with_only(route, &lines);
        stream.write_all(body).unwrap();
        stream.into()
    }

    fn stream(&self, method: &str, body: &[u8]) -> String {
        let answer = self.send(&format!("POST /process.Process/{method}"), STREAM, body);
        String::from_utf8_lossy(&answer.bytes()).into_owned()
    }
}

fn envelope(flags: u8, message: Value) -> Vec<u8> {
    let text = message.to_string();
    [&[flags][..], &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()
}

#[track_caller]
fn refused(answer: Answer, status: u16, cause: &str) {
    let (found, body) = (answer.status, answer.text());
    let message = serde_json::from_str::<Value>(&body).unwrap()["message"].take();
    assert!(found == status && text(&message).contains(cause), "{found}: {body}");
}

#[test]
fn a_wrong_request_is_told_its_fault_and_changes_nothing() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let create = |body| server.call("POST /v2/sandboxes", body);
    refused(create(json!({})), 400, "templateID");
    refused(create(json!({ "templateID": "base", "timeout": -1 })), 400, "timeout");
    refused(create(json!({ "templateID": "base", "envVars": { "PATH": null } })), 400, "envVars");
    let long = json!({ "templateID": "base", "metadata": { "a": "b".repeat(70_000) } });
    refused(create(long), 413, "metadata");
    refused(server.ask("GET /v2/sandboxes?startedAfter=today"), 400, "startedAfter");
    refused(server.ask("GET /volumes"), 422, "does not support");
    assert_eq!(server.ask("GET /v1/sandboxes").ok(), json!([]));

    let made = Made::on(&server);
    let start = json!({ "process": { "cmd": "touch", "args": ["made"] } });
    let whole = envelope(0, start.clone());
    for (body, cause) in [
        (&whole[..0], "no message"),
        (&whole[..whole.len() - 1], "cut short"),
        (&envelope(1, start)[..], "compressed"),
        (&[0, 255, 255, 255, 255][..], "larger than 16M"),
        (&envelope(0, json!({ "process": { "cmd": 1 } }))[..], "process.cmd"),
    ] {
        let answer = made.stream("Start", body);
        assert!(answer.starts_with('\x02') && answer.contains(cause), "{answer}");
    }
    let [read, unread] = [JSON, "application/proto"]
        .map(|kind| made.send("POST /process.Process/List", kind, b"{}"));
    assert!(unread.head.contains("connection: close") && !read.head.contains("connection: close"));
    refused(unread, 422, "JSON");
    let form = |body: &[u8]| made.send("POST /files", "multipart/form-data; boundary=x", body);
    let part =
        "--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"made\"\r\n\r\nhalf";
    refused(form(part.as_bytes()), 400, "incomplete");
    refused(form(&vec![b'-'; 2 << 20]), 400, "too long");
    refused(made.send("GET /files?path=made", JSON, b""), 404, "/home/user/made");
    form(format!("{part}\r\n--x--\r\n").as_bytes()).ok();
    assert_eq!(made.send("GET /files?path=made", JSON, b"").text(), "half");
}

#[test]
fn a_quiet_stream_is_kept_alive_and_its_process_is_found_by_its_tag() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let made = Made::on(&server);
    let start = json!({ "process": { "cmd": "sleep", "args": ["1000"] }, "tag": "mine" });
    let mut events = made.send("POST /process.Process/Start", STREAM, &envelope(0, start));
    let mut next = || serde_json::from_slice::<Value>(&events.chunk().unwrap()[5..]).unwrap();
    assert!(next()["event"]["start"]["pid"].is_u64());
    assert_eq!(next(), json!({ "event": { "keepalive": {} } }));
    let signal = json!({ "process": { "tag": "mine" }, "signal": "SIGNAL_SIGTERM" }).to_string();
    made.send("POST /process.Process/SendSignal", JSON, signal.as_bytes()).ok();
    let end = std::iter::repeat_with(next).find_map(|it| it["event"].get("end").cloned()).unwrap();
    assert_eq!(end["status"], "signal: SIGTERM");
}

#[test]
fn a_sandbox_of_e2bs_is_one_of_belljars_but_not_the_reverse() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let made = Made::on(&server);
    let (id, health) = (made.id(), || made.send("GET /health", JSON, b"").status);
    refused(server.ask("DELETE /sandboxes/dev"), 404, "not found");
    assert_eq!(server.ask("GET /v2/sandboxes").ok().as_array().unwrap().len(), 1);
    let own = format!("/v1/sandboxes/{id}");
    server.ask(&format!("POST {own}/stop")).ok();
    assert_eq!(health(), 204);
    assert_eq!(server.ask(&format!("GET {own}")).ok()["state"], "running");
    // Its tokens do not pass to another that takes its name.
    server.ask(&format!("DELETE {own}")).ok();
    server.create(id, json!({}));
    assert_eq!(health(), 502);
}
