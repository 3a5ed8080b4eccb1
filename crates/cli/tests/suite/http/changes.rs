//! Reviewing parts of an overlay's changes.

use serde_json::json;

use super::client::Server;
use crate::support::World;

#[test]
fn a_diff_takes_several_paths() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.sh("echo 1 >a; echo 2 >'b, &'; echo 3 >c").ok();
    let (server, paths) =
        (Server::with_policy(&world, "allow.write = ['work']"), "path=a&path=b,+%26");
    let listed = server.ask(&format!("GET changes?{paths}")).ok();
    assert_eq!(
        listed,
        json!([{ "path": "a", "change": "added" }, { "path": "b, &", "change": "added" }])
    );
    let patch = server.ask(&format!("GET changes/patch?{paths}")).text();
    assert!(patch.contains("\n+2") && !patch.contains("\n+3"), "{patch}");
    server.ask("GET changes?path=").error(400, "INVALID_ARGUMENT");
    let digest = server.ask(&format!("GET changes/digest?{paths}")).ok()["digest"].take();
    server.call("POST changes/apply", json!({ "paths": ["a", "b, &"], "expect": digest })).ok();
    assert!(world.exists("b, &") && !world.exists("c"));
}

#[test]
fn a_client_syncs_applies_with_markers_and_undoes_only_where_it_may_write() {
    let world = World::new();
    world.write("a", "old\n");
    world.create(&["--overlay"]);
    world.sh("echo agent >a").ok();
    world.write("b", "");
    let server = Server::with_policy(&world, "allow.write = ['work']");
    let synced = server.call("POST changes/sync", json!({})).ok();
    assert_eq!(synced, json!({ "received": [{ "path": "b", "change": "added" }], "marked": [] }));
    world.write("a", "mine\n");
    assert_eq!(
        server.call("POST changes/apply", json!({ "markers": true })).ok()["marked"][0],
        "a"
    );
    drop(server);

    let reader = Server::with_policy(&world, "allow.read = ['work']");
    reader.call("POST changes/undo", json!({})).error(403, "PERMISSION_DENIED");
    drop(reader);
    let server = Server::with_policy(&world, "allow.write = ['work']");
    assert_eq!(server.call("POST changes/undo", json!({})).ok()["restored"][0]["path"], "a");
    assert_eq!(world.read("a"), "mine\n");
}

#[test]
fn hunks_are_taken_only_as_they_were_read() {
    let world = World::new();
    world.host("seq 30 >a").ok();
    world.create(&["--overlay"]);
    world.sh("sed -i 's/^1$/first/; s/^30$/last/' a").ok();
    let server = Server::with_policy(&world, "allow.write = ['work']");
    let listed = server.ask("GET changes/hunks").ok();
    assert_eq!(listed["hunks"][1]["patch"], "@@ -27,4 +27,4 @@\n 27\n 28\n 29\n-30\n+last\n");
    let last = json!([listed["hunks"][1]["id"]]);
    let bound = json!({ "hunks": last, "expect": listed["digest"] });

    world.sh("touch b").ok();
    for route in ["POST changes/apply", "POST changes/discard"] {
        server.call(route, bound.clone()).error(409, "CONFLICT");
        server.call(route, json!({ "hunks": ["made up"] })).error(409, "CONFLICT");
        server.call(route, json!({ "hunks": [] })).ok();
    }
    assert!(!world.exists("b"));
    world.sh("rm b").ok();
    server.call("POST changes/apply", bound).ok();
    assert_eq!(world.host("grep '[a-z]' a").ok(), "last");
    server.call("POST changes/discard", json!({ "hunks": last })).error(409, "CONFLICT");
}
