//! What E2B's SDKs never send. `scripts/test e2b` runs the SDKs themselves.

use std::io::Write;

use belljar::units::Time;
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

#[test]
fn its_own_timeout_decides_when_it_sleeps_and_goes_and_its_state_is_the_true_one() {
    let world = World::new();
    let policy = "highest.delete-after = '100d'\n\
                  [defaults]\nidle-timeout = '1h'\nidle-by-requests = true\ndelete-after = '1s'";
    let server = Server::with_policy(&world, policy);
    let made = Made::on(&server);
    let own = format!("/v1/sandboxes/{}", made.id());
    let described = || server.ask(&format!("GET /sandboxes/{}", made.id())).ok();
    assert_eq!(described()["state"], "running");

    let stopped = server.ask(&format!("POST {own}/stop")).ok();
    let [from, to] = ["last_used_at_ms", "deletes_at_ms"].map(|it| stopped[it].as_u64().unwrap());
    assert_eq!(to - from, 100 * 24 * 3_600_000);
    let idle: Time = text(&stopped["options"]["idle_timeout"]).parse().unwrap();
    assert!(idle.0.as_secs() > 365 * 24 * 3600 && stopped["options"]["idle_by_requests"] == false);
    assert!(described()["state"] == "paused" && described()["expiresAt"].is_string());
    assert_eq!(server.ask("GET /v2/sandboxes?state=running").ok(), json!([]));
}

#[test]
fn a_move_between_mounts_takes_everything_along_or_changes_nothing() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let made = Made::on(&server);
    let sh = |script: &str| {
        let route = format!("POST /v1/sandboxes/{}/exec", made.id());
        server.call(&route, json!({ "command": script })).ok()["stdout"].take()
    };
    let rename = |from, to| {
        let body = json!({ "source": from, "destination": to }).to_string();
        made.send("POST /filesystem.Filesystem/Move", JSON, body.as_bytes())
    };
    sh("mkdir -p top/shut stuck full /tmp/to/full/other; mkfifo top/shut/pipe; ln -s absent link
        touch stuck/file full/file; chmod 555 top/shut stuck");
    rename("top", "/tmp/to/top").ok();
    rename("link", "/tmp/to/link").ok();
    refused(rename("full", "/tmp/to/full"), 409, "not empty");
    refused(rename("stuck/file", "/tmp/to/file"), 403, "Permission denied");
    assert_eq!(
        sh("echo $(find ./* /tmp/to/* -printf '%p:%y\\n' | LC_ALL=C sort)"),
        "./full/file:f ./full:d ./stuck/file:f ./stuck:d /tmp/to/full/other:d /tmp/to/full:d \
         /tmp/to/link:l /tmp/to/top/shut/pipe:p /tmp/to/top/shut:d /tmp/to/top:d\n"
    );
}
