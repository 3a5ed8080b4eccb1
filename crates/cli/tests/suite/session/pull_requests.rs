use serde_json::json;

use super::origin::{Answer, Origin, Sessions, served};
use super::server::{TOKEN, dead_port};
use crate::support::World;

#[test]
fn it_pushes_and_opens_one_pull_request_however_often_it_is_repeated() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    origin.change("release", "echo release >a.txt");
    origin.start(&["--base", "release", "--github-api", &format!("{}/api/v3/", server.url())]).ok();
    let open = || world.session("pr", &["--title", "Fix \"é\"", "--body", "- a\n- b", "--draft"]);
    open().refused("PR_FAILED", "No commits between release and belljar/dev");

    world.commit("echo work >b.txt");
    let url = "https://example.com/acme/shop/pull/1";
    assert_eq!(open().value(), json!({ "url": url, "number": 1, "created": true }));
    let pull = server.state().github.pulls[0].clone();
    let fields = json!([pull["title"], pull["body"], pull["draft"], pull["base"]["ref"]]);
    assert_eq!(fields, json!(["Fix \"é\"", "- a\n- b", true, "release"]));

    let commit = world.commit("echo more >b.txt");
    assert_eq!(open().value(), json!({ "url": url, "number": 1, "created": false }));
    assert_eq!(origin.git("rev-parse belljar/dev"), commit);
    server.state().github.stale_lists = 1;
    assert_eq!(world.belljar(&["session", "pr", "dev", "--title", "Again"]).ok(), url);
    assert_eq!(server.state().github.pulls.len(), 1);
}

#[test]
fn the_users_credential_helper_serves_git_and_the_api() {
    let (mut world, server) = served(World::new());
    world.variables.push(("GITHUB_API_URL".into(), format!("{}/api/v3", server.url())));
    let origin = Origin::new(&world).served_by(&server);
    let stored = server.url().replace("//", &format!("//x-access-token:{TOKEN}@"));
    world.write(world.home.join(".git-credentials"), stored + "\n");
    world.host("git config --global credential.helper store").ok();
    world.session("start", &["--repo", &origin.url]).ok();
    world.commit("echo work >b.txt");
    world.session("pr", &["--title", "Work"]).ok();
    assert_eq!(server.state().github.pulls[0]["base"]["ref"], "trunk");
}

#[test]
fn each_failure_has_its_code() {
    let (mut world, server) = served(World::new());
    world.variables.push(("WRONG".into(), "wr0ng-t0ken".into()));
    let origin = Origin::new(&world);
    origin.start(&[]).ok();
    world.commit("echo work >b.txt");
    let open = |options: &[&str]| world.session("pr", &[&["--title", "Work"], options].concat());
    open(&[]).refused("PR_FAILED", "--github-api");
    assert_eq!(origin.git("branch --list 'belljar/*'"), "");

    let api = format!("{}/api/v3", server.url());
    open(&["--github-api", &api, "--token-env", "WRONG"]).refused("PR_FAILED", "Bad credentials");
    let (port, _held) = dead_port();
    open(&["--github-api", &format!("http://127.0.0.1:{port}")]).error("EGRESS_BLOCKED");
    open(&["--github-api", &api, "--token-env", "GIT_TOKEN"]).ok();
}
