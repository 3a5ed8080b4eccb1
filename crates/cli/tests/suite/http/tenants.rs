//! Tokens, and what they keep apart.

use serde_json::{Value, json};

use super::client::{Answer, Client, DEV, Server, text};
use crate::support::{User, World, eventually};

/// These make the sandbox that they name.
const MAKING: [&str; 4] = ["getOrCreateSandbox", "startSession", "deployApp", "deployWorker"];

struct Route {
    id: String,
    /// With `dev` for each name.
    line: String,
    is_socket: bool,
}

impl Route {
    fn all(server: &Server) -> Vec<Self> {
        let document = server.ask("GET /openapi.json").ok();
        let paths = document["paths"].as_object().unwrap().iter();
        let routes = paths.flat_map(|(path, methods)| {
            let fill = |part: &str| match part {
                "{port}" => "80".to_owned(),
                _ if part.starts_with('{') => "dev".to_owned(),
                _ => part.to_owned(),
            };
            let path = path.split('/').map(fill).collect::<Vec<_>>().join("/");
            methods.as_object().unwrap().iter().map(move |(method, operation)| Self {
                id: text(&operation["operationId"]).to_owned(),
                line: format!("{} {path}", method.to_uppercase()),
                is_socket: operation.get("x-websocket").is_some(),
            })
        });
        routes.collect()
    }

    fn ask(&self, client: &Client) -> Answer {
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                       Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
        client.begin(&self.line, if self.is_socket { upgrade } else { "" }).into()
    }
}

/// A server on which the tenant `red` has the sandbox and the checkpoint `dev`.
fn red(world: &World) -> (Server, Client) {
    let server = Server::start(world, &[]);
    let red = server.client(world, &["red"]);
    red.create("dev", json!({}));
    red.sh("echo private >file");
    red.call("POST checkpoints", json!({ "name": "dev" })).ok();
    (server, red)
}

fn names(client: &Client, route: &str) -> Vec<Value> {
    client.ask(route).ok().as_array().unwrap().iter().map(|it| it["name"].clone()).collect()
}

#[test]
fn no_route_shows_or_touches_what_another_tenant_has() {
    let world = World::new();
    let (server, red) = red(&world);
    let blue = server.client(&world, &["blue"]);
    let routes = Route::all(&server);
    assert!(routes.len() > 70);
    for route in routes.iter().filter(|it| !MAKING.contains(&&*it.id) && it.id != "createSandbox") {
        let answer = route.ask(&blue);
        if route.line.contains("/v1/tokens") || route.line.contains("/v1/tenants") {
            answer.denied();
        } else if route.id == "retireSession" {
            assert_eq!(answer.ok()["bundles"], json!([]));
        } else if route.line.contains(DEV) || route.line.contains("checkpoints/dev") {
            answer.error(404, "NOT_FOUND");
        } else if route.id.starts_with("list") {
            assert_eq!(answer.ok(), json!([]), "{}", route.line);
        }
    }
    blue.call("POST /v1/sandboxes", json!({ "from": "dev" })).error(404, "NOT_FOUND");
    assert_eq!(blue.ask(&format!("PUT {DEV}")).ok()["created"], true);
    assert_eq!((blue.sh("ls"), red.sh("cat file")), ("".into(), "private".into()));
    let upload = red.send("POST /v1/uploads", &world.host("tar c .").bytes.0).ok()["id"].take();
    blue.call("PUT workers/a", json!({ "upload": upload, "command": "true" }))
        .error(404, "NOT_FOUND");
    Answer::from(blue.begin("GET /v1/sandboxes", "Belljar-Tenant: red\r\n")).denied();

    assert_eq!(server.ask("GET /v1/sandboxes").ok(), json!([]));
    assert_eq!(names(&server, "GET /v1/tenants"), ["blue", "red"]);
    let for_red = server.begin("GET files?path=file", "Belljar-Tenant: red\r\n");
    assert_eq!(Answer::from(for_red).text(), "private\n");
}

#[test]
fn every_route_keeps_to_a_tokens_scope() {
    let world = World::new();
    let (server, red) = red(&world);
    let reader = server.client(&world, &["red", "--read-only"]);
    let narrow = server.client(&world, &["red", "--sandbox", "own"]);
    for route in Route::all(&server) {
        let is_reading = route.line.starts_with("GET") && !route.is_socket
            || route.line.ends_with("/wait")
            || route.line.ends_with("/declarations");
        let answer = route.ask(&reader);
        let is_refused = answer.status == 403 && answer.text().contains("read-only");
        assert_eq!(is_refused, !is_reading, "{}", route.line);

        let answer = route.ask(&narrow);
        match &*route.id {
            "getHealth" | "getOpenApi" | "upload" => assert_ne!(answer.status, 403),
            "listSandboxes" | "listOverviews" | "listCheckpoints" => {
                assert_eq!(answer.ok(), json!([]))
            }
            "removeCheckpoints" => drop(answer.error(400, "INVALID_ARGUMENT")),
            id if id == "removeCheckpoint" || route.line.contains(DEV) => {
                drop(answer.error(404, "NOT_FOUND"))
            }
            _ => drop(answer.denied()),
        }
    }
    assert_eq!(reader.ask("GET files?path=file").text(), "private\n");
    let own = |route: &str, body| narrow.call(&route.replace(' ', " /v1/sandboxes/own"), body);
    own("PUT ", json!({})).ok();
    own("POST /restore", json!({ "checkpoint": "dev" })).error(404, "NOT_FOUND");
    own("POST /checkpoints", json!({ "name": "dev", "replace": true }))
        .error(409, "ALREADY_EXISTS");
    own("POST /checkpoints", json!({ "name": "own" })).ok();
    own("POST /restore", json!({ "checkpoint": "own" })).ok();
    assert_eq!(names(&red, "GET /v1/sandboxes"), ["dev", "own"]);

    let mut saved = names(&narrow, "GET /v1/checkpoints");
    assert_eq!((saved.len(), narrow.ask("GET /snapshots").ok().as_array().unwrap().len()), (2, 2));
    assert_eq!(narrow.ask("DELETE /templates/dev").status, 404);
    narrow.ask("DELETE /v1/checkpoints/own").ok();
    saved[0] = json!("dev");
    narrow.call("POST /v1/checkpoint-removals", json!({ "names": saved })).error(404, "NOT_FOUND");
    assert_eq!(names(&red, "GET /v1/checkpoints"), ["dev"]);
}

#[test]
fn a_token_for_one_sandbox_raises_no_limit_and_pushes_out_only_its_own_uploads() {
    let world = World::new();
    let server = Server::with_policy(&world, "defaults.memory = '100M'");
    let red = server.client(&world, &["red"]);
    let narrow = server.client(&world, &["red", "--sandbox", "dev"]);
    let ask = |client: &Client, method, memory| {
        client.call(&format!("{method} {DEV}"), json!({ "options": { "memory": memory } }))
    };
    ask(&narrow, "PUT", "200M").denied();
    ask(&narrow, "PUT", "100M").ok();
    ask(&narrow, "PATCH", "90M").ok();
    assert!(ask(&narrow, "PATCH", "100M").denied().contains("cannot raise memory"));
    ask(&red, "PATCH", "100M").ok();

    let archive = world.host("touch file; tar c file").bytes.0;
    let send = |client: &Client| client.send("POST /v1/uploads", &archive).ok()["id"].take();
    let deploy = |id| narrow.call("PUT workers/a", json!({ "upload": id, "command": "true" }));
    let kept = send(&red);
    let own: Vec<_> = (0..40).map(|_| send(&narrow)).collect();
    deploy(&own[0]).error(404, "NOT_FOUND");
    deploy(&kept).ok();
}

#[test]
fn a_read_only_token_reads_no_variable_from_proc() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let [red, reader] = [&["red"][..], &["red", "--read-only"]].map(|it| server.client(&world, it));
    red.create("dev", json!({ "env": { "HIDDEN": "sesame" } }));
    red.spawn("echo shown >file; ln -s file plain; ln -s /proc/$$ link; sleep 1000; :");
    let folder = red.sh("until readlink link; do sleep .02; done");
    for path in [&format!("{folder}/environ"), "link/environ"] {
        let route = format!("GET files?path={path}");
        assert!(red.ask(&route).text().contains("sesame"));
        reader.ask(&route).denied();
    }
    assert_eq!(reader.ask("GET files?path=plain").text(), "shown\n");
}

#[test]
fn the_operator_makes_no_tenant_by_looking_for_one() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let ask = |route: &str| Answer::from(server.begin(route, "Belljar-Tenant: new\r\n"));
    for route in Route::all(&server).iter().filter(|it| !it.line.starts_with('P')) {
        assert!(ask(&route.line).status < 500, "{}", route.line);
    }
    assert_eq!(ask("GET /v1/sandboxes").ok(), json!([]));
    assert_eq!(server.ask("GET /v1/tenants").ok(), json!([]));
    let mut events = ask("GET /v1/events?follow=true");
    ask(&format!("PUT {DEV}")).ok();
    assert_eq!(names(&server, "GET /v1/tenants"), ["new"]);
    assert_eq!(events.line().unwrap()["event"]["sandbox"], "dev");
    assert_eq!(ask("GET /v1/overview").ok()[0]["paused"], false);
}

#[test]
fn a_token_is_not_stored_and_ends_with_its_streams_when_it_is_revoked_or_expires() {
    let world = World::new();
    let (server, red) = red(&world);
    assert_eq!(world.host(&format!("grep -rs {} ../state", red.token)).stdout, "");
    let id = world.belljar(&["token", "ls", "--json"]).json()[0]["id"].take();
    let mut socket = red.socket("exec");
    socket.say(json!({ "type": "start", "command": "sleep 100" }));
    socket.expect("started");
    world.belljar(&["token", "revoke", text(&id)]).ok();
    red.ask("GET /healthz").error(401, "PERMISSION_DENIED");
    while let Ok(message) = socket.0.read() {
        assert!(!message.is_text(), "{message}");
    }

    let made = server.call("POST /v1/tokens", json!({ "tenant": "red", "expires_in": "3s" })).ok();
    let brief = Client { address: server.address.clone(), token: text(&made["token"]).into() };
    eventually("it has expired", || brief.ask("GET /healthz").text().contains("expired"));
    server.call("POST /v1/tokens", json!({ "tenant": "../red" })).error(400, "INVALID_ARGUMENT");

    let open = Server::start(&world, &["--unrestricted"]);
    assert!(open.client(&world, &["red"]).ask("GET /healthz").denied().contains("--unrestricted"));
}

#[test]
fn a_tenants_sandbox_sees_nothing_of_the_servers_state_beneath_a_folder_that_it_may_read() {
    let world = World::new();
    world.write("file", "shown");
    let server = Server::with_policy(&world, "[allow]\nread = ['ROOT']\nhosts = ['example.com']");
    let red = server.client(&world, &["red"]);
    let options = json!({ "read": [world.root] });
    let wanted =
        json!({ "name": "dev", "options": options, "secrets": { "KEY@example.com": "sesame" } });
    red.call("POST /v1/sandboxes", wanted).ok();
    let look =
        format!("cd {}; cat work/file; find state -mindepth 1 2>&- || true", world.root.display());
    assert_eq!(red.sh(&look), "shown");
}

#[test]
fn roots_tenants_are_other_users_to_the_kernel_and_have_its_limits_to_themselves() {
    let Some(world) = World::of(User::Root) else { return };
    // Far from the ids of the other tests' tenants.
    world.write(world.state.join("tenant-numbers"), "taken\n".repeat(900));
    let (server, red) = red(&world);
    let blue = server.client(&world, &["blue"]);
    let clients = [&red, &blue, &server];
    clients[1..].iter().for_each(|client| drop(client.create("dev", json!({}))));
    red.create("second", json!({}));
    let ids = |client: &Client| client.sh("cat /proc/self/uid_map /proc/self/gid_map");
    let [first, second, third] = clients.map(ids);
    assert!(first != second && second != third && first != third, "{first}{second}{third}");
    let again = red
        .call("POST /v1/sandboxes/second/exec", json!({ "command": "cat /proc/self/[ug]id_map" }));
    assert_eq!(again.ok()["stdout"], first + "\n");

    let watcher = "import ctypes, os, resource as r, time
r.setrlimit(r.RLIMIT_NOFILE, (r.getrlimit(r.RLIMIT_NOFILE)[1],) * 2)
watch = ctypes.CDLL(None).inotify_init";
    red.spawn(&format!(
        "python3 -c '{watcher}\nwhile watch() >= 0: pass\nos.mkdir(\"full\"); time.sleep(600)'"
    ));
    red.sh("until test -e full; do sleep .02; done");
    let can_watch = |it: &Client| it.sh(&format!("python3 -c '{watcher}\nprint(watch() >= 0)'"));
    assert_eq!(clients.map(can_watch), ["False", "True", "True"]);
}
