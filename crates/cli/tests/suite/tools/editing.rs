use serde_json::{Value, json};

use super::client::{Client, assert_has};
use super::saved_ways;
use crate::support::World;

for_each_provider!(
    a_file_keeps_its_mode_and_its_link,
    an_edit_changes_only_the_bytes_that_it_must,
    twenty_edits_at_once_all_land,
    a_failed_edit_is_explained_and_changes_nothing,
    an_odd_name_is_written_read_listed_and_deleted_exactly,
);

pub fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({ "path": path, "old_string": old, "new_string": new })
}

fn an_edit_changes_only_the_bytes_that_it_must(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    let mut edited = |before: &[u8], old, new| {
        world.put("f", before);
        client.call("edit_file", edit("f", old, new));
        world.get("f")
    };
    assert_eq!(edited(b"a\r\nb\r\nc\n", "a\nb", "a\nB"), b"a\r\nB\r\nc\n");
    assert_eq!(edited(b"a\r\nb\r\n", "a\r\nb", "a\r\nB"), b"a\r\nB\r\n");
    assert_eq!(edited(b"k=1\ncaf\xe9\n", "k=1", "k=2"), b"k=2\ncaf\xe9\n");
    assert_eq!(edited(b"a caf\xe9 b", "a caf\u{fffd} b", "x caf\u{fffd} y"), b"x caf\xe9 y");
    let ways = saved_ways("un\ncafé\nfin\n").into_iter().zip(saved_ways("un\ndéjà\nthé\nfin\n"));
    for ((way, before), (_, after)) in ways {
        assert_eq!(edited(&before, "un\ncafé", "un\ndéjà\nthé"), after, "{way}");
    }
}

fn a_file_keeps_its_mode_and_its_link(world: World) {
    let mut client = Client::start(&world, &[]);
    client.sh("echo 'echo one' >run; chmod 755 run; ln -s run link");
    client.call("edit_file", edit("link", "one", "two"));
    assert_eq!(client.sh("./run; readlink link").data["stdout"], "two\nrun\n");
    client.call("write_file", json!({ "path": "run", "content": "echo three" }));
    let facts = client.call("file_stat", json!({ "path": "link" })).data;
    assert_eq!(
        (&facts["mode"], &facts["size"], &facts["is_link"]),
        (&json!("755"), &json!(10), &json!(true))
    );
}

fn twenty_edits_at_once_all_land(world: World) {
    let lines = |word: &str| (0..20).map(|n| format!("{word} {n};\n")).collect::<String>();
    for options in [&[][..], &["--read-before-write"]] {
        let mut client = Client::start(&world, &[&["--sandbox", "dev"], options].concat());
        world.put("f", lines("old"));
        client.call("read_file", json!({ "path": "f" }));
        let begin = |n: usize| {
            client.begin(
                "edit_file",
                edit(["f", "./f"][n % 2], &format!("old {n};"), &format!("new {n};")),
            )
        };
        for id in (0..20).map(begin).collect::<Vec<_>>() {
            client.answer(id).ok();
        }
        assert_eq!(world.get("f"), lines("new").as_bytes());
    }
}

fn a_failed_edit_is_explained_and_changes_nothing(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    let text = "def f():\n\treturn 1\ndef g():\n\treturn 1\n";
    world.put("f", text);
    let missing = client.fail("edit_file", edit("f", "def g():\n    return 1", "x"), "NOT_FOUND");
    assert_has(&missing, r#"line 4 differs in whitespace: it is "\treturn 1""#);
    let mut ambiguous = edit("f", "return 1", "return 2");
    assert_has(&client.fail("edit_file", ambiguous.clone(), "CONFLICT"), "2 times, at lines 2, 4");
    client.fail("edit_file", edit("f", "", "x"), "INVALID_ARGUMENT");
    client.fail(
        "write_file",
        json!({ "path": "f", "content": "", "overwrite": false }),
        "ALREADY_EXISTS",
    );
    assert_eq!(world.get("f"), text.as_bytes());
    ambiguous["replace_all"] = true.into();
    assert_eq!(client.call("edit_file", ambiguous).data["replacements"], 2);

    world.put("latin", b"caf\xe9");
    assert_has(
        &client.fail("edit_file", edit("latin", "caf", "\u{fffd}caf"), "INVALID_ARGUMENT"),
        "not UTF-8",
    );
    client.sh("echo start >large; truncate -s 65M large");
    assert_has(&client.fail("edit_file", edit("large", "start", "x"), "LIMIT_EXCEEDED"), "64 MiB");
}

fn an_odd_name_is_written_read_listed_and_deleted_exactly(world: World) {
    let (mut client, path) = (Client::start(&world, &["--sandbox", "dev"]), "my dir/it's é.txt");
    client.call("write_file", json!({ "path": path, "content": "$x\r\n" }));
    assert_eq!(world.get(path), b"$x\r\n");
    assert_eq!(
        client.call("read_file", json!({ "path": path })).data,
        json!({ "content": "$x\r\n" })
    );
    assert_eq!(client.call("list_files", json!({ "path": "my dir" })).text, path);
    assert_has(&client.fail("delete", json!({ "path": "my dir" }), "CONFLICT"), "set recursive");
    client.fail("delete", json!({ "path": ".", "recursive": true }), "PERMISSION_DENIED");
    client.call("delete", json!({ "path": "my dir", "recursive": true }));
    assert_eq!(world.sh("ls").ok(), "");
}
