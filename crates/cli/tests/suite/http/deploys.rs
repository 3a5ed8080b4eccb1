use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use super::client::{Answer, Server, printed, text};
use crate::support::World;

const SERVE: &str = "exec python3 -m http.server -b 127.0.0.1 $PORT";

/// An archive of a folder in which shell text has run.
fn upload(world: &World, server: &Server, script: &str) -> Value {
    let packed = world.host(&format!("cd $(mktemp -d -p .); {script}; tar cz ."));
    server.send("POST /v1/uploads", &packed.bytes.0).ok()["id"].take()
}

/// Each entry is a kind, a name and a link's target, written as they are.
fn send_entries(server: &Server, entries: &[(EntryType, &str, &str)]) -> Answer {
    let mut archive = Builder::new(Vec::new());
    for (kind, name, target) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(*kind);
        header.set_mode(0o644);
        header.set_size(0);
        header.set_cksum();
        archive.append(&header, std::io::empty()).unwrap();
    }
    server.send("POST /v1/uploads", &archive.into_inner().unwrap())
}

#[test]
fn an_uploaded_app_is_served_replaced_and_rolled_back() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let deploy = |page: &str| {
        let id = upload(&world, &server, &format!("echo {page} >index.html"));
        let options = json!({ "env": { "PAGE": page } });
        let body = json!({ "upload": id, "command": SERVE, "health": "/", "options": options });
        server.call("PUT app", body).ok()
    };
    let curl = format!("curl -fsS {}", text(&deploy("one")["url"]));
    assert_eq!(world.host(&curl).ok(), "one");
    assert_eq!(deploy("two")["release"], "r2");
    assert_eq!(world.host(&curl).ok(), "two");
    server.ask("POST app/rollback").ok();
    assert_eq!(world.host(&curl).ok(), "one");
    assert_eq!(server.ask("POST app/stop").ok()["state"], "stopped");
    server.ask("POST app/restart").ok();
    assert_eq!(server.ask("GET app").ok()["health"], "healthy");
}

#[test]
fn an_uploaded_worker_keeps_its_modes_and_links_and_runs_once() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let script = "mkdir d; printf '#!/bin/sh\\nrev' >d/run; chmod 755 d/run; ln d/run same; ln -s same link; chmod 555 d";
    let body = json!({ "upload": upload(&world, &server, script), "command": ["./link"], "input": "abc\n" });
    let first = server.call("PUT workers/job", body.clone()).ok();
    assert_eq!(server.ask("POST workers/job/wait").ok()["exit_code"], 0);
    assert_eq!(printed(&server.ask("GET processes/job/logs").lines(), "stdout"), "cba\n");
    assert_eq!(
        server.call("PUT workers/job", body).ok()["deployed_at_ms"],
        first["deployed_at_ms"]
    );
    server.call("POST workers/job/relaunch", json!({ "id": "again" })).ok();
    server.ask("POST workers/again/cancel").ok();
    assert_eq!(server.ask("GET workers").ok()[1]["id"], "again");
    assert_eq!(server.ask("GET workers/job").ok()["state"], "exited");
    let unknown = json!({ "upload": "upload-0", "command": "true" });
    server.call("PUT workers/other", unknown).error(404, "NOT_FOUND");
}

#[test]
fn an_archive_can_neither_write_nor_read_outside_its_folder() {
    use EntryType::{Fifo, Link, Regular, Symlink};
    let world = World::new();
    let server = Server::start(&world, &[]);
    let (outside, private) = (world.workspace.to_str().unwrap(), world.write("private", "private"));
    let (absolute, private) = (format!("{outside}/new"), private.to_str().unwrap());
    send_entries(&server, &[(Regular, "a/new", ""), (Symlink, "link", outside)]).ok();
    for entries in [
        &[(Regular, "../../../../work/new", "")][..],
        &[(Regular, &absolute, "")],
        &[(Symlink, "link", outside), (Regular, "link/new", "")],
        &[(Symlink, "link", outside), (Symlink, "link/new", "a")],
        &[(Link, "copy", private)],
        &[(Symlink, "link", outside), (Link, "copy", "link/private")],
        &[(Symlink, ".belljarignore", private)],
        &[(Symlink, "belljar.toml", private)],
        &[(Symlink, "link", private), (Link, ".belljarignore", "link")],
        &[(Fifo, "pipe", "")],
    ] {
        send_entries(&server, entries).error(400, "INVALID_ARGUMENT");
    }
    for junk in [&b""[..], b"text", &[0x1f, 0x8b, 0], &[7; 1024]] {
        server.send("POST /v1/uploads", junk).error(400, "INVALID_ARGUMENT");
    }
    assert_eq!(world.host("ls; ls -A $BELLJAR_HOME/uploads | wc -l").ok(), "private\n1");
}

#[test]
fn uploads_are_bounded_in_size_and_in_number() {
    let world = World::new();
    let server = Server::with_policy(&world, "caps.upload = '64K'");
    let bomb = world.host("head -c 1M /dev/zero >zeros; tar cz zeros");
    server.send("POST /v1/uploads", &bomb.bytes.0).error(413, "LIMIT_EXCEEDED");
    (0..40).for_each(|_| drop(send_entries(&server, &[(EntryType::Regular, "a", "")]).ok()));
    assert_eq!(world.host("ls -A $BELLJAR_HOME/uploads | wc -l").ok(), "32");
}
