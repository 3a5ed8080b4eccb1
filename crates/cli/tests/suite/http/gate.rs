//! Tokens, `Host`, `Origin`, the socket and the caps.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::{Answer, DEV, Server, TOKEN, text};
use crate::support::{World, eventually, processes_with};

fn mode(path: impl AsRef<std::path::Path>) -> u32 {
    path.as_ref().metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn every_route_refuses_a_missing_or_wrong_token() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let document = server.ask("GET /openapi.json").ok();
    let mut routes = vec!["GET /no/such/route".to_owned()];
    for (path, methods) in document["paths"].as_object().unwrap() {
        let fill = |part| if str::starts_with(part, '{') { "dev" } else { part };
        let path = path.split('/').map(fill).collect::<Vec<_>>().join("/");
        let methods = methods.as_object().unwrap().keys();
        routes.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    assert!(routes.len() > 60 && routes.contains(&format!("DELETE {DEV}")), "{routes:?}");
    let wrong =
        ["Bearer", "Bearer wrong", TOKEN, &format!("Basic {TOKEN}"), &format!("Bearer {TOKEN}x")];
    let wrong = wrong.map(|value| format!("Authorization: {value}\r\n"));
    for route in &routes {
        for header in wrong.iter().map(String::as_str).chain([""]) {
            let answer = Answer::from(
                server.begin_with_only(route, &format!("Host: localhost\r\n{header}")),
            );
            assert!(answer.head.contains("www-authenticate: bearer"), "{route} {header}");
            answer.error(401, "PERMISSION_DENIED");
        }
    }
    assert_eq!(server.sh("echo untouched"), "untouched");
}

#[test]
fn an_answer_that_leaves_a_body_unread_says_that_the_connection_closes() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let closes = |answer: Answer| answer.head.contains("connection: close");
    assert!(closes(server.send("PUT /v1/sandboxes/absent/files?path=a", b"text")));
    assert!(!closes(server.send(&format!("PUT {DEV}/files?path=a"), b"text")));
    assert!(!closes(server.ask("GET /v1/sandboxes/absent")));
}

#[test]
fn without_a_variable_the_token_is_made_once_and_kept_private() {
    let world = World::new();
    let tokens = [(); 2].map(|()| {
        let mut process = world.background(&["serve", "--listen", "127.0.0.1:0", "--json"]);
        let ready: Value = serde_json::from_str(&process.line()).unwrap();
        let file = text(&ready["token_file"]);
        assert_eq!(mode(file), 0o600);
        let curl =
            |header| world.host(&format!("curl -fsS {header} {}/healthz", text(&ready["url"])));
        curl(String::new()).fails_with("401");
        curl(format!("-H \"Authorization: Bearer $(cat {file})\"")).ok();
        world.read(file)
    });
    assert!(tokens[0] == tokens[1] && tokens[0].len() > 40);
    world.host("chmod 644 $BELLJAR_HOME/token").ok();
    world.belljar(&["serve", "--listen", "127.0.0.1:0"]).fails_with("other users have access");
}

#[test]
fn another_sites_host_or_origin_is_refused_even_with_the_token() {
    let world = World::new();
    let server = Server::with_policy(&world, "server-names = ['jar.test']");
    let status = |lines: &str| {
        let lines = format!("{lines}Authorization: Bearer {TOKEN}\r\n");
        Answer::from(server.begin_with_only("GET /healthz", &lines)).status
    };
    for host in ["localhost:1", "127.0.0.1", "[::1]:80", "JAR.test:443"] {
        assert_eq!(status(&format!("Host: {host}\r\n")), 200, "{host}");
    }
    for host in
        ["other.test", "localhost.other.test", "127.0.0.1.other.test", "jar.test.other.test", ""]
    {
        assert_eq!(status(&format!("Host: {host}\r\n")), 403, "{host}");
    }
    assert_eq!(status(""), 403);
    let from = |origin| status(&format!("Host: localhost:1\r\nOrigin: {origin}\r\n"));
    assert_eq!(["http://localhost:1", "https://jar.test"].map(from), [200; 2]);
    assert_eq!(["http://localhost:2", "http://other.test", "null"].map(from), [403; 3]);
}

#[test]
fn a_socket_is_private_and_needs_a_token_only_if_one_is_set() {
    let mut world = World::new();
    let path = world.outside("api.sock");
    let serve = ["serve", "--socket", &path];
    let curl = format!("curl -fsS --unix-socket {path} http://any.test/healthz");
    let mut first = world.background(&serve);
    assert_eq!((first.line(), mode(&path)), (path.clone(), 0o600));
    world.host(&curl).ok();
    world.belljar(&serve).fails_with("is in use");
    first.signal(Signal::KILL);
    first.finish();

    world.variables.push(("BELLJAR_TOKEN".into(), TOKEN.into()));
    let mut second = world.background(&serve);
    second.line();
    world.host(&curl).fails_with("401");
    world.host(&format!("{curl} -H 'Authorization: Bearer {TOKEN}'")).ok();
    second.signal(Signal::TERM);
    second.finish().ok();
    assert!(!world.exists(&path));

    world.write(&path, "precious");
    world.belljar(&serve).fails_with("is not a socket");
    assert_eq!(world.read(&path), "precious");
}

#[test]
fn a_bad_request_is_told_what_is_wrong_in_json() {
    let world = World::new();
    let server = Server::with_dev(&world);
    for (route, body, cause) in [
        ("POST exec", "{", "not JSON"),
        ("POST exec", "[\"true\"]", "not a JSON object"),
        ("POST exec", "", "command"),
        ("POST exec", r#"{"command":5}"#, "command: expected shell text"),
        ("POST exec", r#"{"command":"true","encoding":"hex"}"#, "`base64`"),
        ("POST exec", r#"{"command":"true","timout":1}"#, "timout"),
        ("POST exec", r#"{"command":"true","open_files":"many"}"#, "open_files"),
        ("POST exec", r#"{"command":"true","timeout":"soon"}"#, "expected a time"),
        ("POST /v1/sandboxes", r#"{"options":{"memroy":1}}"#, "memroy"),
        ("POST /v1/sandboxes", r#"{"options":{"sealed":["/"]}}"#, "sealed"),
        ("POST /v1/sandboxes", r#"{"options":{"config":"/a"}}"#, "config"),
        ("GET files?path=a&offset=x", "", "offset"),
        ("GET /v1/sandboxes/..%2Fdev", "", "cannot be"),
        ("GET exec", "", "WebSocket"),
    ] {
        let message = server.send(route, body.as_bytes()).error(400, "INVALID_ARGUMENT");
        assert!(message.contains(cause), "{route} {body}: {message}");
    }
    let long = json!({ "options": { "hide": vec!["a"; 1001] } });
    server.call("POST /v1/sandboxes", long).error(413, "LIMIT_EXCEEDED");
    server.ask("POST mcp").error(406, "INVALID_ARGUMENT");
    server.ask("GET /v2").error(404, "NOT_FOUND");
    server.ask("DELETE exec").error(405, "INVALID_ARGUMENT");
    server.send("POST exec", "\u{feff}{\"command\":\r\n\"true\"}\r\n".as_bytes()).ok();
}

#[test]
fn a_body_past_its_cap_is_refused_and_changes_nothing() {
    let world = World::new();
    let server = Server::with_policy(&world, "[caps]\njson-body = '1K'\nupload = '2K'");
    server.create("dev", json!({}));
    // Before any of it is sent.
    let announced = Answer::from(server.begin("POST exec", "Content-Length: 1025\r\n"));
    assert!(announced.error(413, "LIMIT_EXCEEDED").contains("1K"));
    server.call("POST exec", json!({ "command": "true", "output_limit": "2K" })).denied();

    // Also to a client that reads nothing until it has sent it all.
    server.send("PUT files?path=a", &vec![0; 16 << 20]).error(413, "LIMIT_EXCEEDED");
    server.send("PUT files?path=a", &[b'a'; 2048]).ok();
    let mut stream = server.begin("PUT files?path=a", "Transfer-Encoding: chunked\r\n");
    stream.write_all(format!("801\r\n{}\r\n0\r\n\r\n", "b".repeat(2049)).as_bytes()).unwrap();
    Answer::from(stream).error(413, "LIMIT_EXCEEDED");
    assert_eq!(server.ask("GET files?path=a").bytes(), [b'a'; 2048]);
}

#[test]
fn clients_at_once_cannot_pass_the_cap_on_sandboxes() {
    let world = World::new();
    let server = Server::with_policy(&world, "[caps]\nsandboxes = 2");
    let mut statuses = std::thread::scope(|scope| {
        let create = || server.ask("POST /v1/sandboxes").status;
        [(); 5].map(|()| scope.spawn(create)).map(|client| client.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [201, 201, 429, 429, 429]);
    server.ask(&format!("PUT {DEV}")).error(429, "LIMIT_EXCEEDED");
    let first = format!("/v1/sandboxes/{}", text(&server.ask("GET /v1/sandboxes").ok()[0]["name"]));
    server.ask(&format!("PUT {first}")).ok();
    server.ask(&format!("DELETE {first}")).ok();
    server.ask(&format!("PUT {DEV}")).ok();
}

#[test]
fn a_connection_past_the_cap_is_told_so_until_one_closes() {
    let world = World::new();
    world.create(&["--no-workspace"]);
    let server = Server::with_policy(&world, "[caps]\nconnections = 2");
    let held = [server.socket("exec"), server.socket("code")];
    server.ask("GET /healthz").error(429, "LIMIT_EXCEEDED");
    drop(held);
    eventually("a place is free", || server.ask("GET /healthz").status == 200);
}

#[test]
fn a_client_that_stalls_is_cut_off_and_a_quiet_command_is_not() {
    let world = World::new();
    let server = Server::with_policy(&world, "[caps]\nclient-timeout = '1s'");
    server.create("dev", json!({}));
    let mut headless = server.connect();
    headless.write_all(b"GET /healthz HTTP/1.1\r\nHost:").unwrap();
    let mut bodiless = server.begin("PUT files?path=half", "Content-Length: 10\r\n");
    bodiless.write_all(b"half").unwrap();
    let flood = format!("yes {}", world.unique_sleep());
    let mut deaf = server.call("POST exec/stream", json!({ "command": flood }));
    deaf.line();

    assert_eq!(server.sh("sleep 1.5; echo patient"), "patient");
    headless.read_to_end(&mut Vec::new()).unwrap();
    Answer::from(bodiless).error(408, "TIMEOUT");
    server.ask("GET files?path=half").error(404, "NOT_FOUND");
    eventually("the flood has ended", || processes_with(&flood).is_empty());
}

#[test]
fn each_request_is_a_line_of_json_that_holds_nothing_that_was_sent() {
    let world = World::new();
    let server = Server::start(&world, &["--log", "info"]);
    server.create("dev", json!({ "env": { "A": "private" } }));
    server.ask("GET files?path=private").error(404, "NOT_FOUND");
    server.process.signal(Signal::TERM);
    let log = server.process.finish().stderr;
    assert!(!log.contains("private") && !log.contains(TOKEN), "{log}");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let read = lines.iter().find(|line| line["path"] == format!("{DEV}/files")).unwrap();
    assert_eq!((&read["status"], &read["code"]), (&json!(404), &json!("NOT_FOUND")));
    assert!(read["duration_ms"].is_number() && read["timestamp"].is_string());
}
