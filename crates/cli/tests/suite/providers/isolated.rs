//! What the three engines that isolate have in common.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::World;

on_engines!(
    [docker, ssh, kubernetes],
    (only_an_allowed_host_is_reached, the_workload_has_no_privileges_and_no_host_files)
);

/// Answers every request with `served`.
fn serve() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = client.write_all(b"HTTP/1.0 200 OK\r\n\r\nserved");
        }
    });
    port
}

fn only_an_allowed_host_is_reached(world: World) {
    let (allowed, other) = (serve(), serve());
    world.create(&[
        "--allow-host",
        &format!("localhost:{allowed}"),
        "--allow-host",
        "api.example.com",
    ]);
    let fetch = |port| world.sh(&format!("curl -sS localhost:{port}"));
    assert_eq!(fetch(allowed).ok(), "served");
    assert_eq!(fetch(other).status, 7);
    world.belljar(&["update", "dev", "--allow-host", &format!("localhost:{other}")]).ok();
    assert_eq!(fetch(other).ok(), "served");

    assert!(world.sh("getent hosts api.example.com").ok().starts_with("127.64."));
    let denied = world.exec(&["--json"], "getent hosts other.example.com").json();
    assert_eq!(denied["denied_hosts"], serde_json::json!(["other.example.com"]));
}

fn the_workload_has_no_privileges_and_no_host_files(world: World) {
    let private = world.write("../private", "no");
    world.create(&[]);
    let status =
        world.sh("grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2").ok();
    assert_eq!(status, "0000000000000000\n1\n2");
    assert_eq!(world.sh(&format!("test -e {}", private.display())).status, 1);
}
