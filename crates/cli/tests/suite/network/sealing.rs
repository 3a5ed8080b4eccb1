//! Secrets that are given by value, and the key that seals them.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::secrets::{CURL, VALUE};
use super::{Internet, keeper_of, on_internet};
use crate::http::client::{Answer, DEV, Server};
use crate::support::{World, eventually};

const KEYS: &str = ".local/share/belljar-keys";

fn give(server: &Server, method: &str, value: &str) -> Answer {
    server.call(&format!("{method} {DEV}"), json!({ "secrets": { "TOKEN@api.test": value } }))
}

fn serve(world: &World) -> Server {
    Server::with_policy(world, "allow.hosts = ['api.test']")
}

fn is_in_clear(world: &World) -> bool {
    !world.host(&format!("grep -rlF -D skip '{VALUE}' $BELLJAR_HOME ~")).stdout.is_empty()
}

/// Until the keeper has gone, it remembers the value.
fn stop(world: &World) {
    world.belljar(&["stop", "dev"]).ok();
    eventually("the keeper has gone", || keeper_of(world).is_none());
}

#[track_caller]
fn assert_sends(world: &World, internet: &Internet, step: &str, value: &str) {
    world.sh(&format!("{CURL} https://api.test/{step}")).ok();
    internet.assert_saw(&format!("https://api.test/{step} {value}"));
}

#[test]
fn a_value_is_sealed_and_opens_only_with_a_key_from_elsewhere() {
    on_internet(World::new(), |world, internet| {
        world.variables.push(("SSL_CERT_FILE".into(), internet.ca.clone()));
        let server = serve(world);
        give(&server, "PUT", VALUE).ok();
        assert!(!is_in_clear(world));
        let key = world.home.join(KEYS).join("secrets.key");
        assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        stop(world);
        // The state folder says where the key is.
        world.variables.push(("HOME".into(), world.outside("other-home")));
        assert_sends(world, internet, "restarted", VALUE);

        stop(world);
        std::fs::remove_file(key).unwrap();
        world.sh("true").fails_with("the secret TOKEN@api.test: no key in");
        give(&server, "PATCH", "another-value").ok();
        assert_sends(world, internet, "renewed", "another-value");
    });
}

/// As the first release left it: the value's bytes in a file that the sandbox's record names.
#[test]
fn a_value_that_was_stored_in_clear_is_sealed_and_still_works() {
    on_internet(World::new(), |world, internet| {
        let file = world.state.join("secrets/dev/value-Ab3dEf6hIj9k");
        world.variables.push(("TOKEN".into(), "unused".into()));
        world.create(&["--secret", "TOKEN@api.test", "--ca-file", &internet.ca]);
        stop(world);
        let record = world.state.join("sandboxes/dev/sandbox.json");
        let named = format!("TOKEN@api.test={}", file.display());
        world.write(&record, world.read(&record).replace("TOKEN@api.test", &named));
        world.write(file.with_file_name("lock"), "");

        for first_use in ["start", "prune", "serve"] {
            world.write(&file, VALUE);
            assert!(is_in_clear(world));
            let _server = (first_use == "serve").then(|| serve(world));
            match first_use {
                "start" => drop(world.belljar(&["start", "dev"]).ok()),
                "prune" => drop(world.belljar(&["prune"]).ok()),
                _ => eventually("the server has sealed it", || !is_in_clear(world)),
            }
            assert!(!is_in_clear(world), "{first_use}");
            stop(world);
            assert_sends(world, internet, first_use, VALUE);
            stop(world);
        }
    });
}

#[test]
fn no_sandbox_sees_the_key_even_if_it_was_running_before_there_was_one() {
    let world = World::new();
    world.write("../home/.local/share/other", "shown");
    let home = format!("{}:/mnt/home", world.home.display());
    world.belljar(&["create", "early", "--read", &home]).ok();
    give(&serve(&world), "PUT", VALUE).ok();
    assert!(world.home.join(KEYS).join("secrets.key").exists());

    let look = |top: &str| format!("cat {top}/share/other {top}/share/belljar-keys/*");
    let in_home = look("/mnt/home/.local");
    assert_eq!(world.belljar(&["exec", "early", "--", "sh", "-c", &in_home]).stdout, "shown");
    assert_eq!(world.run(&["--write", &home], &in_home).stdout, "shown");
    assert_eq!(world.run(&["--copy", "~/.local:~/copy"], &look("~/copy")).stdout, "shown");
    world.run(&["--read", &format!("~/{KEYS}")], "true").fails_with("Belljar's keys");

    let top = &world.outside("home/.local");
    let via = world.via();
    let upload =
        ["run", "--provider", "command", "--via", &via, "--workspace", top, "--", "sh", "-c"];
    assert_eq!(world.belljar(&[&upload[..], &[&look(".")]].concat()).stdout, "shown");
    let deploy = ["worker", "deploy", "jobs", top, "--id", "one", "--wait", "--", "ls", "share"];
    world.belljar(&deploy).ok();
    assert_eq!(world.belljar(&["worker", "logs", "jobs", "one"]).ok(), "other");
    let files = ["create", "files", "--provider", "files", "--workspace", top];
    world.belljar(&files).fails_with("Belljar's keys");

    let server = Server::with_policy(&world, "allow.read = ['ROOT/home']");
    let copy = |path: &str| {
        let options = json!({ "copy": [{ "host": world.home.join(path), "inside": "~/copy" }] });
        server.call("POST /v1/sandboxes", json!({ "options": options }))
    };
    copy(".local/share/other").ok();
    copy(&format!("{KEYS}/secrets.key")).denied();
}

#[test]
fn the_key_goes_where_the_variable_says_but_never_into_the_state_folder() {
    let mut world = World::new();
    world.variables.push(("BELLJAR_KEYS".into(), world.outside("state/keys")));
    let said = give(&serve(&world), "PUT", VALUE).error(400, "INVALID_ARGUMENT");
    assert!(said.contains("no place for the key") && !is_in_clear(&world), "{said}");

    world.variables.push(("BELLJAR_KEYS".into(), world.outside("keys")));
    give(&serve(&world), "PUT", VALUE).ok();
    assert!(world.exists("../keys/secrets.key") && !world.home.join(KEYS).exists());
    world.variables.clear();
    let keys = format!("{}/secrets.key", world.outside("keys"));
    world.run(&["--read", &keys], "true").fails_with("Belljar's keys");
}
