//! The interpreter where there is no kernel. `on_kernels` has the rest.

use serde_json::json;

use crate::http::client::Server;
use crate::support::World;
use crate::tools::client::{Client, assert_has};

for_each_provider!(a_missing_kernel_is_answered_with_what_to_install);

fn a_missing_kernel_is_answered_with_what_to_install(world: World) {
    // Whatever this machine has installed, Python cannot start with this.
    world.create(&["--env", "PYTHONHOME=/nonexistent"]);
    for (language, packages) in [("python", "ipykernel"), ("javascript", "deno jupyter-client")] {
        let run = world.belljar(&["--json", "interpreter", "run", "dev", "-l", language, "1"]);
        let error = run.error("NOT_FOUND");
        assert_has(error["hint"].as_str().unwrap(), &format!("pip install {packages}"));
    }
    assert_eq!(world.belljar(&["--json", "interpreter", "ls", "dev"]).json(), json!([]));
}

#[test]
fn the_tool_is_offered_where_jupyter_is_or_on_request() {
    let mut world = World::new();
    world.variables.push(("PATH".into(), world.outside("no-programs")));
    let offers = |options: &[&str]| Client::start(&world, options).tools().contains_key("run_cell");
    assert!(!offers(&[]) && offers(&["--interpreter"]) && offers(&["--enable", "run_cell"]));
    world.write(".venv/bin/jupyter-kernel", "");
    assert!(offers(&[]) && !offers(&["--disable", "run_cell"]) && !offers(&["--read-only-tools"]));
    // It would be a way round these.
    assert!(
        !offers(&["--disable", "execute_command"]) && !offers(&["--approve", "execute_command"])
    );
    assert!(offers(&["--approve", "execute_command,run_cell"]));
}

#[test]
fn a_wrong_request_is_refused_by_name() {
    let world = World::new();
    let server = Server::with_dev(&world);
    for (route, body, status, code, words) in [
        ("run", json!({ "code": "1", "context": "gone" }), 404, "NOT_FOUND", "no context gone"),
        ("stream", json!({ "code": "1", "context": "gone" }), 404, "NOT_FOUND", "no context gone"),
        ("run", json!({ "code": "1", "language": "r" }), 400, "INVALID_ARGUMENT", "language"),
        ("run", json!({ "code": "1", "env": { "A=": "" } }), 400, "INVALID_ARGUMENT", "A="),
        ("contexts", json!({ "id": "a/b" }), 400, "INVALID_ARGUMENT", "a/b"),
        ("contexts", json!({ "cwd": "nowhere" }), 404, "NOT_FOUND", "nowhere"),
        ("contexts/gone/restart", json!({}), 404, "NOT_FOUND", "no context gone"),
    ] {
        let answer = server.call(&format!("POST interpreter/{route}"), body);
        assert_has(&answer.error(status, code), words);
    }
}

#[test]
fn a_read_only_token_lists_contexts_and_another_tenant_finds_no_sandbox() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    server.client(&world, &["acme"]).create("dev", json!({}));
    let reader = server.client(&world, &["acme", "--read-only"]);
    assert_eq!(reader.ask("GET interpreter/contexts").ok(), json!({ "contexts": [] }));
    let stranger = server.client(&world, &["other"]);
    for route in ["POST interpreter/run", "POST interpreter/contexts/python/interrupt"] {
        assert_has(&reader.call(route, json!({ "code": "1" })).denied(), "read-only");
        let answer = stranger.call(route, json!({ "code": "1" }));
        assert_has(&answer.error(404, "NOT_FOUND"), "no sandbox");
    }
}
