//! Allowing and denying while a sandbox runs, and what a denied program is told.

use serde_json::json;

use super::{denied, on_internet};
use crate::events::{events, recorded};
use crate::support::{Background, World, eventually};

for_each_isolating_provider!(
    a_denied_request_is_told_what_to_ask_for_and_works_once_that_is_run,
    under_ask_a_connection_waits_for_allow_or_deny_or_its_time,
);

fn a_denied_request_is_told_what_to_ask_for_and_works_once_that_is_run(world: World) {
    on_internet(world, |world, internet| {
        let quiet = ["--quiet-host", "*.wild.test"];
        world.create(
            &[&["--allow-host", "api.test", "--ca-file", &internet.ca][..], &quiet].concat(),
        );
        let advice = "ask the user to run `belljar allow dev other.test`";
        for url in
            ["http://other.test", "https://other.test", "--data-binary @/bin/sh https://other.test"]
        {
            let answer = world.sh(&format!("curl -sS -w '%{{http_code}}' {url}")).ok();
            assert!(
                answer.contains("Belljar") && answer.contains(advice) && answer.ends_with("403"),
                "{answer}"
            );
        }
        world.sh("git ls-remote https://other.test/repo.git").fails_with(advice);
        world
            .sh("python3 -c 'import urllib.request as u; u.urlopen(\"https://other.test\")'")
            .fails_with(advice);
        assert_eq!(denied(world, "curl a.wild.test"), json!([]));
        for name in ["other.test", "wild.test"] {
            internet.assert_never_saw(name);
        }

        world.belljar(&["allow", "dev", "other.test"]).ok();
        assert_eq!(world.sh("curl -sS https://other.test").ok(), "hello");
        world.belljar(&["deny", "dev", "other.test"]).ok();
        assert_eq!(denied(world, "curl other.test"), json!(["other.test"]));
        world.belljar(&["deny", "dev", "other.test", "--json"]).error("NOT_FOUND");

        let mut denials = recorded(world, "denied", &["host", "reason", "quiet"]);
        denials.dedup();
        let expected = ["other.test host_not_allowed false", "a.wild.test host_not_allowed true"];
        assert_eq!(denials[..2], expected);
        assert_eq!(
            recorded(world, "connection", &["host", "port", "rule"]),
            ["other.test 443 other.test"]
        );
        assert_eq!(recorded(world, "hosts_allowed", &["hosts"]), [r#"["other.test"]"#]);
        assert!(events(world, &["--denied"]).iter().all(|event| event["kind"] == "denied"));
    });
}

fn waiting_for(world: &World, host: &str) -> Background {
    let client =
        world.background(&["exec", "dev", "--", "curl", "-sS", &format!("https://{host}")]);
    eventually("it waits", || world.belljar(&["allow", "dev", "--json"]).json()[0]["host"] == host);
    client
}

fn under_ask_a_connection_waits_for_allow_or_deny_or_its_time(world: World) {
    on_internet(world, |world, internet| {
        world.create(&[
            "--ask",
            "--ask-timeout",
            "5m",
            "--quiet-host",
            "far.test",
            "--ca-file",
            &internet.ca,
        ]);
        let client = waiting_for(world, "api.test");
        internet.assert_never_saw("api.test");
        world.belljar(&["allow", "dev", "api.test"]).ok();
        let allowed = client.finish();
        assert!(allowed.ok() == "hello" && !allowed.stderr.contains("denied"), "{allowed:?}");

        let client = waiting_for(world, "other.test");
        world.belljar(&["deny", "dev", "other.test"]).ok();
        assert!(client.finish().ok().contains("the user said no"));
        assert!(world.sh("curl -sS other.test").ok().contains("the user said no"));
        assert!(world.sh("curl -sS far.test").ok().contains("not an allowed host"));

        world.belljar(&["update", "dev", "--ask-timeout", "100ms"]).ok();
        assert_eq!(denied(world, "curl a.wild.test"), json!(["a.wild.test"]));
        assert_eq!(recorded(world, "denied", &["reason"]).last().unwrap(), "unanswered");
        assert_eq!(recorded(world, "asked", &["host"]), ["api.test", "other.test", "a.wild.test"]);
        assert_eq!(world.belljar(&["allow", "dev", "--json"]).json(), json!([]));
        internet.assert_never_saw("other.test");
    });
}

#[test]
fn an_unnamed_run_that_asks_names_the_command_that_answers() {
    on_internet(World::new(), |world, _| {
        let mut run = world.host_command("sh");
        let script = "$0 run --ask --ask-timeout 5m -- curl -sS api.test 2>&1";
        let mut client = Background::start(run.args(["-c", script]).arg(&world.binary));
        let line = client.line();
        let command: Vec<_> = line.split('`').nth(1).unwrap().split(' ').skip(1).collect();
        world.belljar(&command).ok();
        assert_eq!(client.finish().ok(), "hello");
    });
}

#[test]
fn a_saved_host_joins_the_projects_file_and_needs_no_further_trust() {
    let world = World::new();
    let save = |host| world.belljar(&["allow", "dev", host, "--save"]);
    let hosts_of =
        |name| world.belljar(&["create", name, "--json"]).json()["options"]["allow_host"].take();
    world.create(&[]);
    save("A.test").ok();
    save("a.test").ok();
    assert_eq!(world.read("belljar.toml"), "allow-host = [\"a.test\"]\n");
    assert_eq!(hosts_of("second"), json!(["a.test"]));

    for (before, after) in [
        (
            "# Ours\nhide = ['.env']\n\n[label]\na = 'b'\n",
            "# Ours\nhide = ['.env']\nallow-host = [\"b.test\"]\n\n[label]\na = 'b'\n",
        ),
        (
            "\u{feff}allow_host = 'a.test' # one\r\n",
            "\u{feff}allow_host = ['a.test', \"b.test\"] # one\r\n",
        ),
        (
            "allow-host = [\n  'a.test', # one\n]\n",
            "allow-host = [\n  'a.test', # one\n  \"b.test\",\n]\n",
        ),
    ] {
        world.write("belljar.toml", before);
        world.belljar(&["trust"]).ok();
        save("b.test").ok();
        assert_eq!(world.read("belljar.toml"), after);
    }
    assert_eq!(hosts_of("third"), json!(["a.test", "b.test"]));

    world.write("belljar.toml", "network = 'host'\n");
    save("c.test").fails_with("is not trusted");
    assert_eq!(world.read("belljar.toml"), "network = 'host'\n");
    world.belljar(&["run", "--json", "--", "true"]).error("PERMISSION_DENIED");
}

#[test]
fn many_denied_names_take_few_ports_and_give_them_back() {
    const LOOK_UP: &str = "import socket\nfor n in range(600): socket.gethostbyname(f'n{n}.test')";
    on_internet(World::new(), |world, _| {
        world.create(&["--allow-host", "localhost:1"]);
        world.belljar(&["exec", "dev", "--", "python3", "-c", LOOK_UP]).ok();
        let listeners = || world.sh("grep -c ':0050 .* 0A ' /proc/net/tcp").stdout;
        assert!(listeners().trim().parse::<u32>().unwrap() <= 64);
        eventually("a program could take port 80", || listeners() == "0\n");
    });
}
