//! Restarts, shutdowns and temporary sandboxes.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::{DEV, Server, printed, text};
use crate::support::{Background, World, eventually, processes_with};

fn has_sandbox(world: &World, name: &str) -> bool {
    world.state.join("sandboxes").join(name).exists()
}

fn create_temporary(server: &Server, name: &str) {
    server.call("POST /v1/sandboxes", json!({ "name": name, "temporary": true })).ok();
}

#[test]
fn a_restart_keeps_every_lasting_sandbox_and_process_and_no_temporary_one() {
    let world = World::new();
    let mut server = Server::with_dev(&world);
    let id = server.spawn("cat");
    let url = server.ask("PUT ports/8000").ok()["url"].take();
    for ending in [Signal::TERM, Signal::KILL] {
        server.send(&format!("POST processes/{id}/stdin"), b"line\n").ok();
        create_temporary(&server, "brief");
        server.process.signal(ending);
        server.process.finish();
        eventually("the temporary one is gone", || !has_sandbox(&world, "brief"));
        server = Server::start(&world, &[]);
        assert_eq!(server.ask(&format!("GET processes/{id}")).ok()["state"], "running");
    }
    server.send(&format!("POST processes/{id}/stdin?close=true"), b"end\n").ok();
    let log = server.ask(&format!("GET processes/{id}/logs?follow=true")).lines();
    assert_eq!(printed(&log, "stdout"), "line\nline\nend\n");
    assert_eq!(server.ask("GET ports").ok()[0]["url"], url);
}

#[test]
fn a_shutdown_lets_commands_finish_and_ends_what_only_watches() {
    let world = World::new();
    let server = Server::start(&world, &["--drain-timeout", "10m"]);
    create_temporary(&server, "dev");
    let id = server.spawn("cat");
    let followed = server.ask(&format!("GET processes/{id}/logs?follow=true"));
    let (mut lease, mut idle, _unused) =
        (server.socket("lease"), server.socket("exec"), server.connect());
    let script = "until [ -e go ]; do sleep .02; done; echo finished";
    let working = server.call("POST exec/stream", json!({ "command": script }));

    server.process.signal(Signal::TERM);
    for last in [followed.lines().pop().unwrap(), lease.expect("error"), idle.expect("error")] {
        assert_eq!(last["error"]["code"], "PROVIDER_UNAVAILABLE");
    }
    world.sh("touch go");
    assert_eq!(printed(&working.lines(), "stdout"), "finished\n");
    server.process.finish().ok();
    assert!(!has_sandbox(&world, "dev"));
}

#[test]
fn a_command_that_outlasts_the_drain_is_ended_and_its_client_told() {
    let world = World::new();
    let server = Server::start(&world, &["--drain-timeout", "10ms"]);
    server.create("dev", json!({}));
    let sleep = world.unique_sleep();
    std::thread::scope(|scope| {
        let client = scope.spawn(|| server.call("POST exec", json!({ "command": sleep })));
        eventually("it runs", || !processes_with(&sleep).is_empty());
        server.process.signal(Signal::INT);
        client.join().unwrap().error(503, "PROVIDER_UNAVAILABLE");
    });
    server.process.finish().ok();
    eventually("it has ended", || processes_with(&sleep).is_empty());
}

#[test]
fn a_temporary_sandbox_goes_with_its_last_lease() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    create_temporary(&server, "dev");
    let [mut first, second] = [(); 2].map(|()| server.socket("lease"));
    first.0.close(None).unwrap();
    while first.0.read().is_ok() {}
    server.sh("true");
    drop(second);
    eventually("it is gone", || !has_sandbox(&world, "dev"));
}

#[test]
fn a_lasting_sandbox_that_took_a_temporary_ones_name_stays() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    create_temporary(&server, "dev");
    let lease = server.socket("lease");
    world.belljar(&["rm", "dev"]).ok();
    world.create(&["--no-workspace"]);
    drop(lease);
    server.ask(&format!("GET {DEV}")).ok();
    server.process.signal(Signal::TERM);
    server.process.finish().ok();
    world.sh("true").ok();
}

#[test]
fn a_private_server_ignores_ctrl_c_and_leaves_nothing_when_its_parent_goes() {
    let world = World::new();
    let folder = world.mkdir(world.outside("belljar-private"));
    let socket = format!("{}/api.sock", folder.display());
    let words = ["serve", "--socket", &socket, "--unrestricted", "--until-stdin-closes", "--json"];
    let mut process = Background::start(world.command(&words).stdin(Stdio::piped()));
    let ready: Value = serde_json::from_str(&process.line()).unwrap();
    assert_eq!(ready, json!({ "url": null, "socket": socket, "token_file": null }));
    process.signal(Signal::INT);
    let curl = format!("curl -fsS --unix-socket {socket} localhost/v1/sandboxes");
    let made = world.host(&format!("{curl} -d '{{\"temporary\":true}}'")).json();
    drop(process.child.stdin.take());
    process.finish().ok();
    assert!(!folder.exists() && !has_sandbox(&world, text(&made["name"])));
}

#[test]
fn a_private_server_whose_parent_has_gone_already_leaves_no_socket() {
    let world = World::new();
    let folder = world.mkdir(world.outside("belljar-private"));
    let socket = world.outside("belljar-private/socket");
    let mut serve = world.command(&["serve", "--socket", &socket, "--until-stdin-closes"]);
    // Shut down, because another test's fork could hold the parent's end open for a moment.
    let (_parent, stdout) = std::os::unix::net::UnixStream::pair().unwrap();
    stdout.shutdown(std::net::Shutdown::Write).unwrap();
    let ended = serve.stdout(std::os::fd::OwnedFd::from(stdout)).output().unwrap();
    assert!(ended.status.success() && !folder.exists(), "{ended:?}");
}
