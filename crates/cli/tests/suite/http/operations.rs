//! What an operator watches a server with.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::client::{DEV, Server, text};
use crate::providers::mock::{Mock, Request};
use crate::support::{Run, World, eventually};

/// The 16 bytes `0123456789abcdef`.
const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZg==";

#[test]
fn usage_adds_up_over_runs_and_stays_with_the_tenant() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let red = server.client(&world, &["red"]);
    red.create("dev", json!({}));
    let work = "import socket, time
while time.process_time() < .3: pass
server = socket.create_server(('127.0.0.1', 0)); client = socket.create_connection(server.getsockname())
client.send(b'x' * 50000); held = b'x' * (64 << 20); print('ready', flush=True); time.sleep(300)";
    for _ in 0..2 {
        let id =
            red.call("POST processes", json!({ "command": ["python3", "-c", work] })).ok()["id"]
                .take();
        red.call(&format!("POST processes/{}/wait", text(&id)), json!({ "for_text": "ready" }))
            .ok();
        red.ask("POST stop").ok();
    }
    let totals = red.ask(&format!("GET {DEV}")).ok()["totals"].take();
    for (name, least) in [("cpu_ms", 500), ("memory_mib_seconds", 30), ("network_bytes", 100_000)] {
        assert!(totals[name].as_u64().unwrap() >= least, "{totals}");
    }
    let metrics = || server.ask("GET /metrics").text();
    let bytes = format!("{}.0\n", totals["network_bytes"]);
    assert!(metrics().contains(&format!(
        "sandbox_network_bytes_total{{tenant=\"red\",sandbox=\"dev\"}} {bytes}"
    )));
    red.ask(&format!("DELETE {DEV}")).ok();
    let after = metrics();
    assert!(
        after.contains(&format!("belljar_tenant_network_bytes_total{{tenant=\"red\"}} {bytes}")),
        "{after}"
    );
    assert!(after.contains("belljar_requests_total{tenant=\"red\",status=\"201\"} 3\n"), "{after}");
    assert_eq!(server.ask("GET /v1/tenants").ok()[0]["totals"], totals);
    red.ask("GET /metrics").denied();
}

#[test]
fn a_tenants_events_resume_from_a_cursor_on_the_next_server() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let [red, blue] = ["red", "blue"].map(|name| server.client(&world, &[name]));
    let mut stream = red.ask("GET /v1/events?follow=true");
    red.create("dev", json!({}));
    let first = stream.line().unwrap()["event"].take();
    assert_eq!([&first["sandbox"], &first["kind"]], ["dev", "started"]);
    assert_eq!(blue.ask("GET /v1/events").lines(), [json!({ "type": "ended" })]);

    drop(server);
    let red = Server::start(&world, &[]);
    let red = (red.client(&world, &["red"]), red);
    red.0.sh("true");
    red.0.ask(&format!("DELETE {DEV}")).ok();
    let rest = red.0.ask(&format!("GET /v1/events?after={}", text(&first["cursor"]))).lines();
    let kinds: Vec<_> = rest.iter().filter_map(|line| line["event"]["kind"].as_str()).collect();
    assert_eq!(kinds, ["stopped", "removed"]);
}

#[test]
fn webhooks_are_signed_tried_again_and_sent_in_order_across_a_restart() {
    static IS_UP: AtomicBool = AtomicBool::new(false);
    let mut world = World::new();
    world.variables.push(("HOOK_SECRET".into(), SECRET.into()));
    let receiver = Mock::on_port(|_: &Request| {
        (if IS_UP.load(Ordering::SeqCst) { 200 } else { 503 }, json!({}))
    });
    let policy =
        format!("[[webhooks]]\nurl = 'http://{}/in'\nsecret-env = 'HOOK_SECRET'", receiver.address);
    let server = Server::with_policy(&world, &policy);
    let red = server.client(&world, &["red"]);
    red.create("dev", json!({}));
    red.ask(&format!("DELETE {DEV}")).ok();
    eventually("it tries again", || receiver.requests().len() > 1);
    drop(server);
    IS_UP.store(true, Ordering::SeqCst);

    let _server = Server::with_policy(&world, &policy);
    let body = |request: &Request| serde_json::from_slice::<Value>(&request.body).unwrap();
    eventually("all have come", || {
        receiver.requests().iter().any(|it| body(it)["event"]["kind"] == "removed")
    });
    let mut all = receiver.requests();
    all.dedup_by_key(|request| request.header("webhook-id").to_owned());
    let kinds: Vec<_> = all.iter().map(|it| body(it)["event"]["kind"].take()).collect();
    assert_eq!(
        (json!(kinds), &body(&all[0])["tenant"]),
        (json!(["started", "stopped", "removed"]), &json!("red"))
    );

    let head = format!("{}.{}.", all[0].header("webhook-id"), all[0].header("webhook-timestamp"));
    let mut sign = world.host_command("sh");
    sign.args(["-c", "openssl dgst -sha256 -hmac 0123456789abcdef -binary | base64"]);
    let signature = Run::with_input(&mut sign, &[head.as_bytes(), &all[0].body].concat()).ok();
    assert_eq!(all[0].header("webhook-signature"), format!("v1,{signature}"));
}

#[test]
fn the_list_comes_in_pages_of_those_with_a_label() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    for (name, team) in [("a", "web"), ("b", "data"), ("c", "web"), ("d", "web")] {
        server.create(name, json!({ "label": { "team": team } }));
    }
    let page = |query: &str| {
        let listed = server.ask(&format!("GET /v1/sandboxes?label=team=web&limit=2{query}")).ok();
        listed.as_array().unwrap().iter().map(|it| text(&it["name"]).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!((page(""), page("&after=c")), (vec!["a".into(), "c".into()], vec!["d".to_owned()]));
}
