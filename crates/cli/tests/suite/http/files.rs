use std::io::Write;

use serde_json::json;

use super::client::Server;
use crate::support::{World, eventually};

#[test]
fn a_files_bytes_and_its_name_arrive_exactly() {
    let world = World::new();
    let server = Server::with_dev(&world);
    let bytes: Vec<u8> = (0..3_000_000u32).map(|index| (index % 251) as u8).collect();
    let path = "new/a%20b%26%C3%A9";
    server.send(&format!("PUT files?path={path}&mode=755"), &bytes).ok();
    assert_eq!(server.sh("stat -c '%a %s' 'new/a b&é'"), "755 3000000");
    let answer = server.ask(&format!("GET files?path={path}&offset=7"));
    assert!(answer.head.contains("nosniff") && answer.bytes() == bytes[7..]);

    server.call("POST files/mkdir", json!({ "path": "x/y" })).ok();
    server.call("POST files/rename", json!({ "from": "new/a b&é", "to": "x/z" })).ok();
    let listed = server.ask("GET files/list?path=x").ok();
    assert_eq!(
        [&listed[0]["name"], &listed[0]["kind"], &listed[1]["name"]],
        ["y", "directory", "z"]
    );
    server.sh("ln -s x link");
    let kind = |query| server.ask(&format!("GET files/stat?path=link{query}")).ok()["kind"].take();
    assert_eq!(["", "&follow=false"].map(kind), ["directory", "symlink"]);
    server.ask("DELETE files?path=x&recursive=true").ok();
    assert_eq!(server.sh("ls"), "link\nnew");
}

#[test]
fn each_file_error_has_its_code_and_status() {
    let world = World::new();
    let server = Server::with_dev(&world);
    server.sh("mkdir d; touch d/f; ln -s loop loop");
    for (route, status, code) in [
        ("GET files?path=none", 404, "NOT_FOUND"),
        ("PUT files?path=d/f&create_new=true", 409, "ALREADY_EXISTS"),
        ("PUT files?path=/usr/new", 403, "PERMISSION_DENIED"),
        ("DELETE files?path=d", 409, "CONFLICT"),
        ("GET files?path=d", 400, "INVALID_ARGUMENT"),
        ("GET files/list?path=d/f", 400, "INVALID_ARGUMENT"),
        ("PUT files?path=a&mode=999", 400, "INVALID_ARGUMENT"),
        ("GET files?path=loop", 422, "IO_ERROR"),
    ] {
        server.ask(route).error(status, code);
    }
}

#[test]
fn a_write_that_is_cut_short_leaves_the_old_file() {
    let world = World::new();
    let server = Server::with_dev(&world);
    server.send("PUT files?path=a", b"old").ok();
    let mut stream = server.begin("PUT files?path=a", "Content-Length: 100\r\n");
    stream.write_all(b"new").unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let _ = std::io::Read::read_to_end(&mut stream, &mut Vec::new());
    eventually("only the old file is there", || server.sh("ls -A; cat a") == "a\nold");
}

#[test]
fn files_are_appended_to_copied_and_resolved() {
    let world = World::new();
    let server = Server::with_dev(&world);
    server.sh("mkdir d; printf 1 >d/f; ln -s f d/link");
    server.send("PUT files?path=d/link&append=true", b"2").ok();
    server.call("POST files/copy", json!({ "from": "d", "to": "e" })).ok();
    assert_eq!(server.ask("GET files?path=e/f").text(), "12");
    assert_eq!(server.ask("GET files/list?path=e").ok()[1]["target"], "f");
    assert_eq!(server.ask("GET files/real-path?path=e/link").ok()["path"], "/workspace/e/f");
}

#[test]
fn only_a_checkpoint_that_is_served_can_be_replaced() {
    let world = World::new();
    let server = Server::with_dev(&world);
    world.belljar(&["create", "operator", "--overlay"]).ok();
    world.belljar(&["checkpoint", "create", "operator", "theirs"]).ok();
    let replace = |name| server.call("POST checkpoints", json!({ "name": name, "replace": true }));
    replace("theirs").denied();
    for text in ["1", "2"] {
        server.send("PUT files?path=a", text.as_bytes()).ok();
        replace("ours").ok();
    }
    server.call("POST restore", json!({ "checkpoint": "ours" })).ok();
    assert_eq!(server.sh("cat a"), "2");
}
