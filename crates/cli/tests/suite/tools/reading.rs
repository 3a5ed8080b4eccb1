use serde_json::json;

use super::client::{Client, assert_has};
use super::saved_ways;
use crate::support::World;

for_each_provider!(
    a_file_reads_the_same_however_it_was_saved,
    pages_add_up_to_the_file,
    images_are_shown_and_other_binaries_described,
);

fn a_file_reads_the_same_however_it_was_saved(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    for (way, bytes) in saved_ways("un\n\tcafé\n") {
        world.put(way, bytes);
        let read = client.call("read_file", json!({ "path": way }));
        assert_eq!(read.text, "     1\tun\n     2\t\tcafé\n", "{way}");
        assert_eq!(
            read.data["content"].as_str().unwrap().lines().collect::<Vec<_>>(),
            ["un", "\tcafé"]
        );
        let found = client.call("grep", json!({ "pattern": "^\\scafé$", "path": way }));
        assert_eq!(found.text, format!("{way}:2:\tcafé"));
    }
}

fn pages_add_up_to_the_file(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    let lines: String = (1..=9000).map(|n| format!("línea {n}\r\n")).collect();
    let text = format!("{lines}{}\n{}\nend", "é😀".repeat(30_000), "\x1b".repeat(9000));
    world.put("long", &text);
    let (mut read, mut next) = (String::new(), json!({ "next_offset": 1 }));
    while !next["next_offset"].is_null() {
        let arguments =
            json!({ "path": "long", "offset": next["next_offset"], "column": next["next_column"] });
        let page = client.call("read_file", arguments);
        next = page.data;
        assert_eq!(
            page.text.contains(&format!("read on with offset {}", next["next_offset"])),
            !next["next_offset"].is_null()
        );
        read.push_str(next["content"].as_str().unwrap());
    }
    assert!(read == text);

    let two = client.call("read_file", json!({ "path": "long", "offset": 8000, "limit": 2 }));
    let expected = "  8000\tlínea 8000\n  8001\tlínea 8001\n[… 1002 more lines of 9003; read on with offset 8002 …]";
    assert_eq!(two.text, expected);
    assert_has(
        &client.call("read_file", json!({ "path": "long", "offset": u64::MAX })).text,
        "9003 lines",
    );
}

fn images_are_shown_and_other_binaries_described(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    world.put("picture", b"\x89PNG\r\n\x1a\n\0");
    let image = &client.call("read_file", json!({ "path": "picture" })).whole["content"][1];
    assert_eq!(image, &json!({ "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoA" }));
    world.put("program", b"\x7fELF\0\0");
    assert_has(
        &client.call("read_file", json!({ "path": "program" })).text,
        "application/x-elf, 6 bytes",
    );
    client.sh("mkfifo pipe; : >empty; truncate -s 5M picture");
    assert_has(&client.call("read_file", json!({ "path": "picture" })).text, "is not shown");
    assert_has(
        &client.fail("read_file", json!({ "path": "pipe" }), "INVALID_ARGUMENT"),
        "not a regular file",
    );
    assert_eq!(client.call("read_file", json!({ "path": "empty" })).text, "The file is empty.");
}

#[test]
fn the_tools_see_what_commands_see() {
    let world = World::new();
    world.write("secret.txt", "token");
    world.write("open.txt", "token");
    world.write(world.outside("unshared"), "token");
    let shared = world.write(world.outside("shared/notes"), "token");
    let mut client =
        Client::start(&world, &["--hide", "secret.txt", "--read", &world.outside("shared")]);

    assert_eq!(client.call("read_file", json!({ "path": "secret.txt" })).data["content"], "");
    let found = client.call("grep", json!({ "pattern": "token" }));
    assert_eq!(found.text, "open.txt:1:token");
    client.fail("write_file", json!({ "path": "secret.txt", "content": "" }), "PERMISSION_DENIED");
    client.fail("read_file", json!({ "path": "../unshared" }), "NOT_FOUND");

    assert_eq!(client.call("read_file", json!({ "path": shared })).data["content"], "token");
    let edit = json!({ "path": shared, "old_string": "token", "new_string": "" });
    assert_has(
        &client.fail("edit_file", edit, "PERMISSION_DENIED"),
        "this path is read-only in the sandbox",
    );
    client.call("write_file", json!({ "path": "~/private", "content": "inside" }));
    assert_eq!(client.sh("cat ~/private").data["stdout"], "inside");
    assert!(!world.home.join("private").exists());
    assert_eq!([world.read("secret.txt"), world.read(shared)], ["token", "token"]);
}
