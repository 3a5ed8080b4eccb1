use serde_json::json;

use super::client::{DEV, Server, text};
use crate::support::{World, eventually};

for_each_user!(a_sandbox_is_private_by_default_and_the_same_for_the_command_line);

fn a_sandbox_is_private_by_default_and_the_same_for_the_command_line(world: World) {
    let server = Server::start(&world, &[]);
    let made = server.create("dev", json!({ "label": { "team": "a" }, "env": { "A": "1" } }));
    assert_eq!((text(&made["workspace"]), text(&made["state"])), ("/workspace", "running"));
    server.sh("echo $A >a");
    assert_eq!(world.sh("cat a").ok(), "1");
    server.call("POST /v1/sandboxes", json!({ "name": "dev" })).error(409, "ALREADY_EXISTS");

    assert_eq!(server.ask("POST stop").ok()["state"], "stopped");
    assert_eq!(server.ask(&format!("GET {DEV}")).ok()["state"], "stopped");
    server.call(&format!("PATCH {DEV}"), json!({ "options": { "env": { "A": "2" } } })).ok();
    assert_eq!(server.ask("POST start").ok()["state"], "running");
    assert_eq!(server.sh("echo $A"), "2");

    let count =
        |query| server.ask(&format!("GET /v1/sandboxes{query}")).ok().as_array().unwrap().len();
    assert_eq!(["", "?label=team", "?label=team=a", "?label=team=b"].map(count), [1, 1, 1, 0]);
    server.ask(&format!("DELETE {DEV}")).ok();
    server.ask(&format!("GET {DEV}")).error(404, "NOT_FOUND");
}

#[test]
fn put_creates_once_and_refuses_other_options() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let put =
        |value| server.call(&format!("PUT {DEV}"), json!({ "options": { "env": { "A": value } } }));
    assert_eq!([put("1").ok()["created"].take(), put("1").ok()["created"].take()], [true, false]);
    put("2").error(409, "CONFLICT");
}

#[test]
fn what_the_command_line_changes_is_seen_by_the_next_request() {
    let world = World::new();
    let server = Server::with_dev(&world);
    server.sh("true");
    world.belljar(&["update", "dev", "--without", "exec"]).ok();
    server.call("POST exec", json!({ "command": "true" })).error(422, "FEATURE_NOT_SUPPORTED");
    world.belljar(&["rm", "dev"]).ok();
    server.call("POST exec", json!({ "command": "true" })).error(404, "NOT_FOUND");
    world.create(&["--no-workspace"]);
    server.sh("true");
}

#[test]
fn a_checkpoint_can_be_restored_and_forked() {
    let world = World::new();
    let server = Server::with_dev(&world);
    server.sh("echo one >a");
    server.call("POST checkpoints", json!({ "name": "one" })).ok();
    server.sh("echo two >a");
    server.call("POST /v1/sandboxes", json!({ "name": "fork", "from": "one" })).ok();
    assert_eq!(server.ask("GET /v1/sandboxes/fork/files?path=a").text(), "one\n");
    let restored = server.call("POST restore", json!({ "checkpoint": "one" })).ok();
    assert_eq!((server.sh("cat a"), &restored["name"]), ("one".into(), &json!("dev")));
    let kept = restored["kept_as"].as_str().unwrap();
    server.call("POST /v1/sandboxes", json!({ "name": "undone", "from": kept })).ok();
    assert_eq!(server.ask("GET /v1/sandboxes/undone/files?path=a").text(), "two\n");
    server.ask(&format!("DELETE /v1/checkpoints/{kept}")).ok();
    assert_eq!(server.ask("GET /v1/checkpoints").ok()[0]["sandbox"], "dev");
    server.ask("DELETE /v1/checkpoints/one").ok();
    assert_eq!(server.ask("GET /v1/checkpoints").ok(), json!([]));
}

#[test]
fn held_changes_are_listed_discarded_and_applied() {
    let world = World::new();
    let server = Server::with_policy(&world, "allow.write = ['work']");
    server.create("dev", json!({ "workspace": world.workspace, "overlay": true }));
    server.sh("echo new >a; touch b");
    let changes = server.ask("GET changes?stat=true").ok();
    assert_eq!(
        changes[0],
        json!({ "path": "a", "change": "added", "insertions": 1, "deletions": 0 })
    );
    assert!(server.ask("GET changes/patch").text().contains("+new"));
    server.ask(&format!("DELETE {DEV}")).error(409, "CONFLICT");
    server.call("POST changes/discard", json!({ "paths": [] })).error(400, "INVALID_ARGUMENT");
    assert!(!server.ask("GET changes/patch?path=b").text().contains("+new"));
    let planned = server.call("POST changes/apply", json!({ "dry_run": true })).ok();
    assert_eq!(planned["applied"][1]["path"], "b");
    let expecting = || json!({ "expect": server.ask("GET changes/digest").ok()["digest"] });
    let stale = expecting();
    server.call("POST changes/discard", json!({ "paths": ["b"] })).ok();
    server.call("POST changes/apply", stale).error(409, "CONFLICT");
    assert!(!world.exists("a"));
    assert_eq!(server.call("POST changes/apply", expecting()).ok()["applied"][0]["path"], "a");
    assert_eq!((world.read("a").as_str(), world.exists("b")), ("new\n", false));
}

#[test]
fn commits_are_listed_and_fetched_only_into_a_folder_that_may_be_written() {
    for (policy, may_write) in [("allow.write = ['work']", true), ("allow.read = ['work']", false)]
    {
        let world = World::new();
        world.host("git init -q; git config user.name T; git config user.email t@example.com").ok();
        let server = Server::with_policy(&world, policy);
        server.create("dev", json!({ "workspace": world.workspace, "overlay": true }));
        server.sh("git commit -q --allow-empty -m agent");
        assert_eq!(server.ask("GET changes/commits").ok()[0]["subject"], "agent");
        let fetched = server.ask("POST changes/fetch");
        if may_write {
            assert_eq!(fetched.ok()[1]["name"], "refs/heads/belljar/dev");
        } else {
            fetched.error(403, "PERMISSION_DENIED");
        }
        assert_eq!(world.host("git log --all --format=%s").ok() == "agent", may_write);
    }
}

#[test]
fn a_published_port_leads_to_a_server_inside() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let id = server.spawn("echo hello >index.html; exec python3 -m http.server -b 127.0.0.1 8000");
    server.call(&format!("POST processes/{id}/wait"), json!({ "for_port": 8000 })).ok();
    let curl = format!("curl -fsS {}", text(&server.ask("PUT ports/8000").ok()["url"]));
    assert_eq!(world.host(&curl).ok(), "hello");
    assert_eq!(server.ask("GET ports").ok()[0]["port"], 8000);
    server.ask("DELETE ports/8000").ok();
    assert_eq!(server.ask("GET ports").ok(), json!([]));
}

fn kept_values(world: &World) -> Vec<String> {
    let found = world.host("find $BELLJAR_HOME/secrets -name 'value-*'").stdout;
    found.lines().map(str::to_owned).collect()
}

#[test]
fn a_secret_given_by_value_outlasts_a_stop_and_goes_with_its_sandbox() {
    let world = World::new();
    let server = Server::with_policy(&world, "allow.hosts = ['api.test']");
    let put = |method, value| {
        server.call(&format!("{method} {DEV}"), json!({ "secrets": { "KEY@api.test": value } }))
    };
    assert!(!put("PUT", "first-value").text().contains("first-value"));
    put("PUT", "first-value").ok();
    put("PUT", "other-value").error(409, "CONFLICT");
    eventually("the refused value is gone", || kept_values(&world).len() == 1);
    let first = kept_values(&world);
    server.ask("POST stop").ok();
    assert_eq!(server.sh("echo $KEY"), "belljar-secret-KEY-placeholder");
    server.sh("! grep -rs first-value $HOME /proc/*/environ /tmp");

    put("PATCH", "second-value").ok();
    eventually("unused values are gone", || {
        kept_values(&world).len() == 1 && kept_values(&world) != first
    });
    server.ask(&format!("DELETE {DEV}")).ok();
    eventually("the last value is gone", || kept_values(&world).is_empty());
    put("PUT", "two\nlines").error(400, "INVALID_ARGUMENT");
}

#[test]
fn a_secret_given_by_value_goes_with_its_sandbox_when_no_server_runs() {
    let world = World::new();
    let server = Server::with_policy(&world, "allow.hosts = ['api.test']");
    server.call(&format!("PUT {DEV}"), json!({ "secrets": { "KEY@api.test": "the-value" } })).ok();
    drop(server);
    world.belljar(&["prune"]).ok();
    assert_eq!(kept_values(&world).len(), 1);
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!(kept_values(&world).len(), 0);
}

#[test]
fn a_fork_keeps_variables_and_a_secret_given_by_value_after_its_parent_has_gone() {
    let world = World::new();
    let server = Server::with_policy(&world, "allow.hosts = ['api.test']");
    let wanted =
        json!({ "options": { "env": { "A": "1" } }, "secrets": { "KEY@api.test": "s3cret" } });
    server.call(&format!("PUT {DEV}"), wanted).ok();
    server.call("POST checkpoints", json!({ "name": "saved" })).ok();
    server.ask(&format!("DELETE {DEV}")).ok();
    eventually("the parent's value is gone", || kept_values(&world).is_empty());
    assert!(!world.read(world.state.join("checkpoints/saved.json")).contains("s3cret"));

    server.call("POST /v1/sandboxes", json!({ "name": "dev", "from": "saved" })).ok();
    let removal = json!({ "names": ["typo", "saved"] });
    server.call("POST /v1/checkpoint-removals", removal).error(404, "NOT_FOUND");
    assert_eq!(server.ask("GET /v1/checkpoints").ok(), json!([]));
    server.ask("POST stop").ok();
    assert_eq!(server.sh("echo $A $KEY"), "1 belljar-secret-KEY-placeholder");
    assert_eq!(kept_values(&world).len(), 1);
}
