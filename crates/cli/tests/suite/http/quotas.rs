//! How much a tenant may have, and what the operator can always do.

use serde_json::json;

use super::client::{Answer, Client, DEV, Server};
use crate::support::{World, eventually};

fn create(client: &Client, name: &str) -> Answer {
    client.call("POST /v1/sandboxes", json!({ "name": name }))
}

#[test]
fn a_tenants_running_sandboxes_stay_within_its_memory() {
    let world = World::new();
    let policy =
        "[defaults]\nmemory = '100M'\n[quota]\nmemory = '250M'\n[tenants.blue]\nsandboxes = 1";
    let server = Server::with_policy(&world, policy);
    let [red, blue] = ["red", "blue"].map(|name| server.client(&world, &[name]));
    let refused = |answer: Answer| answer.error(429, "LIMIT_EXCEEDED");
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
    let set = |options| server.call(&format!("PATCH {DEV}"), json!({ "options": options }));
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
