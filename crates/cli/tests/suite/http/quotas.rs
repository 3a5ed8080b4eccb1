//! How much a tenant may have, and what the operator can always do.

use serde_json::{Value, json};

use super::client::{Answer, Client, DEV, Server, text};
use crate::session::origin::Origin;
use crate::support::{World, eventually};

fn create(client: &Client, name: &str) -> Answer {
    client.call("POST /v1/sandboxes", json!({ "name": name }))
}

/// A server with this policy, on which the tenant `red` has the sandbox `dev`.
fn with_red(world: &World, policy: &str) -> (Server, Client) {
    let server = Server::with_policy(world, policy);
    let red = server.client(world, &["red"]);
    create(&red, "dev").ok();
    (server, red)
}

fn set(client: &Client, options: Value) -> Answer {
    client.call(&format!("PATCH {DEV}"), json!({ "options": options }))
}

#[track_caller]
fn refused(answer: Answer) -> String {
    answer.error(429, "LIMIT_EXCEEDED")
}

/// In whole mebibytes.
fn used(server: &Server, what: &str) -> u64 {
    server.ask("GET /v1/tenants").ok()[0]["used"][what].as_u64().unwrap() >> 20
}

/// Whether `dev` runs after a connection to its port, behind which nothing listens.
fn wakes(world: &World, client: &Client, port: &Value) -> bool {
    world.host(&format!("curl -s {}", text(&port["url"])));
    client.ask(&format!("GET {DEV}")).ok()["state"] == "running"
}

#[test]
fn a_tenants_running_sandboxes_stay_within_its_memory() {
    let world = World::new();
    let policy =
        "[defaults]\nmemory = '100M'\n[quota]\nmemory = '250M'\n[tenants.blue]\nsandboxes = 1";
    let server = Server::with_policy(&world, policy);
    let [red, blue] = ["red", "blue"].map(|name| server.client(&world, &[name]));
    let statuses = std::thread::scope(|scope| {
        let red = &red;
        let all =
            ["a", "b", "c", "d"].map(|name| scope.spawn(move || (create(red, name).status, name)));
        all.map(|thread| thread.join().unwrap())
    });
    let made: Vec<_> = statuses.iter().filter(|it| it.0 == 201).map(|it| it.1).collect();
    assert_eq!(made.len(), 2, "{statuses:?}");
    assert!(refused(create(&red, "dev")).contains("memory is 250M"));
    create(&blue, "a").ok();
    assert!(refused(create(&blue, "b")).contains("1 sandboxes"));

    let first = format!("/v1/sandboxes/{}", made[0]);
    let set = |size| red.call(&format!("PATCH {first}"), json!({ "options": { "memory": size } }));
    refused(set("200M"));
    // It keeps its memory until it stops.
    set("20M").ok();
    refused(create(&red, "dev"));
    red.ask(&format!("POST {first}/stop")).ok();
    create(&red, "dev").ok();
    set("100M").ok();
    refused(red.call(&format!("POST {first}/exec"), json!({ "command": "true" })));

    // A connection to its port would start it.
    red.ask("PUT ports/80").ok();
    red.ask("POST stop").ok();
    refused(red.ask(&format!("POST {first}/start")));
    assert_eq!(server.ask("GET /v1/tenants").ok()[1]["used"]["memory"], 200 << 20);
}

#[test]
fn a_tenant_that_holds_many_connections_leaves_room_for_the_others() {
    let world = World::new();
    let server = Server::with_policy(&world, "[caps]\nconnections = 8");
    let [red, blue] = ["red", "blue"].map(|name| server.client(&world, &[name]));
    let held = [(); 2].map(|()| red.ask("GET /healthz"));
    red.ask("GET /healthz").error(429, "LIMIT_EXCEEDED");
    blue.ask("GET /healthz").ok();
    drop(held);
    eventually("it has room again", || red.ask("GET /healthz").status == 200);
}

#[test]
fn under_a_tightened_policy_a_sandbox_is_still_listed_lowered_stopped_and_removed() {
    let world = World::new();
    let before = Server::start(&world, &[]);
    before.create("dev", json!({ "memory": "2G", "pids": 900 }));
    let server = Server::with_policy(&world, "[highest]\nmemory = '1G'\npids = 500");
    let set = |options| set(&server, options);
    server.call("POST exec", json!({ "command": "true" })).denied();
    assert_eq!(server.ask("GET /v1/sandboxes").ok()[0]["state"], "running");
    set(json!({ "memory": "3G" })).denied();
    set(json!({ "memory": "1G" })).ok();
    server.ask("POST stop").ok();
    set(json!({ "pids": 500 })).ok();
    assert_eq!(server.sh("echo served"), "served");
    before.create("other", json!({ "memory": "2G" }));
    server.ask("DELETE /v1/sandboxes/other").ok();
}

#[test]
fn a_quota_that_no_sandbox_could_be_held_to_keeps_the_server_from_starting() {
    let world = World::new();
    world.write("../policy.toml", "[quota]\ncpus = 4");
    world.belljar(&["serve", "--policy", "../policy.toml"]).fails_with("set cpus in [defaults]");
}

const MEMORY: &str = "defaults.memory = '100M'\nquota.memory = '250M'";
const DISK: &str = "defaults.disk = '8M'\nquota.disk = '20M'";
const FILL: &str = "head -c 5M /dev/urandom >file";

#[test]
fn a_port_starts_no_sandbox_with_more_memory_than_the_quota_counts() {
    let world = World::new();
    let (server, red) = with_red(&world, MEMORY);
    red.ask("POST stop").ok();
    set(&red, json!({ "memory": "3G" })).ok();
    refused(red.ask("PUT ports/80"));
    assert_eq!(red.ask("GET ports").ok(), json!([]));
    set(&red, json!({ "memory": "100M" })).ok();
    let port = red.ask("PUT ports/80").ok();
    refused(set(&red, json!({ "memory": "3G" })));

    set(&red, json!({ "memory": "200M" })).ok();
    assert!(wakes(&world, &red, &port));
    set(&red, json!({ "memory": "20M" })).ok();
    red.ask("PUT ports/81").ok();
    assert_eq!(used(&server, "memory"), 200);
}

#[test]
fn a_sandbox_that_the_policy_refuses_stays_stopped_until_its_folder_is_unmounted() {
    let world = World::new();
    world.write("shared/file", "");
    let shared = world.root.join("work/shared");
    let before = Server::with_policy(&world, "allow.write = ['ROOT/work/shared']");
    let red = before.client(&world, &["red"]);
    let ports = [&red, &before].map(|client| {
        client.create("dev", json!({ "write": [shared] }));
        client.ask("PUT ports/81").ok();
        client.ask("POST stop").ok();
        client.ask("PUT ports/80").ok()
    });
    world.belljar(&["create", "own"]).ok();
    let own = world.belljar(&["port", "own", "80", "--json"]).json();
    world.belljar(&["stop", "own"]).ok();
    drop(before);

    let server = Server::start(&world, &[]);
    let red = Client { address: server.address.clone(), ..red };
    server.ask("GET /healthz").ok();
    assert!(!wakes(&world, &red, &ports[0]) && !wakes(&world, &server, &ports[1]));
    world.belljar(&["exec", "dev", "--", "true"]).fails_with("belljar start dev");
    world.belljar(&["start", "dev"]).ok();
    // One that the server has no part in is left alone.
    world.host(&format!("curl -s {}", text(&own["url"])));
    assert_eq!(server.ask("GET /v1/sandboxes/own").ok()["state"], "running");
    for (client, port) in [&red, &server].into_iter().zip(&ports) {
        client.ask("DELETE ports/81").ok();
        assert_eq!(client.ask("GET ports").ok().as_array().unwrap().len(), 1);
        client.ask("PUT ports/82").denied();
        let unmounted = client.call(&format!("PATCH {DEV}"), json!({ "unmount": shared })).ok();
        assert_eq!(unmounted["state"], "stopped");
        assert!(wakes(&world, client, port));
        client.sh(&format!("test ! -e {}/file", shared.display()));
    }
}

#[test]
fn a_lowered_disk_limit_counts_for_what_the_sandbox_still_stores() {
    let world = World::new();
    let (server, red) = with_red(&world, DISK);
    red.sh(FILL);
    red.ask("POST stop").ok();
    set(&red, json!({ "disk": "4M" })).ok();
    assert_eq!(used(&server, "disk"), 5);
    red.ask("POST start").ok();
    assert_eq!(used(&server, "disk"), 5);
    red.sh("rm file");
    red.ask("POST stop").ok();
    assert_eq!(used(&server, "disk"), 4);
}

#[test]
fn only_one_checkpoint_overshoots_the_disk_quota_and_that_refuses_only_what_adds_more() {
    let world = World::new();
    let (server, red) = with_red(&world, DISK);
    red.sh(FILL);
    let take = |name: &str| red.call("POST checkpoints", json!({ "name": name })).status;
    let mut statuses = std::thread::scope(|scope| {
        let all = ["a", "b", "c", "d", "e"].map(|name| scope.spawn(move || take(name)));
        all.map(|thread| thread.join().unwrap())
    });
    statuses.sort();
    assert_eq!((statuses, used(&server, "disk")), ([201, 201, 201, 429, 429], 23));
    red.ask("POST stop").ok();
    red.ask("POST start").ok();
    set(&red, json!({ "pids": 4000 })).ok();
    refused(set(&red, json!({ "disk": "9M" })));
    let message = refused(create(&red, "other"));
    assert!(message.contains("is 20M, and this would need 32M"), "{message}");
}

#[test]
fn uploads_and_the_files_beneath_a_fork_count_towards_the_disk_quota() {
    let world = World::new();
    let (server, red) = with_red(&world, DISK);
    red.sh(FILL);
    red.call("POST checkpoints", json!({ "name": "a" })).ok();
    red.ask(&format!("DELETE {DEV}")).ok();
    red.call("POST /v1/sandboxes", json!({ "name": "dev", "from": "a" })).ok();
    red.ask("DELETE /v1/checkpoints/a").ok();
    assert_eq!(used(&server, "disk"), 13);

    let archive = world.host(&format!("{FILL}; tar c file")).bytes.0;
    red.send("POST /v1/uploads", &archive).ok();
    assert_eq!(used(&server, "disk"), 18);
    red.send("POST /v1/uploads", &archive).error(413, "LIMIT_EXCEEDED");
    refused(set(&red, json!({ "disk": "10M" })));
}

#[test]
fn a_tenants_repositories_and_warm_bases_count_and_go_when_it_needs_their_room() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("trunk", "head -c 2M /dev/urandom >large");
    let folder = std::path::Path::new(&origin.url).parent().unwrap().display();
    let policy = format!("allow.git-servers = ['{folder}']\n{}", DISK.replace("20M", "40M"));
    let server = Server::with_policy(&world, &policy);
    let red = server.client(&world, &["red"]);
    let start = json!({ "repo": origin.url, "setup": "head -c 1M /dev/urandom >~/built" });
    assert_eq!(red.call("PUT session", start).ok()["warm"], true);
    red.ask(&format!("DELETE {DEV}?force=true")).ok();
    // The mirror, and the base's objects, checkout and home.
    assert_eq!(used(&server, "disk"), 2 + 2 + 2 + 1);
    red.create("dev", json!({ "disk": "39M" }));
    assert_eq!(used(&server, "disk"), 39);
}
