use serde_json::json;

use super::origin::{Answer, Origin, Sessions, served, text};
use super::server::{TOKEN, dead_port};
use crate::support::World;

for_each_provider!(
    a_new_branch_starts_from_the_default_branch_and_a_repeat_keeps_edits,
    an_empty_repository_gets_its_first_commit,
);

fn a_new_branch_starts_from_the_default_branch_and_a_repeat_keeps_edits(world: World) {
    let origin = Origin::new(&world);
    origin.git("tag -a v1 -m v1");
    origin.change("main", "echo decoy >a.txt; git commit -qam decoy; git tag decoy");
    let started = origin.start(&[]).value();
    assert_eq!(started["commit"], origin.git("rev-parse trunk"));
    assert_eq!((&started["branch"], &started["created"]), (&json!("belljar/dev"), &json!(true)));
    let facts = "git branch --show-current; cat a.txt; git tag; git status --porcelain";
    assert_eq!(world.sh(facts).ok(), "belljar/dev\none\nv1");

    world.sh("echo edit >a.txt; echo new >b.txt; git add b.txt").ok();
    origin.change("trunk", "echo two >a.txt");
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(origin.start(&[]).value()["created"], false);
    assert_eq!(world.sh("cat a.txt; git status --porcelain").ok(), "edit\n M a.txt\nA  b.txt");
}

fn an_empty_repository_gets_its_first_commit(world: World) {
    let origin = Origin::empty(&world, "shop");
    assert_eq!(origin.start(&["--setup", "true"]).value()["commit"], json!(null));
    assert_eq!(world.session("status", &[]).value()["ahead"], 0);
    assert_eq!(world.session("sync", &[]).value()["updated"], false);
    assert_eq!(world.session("commit", &["-m", "None"]).value()["committed"], false);
    world.session("push", &[]).refused("PUSH_FAILED", "no commits");

    let commit = world.commit("echo first >a.txt");
    world.session("push", &[]).ok();
    assert_eq!(origin.git("rev-parse belljar/dev"), commit);
    assert_eq!(origin.start_as("other", &[]).value()["commit"], json!(null));
}

#[test]
fn a_replacement_resumes_a_pushed_branch_with_a_slash() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    origin.start(&["--branch", "fix/é/login"]).ok();
    let commit = world.commit("echo work >b.txt");
    world.session("push", &[]).ok();
    world.belljar(&["rm", "dev"]).ok();

    origin.change("trunk", "echo two >a.txt");
    assert_eq!(origin.start(&["--branch", "fix/é/login"]).value()["commit"], commit);
    assert_eq!(world.sh("cat a.txt b.txt").ok(), "one\nwork");
}

#[test]
fn it_starts_from_a_branch_a_tag_a_commit_or_a_pull_request() {
    let world = World::new();
    let origin = Origin::new(&world);
    let older = origin.change("release/1", "echo older >a.txt");
    origin.git("tag -a v1 -m v1 release/1");
    let newer = origin.change("release/1", "echo newer >a.txt");
    let proposed = origin.change("fork", "echo proposed >a.txt");
    origin.git("update-ref refs/pull/7/head fork");
    origin.git("branch -D fork");
    let cases = [
        ("--base", "release/1", &newer),
        ("--base", "origin/release/1", &newer),
        ("--base", "v1", &older),
        ("--base", &older[..10], &older),
        ("--pr", "7", &proposed),
    ];
    for (number, (option, value, commit)) in cases.into_iter().enumerate() {
        let started = origin.start_as(&format!("s{number}"), &[option, value]).value();
        assert_eq!(started["commit"], **commit, "{option} {value}");
    }
    origin.start(&["--base", "nowhere"]).refused("CLONE_FAILED", "nowhere");
    origin.start(&["--pr", "8"]).refused("CLONE_FAILED", "pull request 8");
    origin.start_as("s0", &["--pr", "7"]).refused("CONFLICT", "pull request");
    assert!(!world.sandboxes().contains(&"dev".to_owned()));
}

#[test]
fn another_branch_is_checked_out_only_if_no_edit_is_in_its_way() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("other", "echo other >a.txt");
    origin.start(&[]).ok();
    let commit = world.commit("echo mine >b.txt");
    world.sh("echo edit >a.txt").ok();
    origin.start(&["--branch", "other"]).refused("CONFLICT", "overwritten");
    assert_eq!(world.sh("cat a.txt; git restore a.txt").ok(), "edit");
    assert_eq!(world.session("status", &[]).value()["branch"], "belljar/dev");

    origin.start(&["--branch", "other"]).ok();
    assert_eq!(world.sh("cat a.txt").ok(), "other");
    assert_eq!(origin.start(&["--branch", "belljar/dev"]).value()["commit"], commit);
    world.sh("git switch -q other").ok();
    origin.start(&[]).ok();
    assert_eq!(world.sh("git branch --show-current").ok(), "belljar/dev");
}

#[test]
fn a_plain_sandbox_becomes_a_session_without_losing_a_file() {
    let world = World::new();
    let origin = Origin::new(&world);
    world.create(&["--no-workspace"]);
    world.sh("echo mine >a.txt").ok();
    origin.start(&[]).refused("CONFLICT", "overwritten");
    world.sh("mv a.txt b.txt").ok();
    origin.start(&[]).ok();
    assert_eq!(world.sh("cat a.txt b.txt").ok(), "one\nmine");
}

#[test]
fn another_repository_or_option_for_the_same_name_is_a_conflict() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&["-e", "A=1"]).ok();
    Origin::empty(&world, "other").start(&[]).refused("CONFLICT", "shop.git");
    origin.start(&["-e", "A=2"]).refused("CONFLICT", "--env");
    world.belljar(&["session", "start", "dev", "--repo", "../remotes/acme/shop.git/"]).ok();

    world.belljar(&["create", "plain"]).ok();
    origin.start_as("plain", &[]).refused("CONFLICT", "workspace");
}

#[test]
fn starts_at_the_same_time_make_one_session() {
    let world = World::new();
    let origin = Origin::new(&world);
    let words = origin.start_words("dev", &["--fresh", "--setup", "echo ran >>built"]);
    let running: Vec<_> = (0..4).map(|_| world.background(&words)).collect();
    let answers: Vec<_> = running.into_iter().map(|start| start.finish().value()).collect();
    assert_eq!(answers.iter().filter(|answer| answer["created"] == true).count(), 1);
    assert_eq!(world.sh("cat built").ok(), "ran");
}

#[test]
fn bad_input_is_refused_before_anything_is_made() {
    let world = World::new();
    let origin = Origin::new(&world);
    let workspace = format!("--workspace={}", world.workspace.display());
    for option in [
        "--branch=--force",
        "--branch=a..b",
        "--branch=+a:b",
        "--branch=refs/tags/v1",
        "--base=--all",
        "--base=trunk~1",
        "--pr=0",
        "--author=nobody",
        "--setup-input=../x",
        "--token-env=UNSET",
        &workspace,
    ] {
        origin.start(&[option]).error("INVALID_ARGUMENT");
    }
    for repo in ["--repo=--upload-pack=touch x", "--repo=ext::touch x", "--repo="] {
        world.session("start", &[repo]).error("INVALID_ARGUMENT");
    }
    origin.start_as("a..b", &[]).refused("INVALID_ARGUMENT", "--branch");
    world.session("start", &["--repo", "missing"]).refused("CLONE_FAILED", "missing");
    world.session("push", &[]).error("NOT_FOUND");
    assert_eq!(world.sandboxes(), [""; 0]);
}

#[test]
fn exec_and_git_are_checked_before_the_remote_is_asked() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    assert_eq!(
        origin.start(&["--without", "exec"]).error("FEATURE_NOT_SUPPORTED")["capability"],
        "exec"
    );
    let files = world.session("start", &["--repo", &origin.url, "--provider", "files"]);
    assert_eq!(files.error("FEATURE_NOT_SUPPORTED")["provider"], "files");
    origin.start(&["-e", "PATH=/nowhere"]).error("GIT_MISSING");
    assert_eq!(server.state().requests.len(), 0);

    origin.start_as("other", &[]).ok();
    origin.start(&["-e", "PATH=/nowhere"]).error("GIT_MISSING");
    assert_eq!(world.sandboxes(), ["other"]);
}

#[test]
fn a_wrong_token_is_tried_once_and_gets_nothing_from_the_mirror() {
    let (mut world, server) = served(World::new());
    world.variables.push(("WRONG".into(), "wr0ng-t0ken".into()));
    world.variables.push(("PASTED".into(), format!("{TOKEN}\r\n")));
    let origin = Origin::new(&world).served_by(&server);
    origin.start_as("right", &["--token-env", "PASTED"]).ok();
    let before = server.logins();
    let refused = origin.start(&["--token-env", "WRONG"]);
    refused.refused("CLONE_FAILED", "Authentication failed");
    assert!(!refused.stdout.contains("wr0ng-t0ken"));
    assert_eq!(server.logins(), before + 1);
    world.session("start", &["--repo", &origin.url]).refused("CLONE_FAILED", "--token-env");
    assert_eq!(world.sandboxes(), ["right"]);
}

#[test]
fn a_remote_that_cannot_be_reached_is_blocked_egress() {
    let (world, (port, _held)) = (World::new(), dead_port());
    let url = format!("http://127.0.0.1:{port}/acme/shop.git");
    world.session("start", &["--repo", &url]).refused("EGRESS_BLOCKED", &url);
}

#[test]
fn ssh_addresses_go_through_the_users_ssh_command() {
    let mut world = World::new();
    let stand_in = world.write("ssh", "for last; do :; done; exec sh -c \"git ${last#git-}\"");
    world.variables.push(("GIT_SSH_COMMAND".into(), format!("sh {}", stand_in.display())));
    world.variables.push(("GIT_SSH_VARIANT".into(), "simple".into()));
    let mut origin = Origin::new(&world);
    origin.url = format!("git@127.0.0.1:{}", origin.path);
    origin.start(&[]).ok();
    let commit = world.commit("echo work >b.txt");
    world.session("push", &[]).ok();
    assert_eq!(origin.git("rev-parse belljar/dev"), commit);
}

#[test]
fn shallow_and_sha256_repositories_work_too() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("trunk", "echo two >a.txt");
    world.host(&format!("git clone -q --depth 1 file://{} shallow", origin.path)).ok();
    let commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a";
    world.host(&format!("git init -q --object-format=sha256 long; cd long; {commit}")).ok();
    for repo in ["shallow", "long"] {
        world.session("start", &["--repo", repo]).ok();
        let commit = world.commit("git fsck && echo work >b.txt");
        world.session("push", &[]).ok();
        assert_eq!(world.host(&format!("git -C {repo} rev-parse belljar/dev")).ok(), commit);
        world.sh("echo more >b.txt").ok();
        let bundle = text(&world.session("retire", &["--delete"]).value()["bundle"]);
        let recover = format!(
            "git clone -q {bundle} saved-{repo}; cd saved-{repo}; git fsck
             cat b.txt; git show origin/belljar/dev:b.txt"
        );
        assert_eq!(world.host(&recover).ok(), "more\nwork");
    }
}
