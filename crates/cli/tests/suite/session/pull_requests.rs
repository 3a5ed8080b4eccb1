use serde_json::json;

use super::github::Mishap;
use super::origin::{Answer, Origin, Sessions, served};
use super::server::{TOKEN, dead_port};
use crate::support::{World, skip};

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
    open(&["--github-api", &format!("http://127.0.0.1:{port}")])
        .refused("EGRESS_BLOCKED", "--github-api");
    assert_eq!(origin.git("branch --list 'belljar/*'"), "");
    open(&["--github-api", &api, "--token-env", "GIT_TOKEN"]).ok();
}

#[test]
fn rate_limits_and_server_errors_are_waited_out_and_open_one_pull_request() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    origin.start(&[]).ok();
    world.commit("echo work >b.txt");
    let spent = |seconds| {
        let reset = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds;
        Mishap::RateLimit(
            403,
            format!("x-ratelimit-remaining: 0\r\nx-ratelimit-reset: {reset}\r\n"),
        )
    };
    server.state().github.mishaps.push_back(spent(3000));
    let refused = world.session("pr", &["--title", "Work"]);
    refused.refused("PR_FAILED", "rate limit: try again in ");
    assert!(!refused.stdout.contains("token"), "{refused:?}");

    server.state().github.mishaps.extend([
        spent(1),
        Mishap::RateLimit(429, "retry-after: 1\r\n".into()),
        Mishap::Gateway { is_made: false },
        Mishap::Gateway { is_made: true },
    ]);
    assert_eq!(world.session("pr", &["--title", "Work"]).value()["number"], 1);
    let state = server.state();
    let posts =
        state.requests.iter().filter(|it| it.method == "POST" && it.path.ends_with("pulls"));
    assert_eq!((posts.count(), state.github.pulls.len()), (5, 1));
}

#[test]
fn the_api_is_found_behind_an_ssh_alias_or_a_rewritten_address() {
    let (mut world, server) = served(World::new());
    Origin::new(&world);
    // The real ssh reads the configuration, and Git's commands run here.
    let (settings, remotes) = (world.outside("ssh_config"), world.outside("remotes"));
    let ssh = format!(
        "#!/bin/sh\n[ $1 != -G ] || exec /usr/bin/ssh -F {settings} \"$@\"
         for last; do :; done; cd {remotes}; exec sh -c \"$last\""
    );
    world.write("../bin/ssh", ssh);
    world.host("chmod +x ../bin/ssh; git config --global url.git@work:.insteadOf short:").ok();
    world.variables.push(("PATH".into(), format!("{}:/usr/bin:/bin", world.outside("bin"))));
    world.variables.push(("HTTPS_PROXY".into(), server.url()));
    world.session("start", &["--repo", "short:acme/shop.git"]).ok();
    for (host, api) in [
        ("ssh.github.com", "api.github.com:443"),
        ("acme.ghe.com", "api.acme.ghe.com:443"),
        ("git.example.com", "git.example.com:443"),
    ] {
        world.write(&settings, format!("Host work\n  HostName {host}\n"));
        world.session("pr", &["--title", "Work"]).refused("EGRESS_BLOCKED", "--github-api");
        assert_eq!(server.state().requests.pop().unwrap().path, api);
    }
}

#[test]
fn what_the_user_includes_for_one_organisation_applies() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    if world.git_version() < (2, 36) {
        return skip("hasconfig needs Git 2.36");
    }
    let helper = format!("!echo username=x-access-token; echo password={TOKEN}; :");
    let settings =
        format!("[credential]\nhelper = \"{helper}\"\n[user]\nemail = work@example.com\n");
    world.write(world.home.join("acme"), settings);
    let condition = format!("hasconfig:remote.*.url:{}/acme/**", server.url());
    world.write(
        world.home.join(".gitconfig"),
        format!("[includeIf \"{condition}\"]\npath = acme\n"),
    );
    world.session("start", &["--repo", &origin.url]).ok();
    world.commit("echo work >b.txt");
    world.session("pr", &["--title", "Work"]).ok();
    assert_eq!(origin.git("log -1 --format=%ae belljar/dev"), "work@example.com");
}
