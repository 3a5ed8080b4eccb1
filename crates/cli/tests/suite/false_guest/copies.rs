//! `cp` out of a sandbox that makes up its names and links.

use serde_json::{Value, json};

use super::impostor::{DATA, END, Impostor, frame, message};
use crate::support::{Run, World};

fn edit(path: &str, entry: Value) -> Vec<u8> {
    message(json!([path, entry, false]))
}

fn folder(path: &str) -> Vec<u8> {
    edit(path, json!({ "folder": { "mode": 0o7777 } }))
}

fn link(path: &str, target: &str) -> Vec<u8> {
    edit(path, json!({ "link": { "target": target } }))
}

fn file_start(path: &str) -> Vec<u8> {
    let file = json!({ "mode": 0o6777, "size": 7, "modified": [0, 0], "changed": [0, 0] });
    [edit(path, json!({ "file": file })), message(json!(0)), frame(DATA, b"planted")].concat()
}

fn file(path: &str) -> Vec<u8> {
    [file_start(path), end(), end()].concat()
}

fn end() -> Vec<u8> {
    frame(END, b"")
}

fn copy(impostor: &Impostor<'_>, entries: Vec<Vec<u8>>) -> Run {
    let facts = json!({ "kind": "directory", "size": 0, "mode": 0, "modified_at_ms": 0 });
    impostor.answer(move |line| line.send(&[message(facts.clone()), entries.concat()]));
    impostor.call("cp dev:tree into")
}

#[test]
fn nothing_is_written_outside_the_destination() {
    let world = World::new();
    world.create(&["--no-workspace"]);
    let (impostor, beside) = (Impostor::of(&world), world.mkdir("beside"));
    let (kept, beside) = (world.write("beside/kept", "kept"), beside.to_str().unwrap());
    let kept = kept.to_str().unwrap();
    world.mkdir("into");

    for name in [kept, "../../beside/kept", "..", ".", "", "a\0b", &"x".repeat(5000)] {
        for entry in [file(name), folder(name), link(name, "x")] {
            let run = copy(&impostor, vec![folder("tree"), entry, end()]);
            assert_eq!((run.status, run.stderr.lines().count()), (125, 1), "{name:.20}");
        }
    }
    let deep = (0..300).map(|depth| folder(&vec!["d"; depth].join("/")));
    copy(&impostor, deep.collect()).fails_with("256 folders deep");
    copy(&impostor, vec![folder("tree"), file_start("half")]).fails_with("ended");
    assert!(!world.exists("into/tree/half"));

    copy(&impostor, vec![folder("tree"), link("a", beside), file("a/kept"), end()])
        .fails_with("Not a directory");
    let through_links =
        [link("a", beside), folder("a"), file("a/kept"), link("b", kept), file("b")];
    copy(&impostor, vec![folder("../beside"), through_links.concat(), end()]).ok();
    assert_eq!(
        world.host("cat into/tree/a/kept into/tree/b; find into -perm /7000").ok(),
        "plantedplanted"
    );
    // The whole tree is a link the first time, and a folder the second.
    world.host("rm -r into/tree").ok();
    copy(&impostor, vec![link("tree", beside), end()]).ok();
    copy(&impostor, vec![folder("tree"), file("kept"), end()]).ok();
    assert_eq!(
        world.host("ls . beside; cat beside/kept").ok(),
        ".:\nbeside\ninto\n\nbeside:\nkept\nkept"
    );
}
