use serde_json::json;

use super::client::{DEV, Server, text};
use crate::session::origin::{Origin, served};
use crate::session::server::{TOKEN, dead_port};
use crate::support::World;

#[test]
fn a_session_works_with_the_clients_own_token() {
    let (world, git) = served(World::new());
    let origin = Origin::new(&world).served_by(&git);
    let server = Server::with_policy(&world, &format!("allow.git-servers = ['{}']", git.url()));
    server.call("PUT session", json!({ "repo": origin.url })).error(422, "CLONE_FAILED");
    let author = json!({ "name": "Agent", "email": "agent@example.com" });
    let start =
        json!({ "repo": origin.url, "token": TOKEN, "setup": "touch built", "author": author });
    assert_eq!(server.call("PUT session", start).ok()["branch"], "belljar/dev");
    server.sh("test -e built; echo two >b.txt");
    assert_eq!(server.ask("GET session").ok()["dirty"], json!(["b.txt"]));
    server.call("POST session/commit", json!({ "message": "Add b" })).ok();

    origin.change("trunk", "touch c.txt");
    let token = json!({ "token": TOKEN });
    assert_eq!(server.call("POST session/fetch", token.clone()).ok()["behind"], 1);
    assert_eq!(server.call("POST session/sync", token.clone()).ok()["commits"], 1);
    server.ask("POST session/push").error(422, "PUSH_FAILED");
    server.call("POST session/push", token).ok();
    assert_eq!(origin.git("log -1 --format=%an belljar/dev -- b.txt"), "Agent");
    assert_eq!(world.host(&format!("grep -rl -D skip '{TOKEN}' $BELLJAR_HOME || true")).ok(), "");

    for _ in 0..2 {
        assert_eq!(
            server.call("POST session/retire", json!({ "delete": true })).ok()["deleted"],
            true
        );
    }
    server.ask(&format!("GET {DEV}")).error(404, "NOT_FOUND");
}

#[test]
fn the_servers_token_is_lent_by_name_and_only_to_listed_servers() {
    let (mut world, git) = served(World::new());
    world.variables.push(("LENT".into(), TOKEN.into()));
    world.variables.push(("KEPT".into(), TOKEN.into()));
    let (unlisted, _held) = dead_port();
    let origin = Origin::new(&world).served_by(&git);
    let api = format!("{}/api/v3", git.url());
    let policy = format!("[allow]\ngit-servers = ['{}']\ngit-tokens = ['LENT']", git.url());
    let server = Server::with_policy(&world, &policy);
    let start = |variable, api: &str| {
        server.call(
            "PUT session",
            json!({ "repo": origin.url, "token_env": variable, "github_api": api }),
        )
    };
    start("KEPT", &api).denied();
    start("LENT", &format!("http://127.0.0.1:{unlisted}")).denied();
    start("LENT", &api).ok();
    server.call("POST session/push", json!({ "token_env": "KEPT" })).denied();
    server.call("POST exec", json!({ "command": "env", "env": { "LENT": null } })).denied();
    server.sh("touch b.txt");
    server.call("POST session/commit", json!({ "message": "Add b" })).ok();
    assert!(
        !text(&server.call("POST session/pr", json!({ "title": "Add b" })).ok()["url"]).is_empty()
    );
}
