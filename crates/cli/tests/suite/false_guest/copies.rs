//! `cp` out of a sandbox that makes up its names and links.

use serde_json::{Value, json};

use super::impostor::{DATA, END, Impostor, frame, message};
use crate::support::{Run, World};

fn folder(name: &str) -> Vec<u8> {
    message(json!({ "directory": { "name": name, "mode": 0o7777 } }))
}

fn link(name: &str, target: &str) -> Vec<u8> {
    message(json!({ "link": { "name": name, "target": target } }))
}

fn file_start(name: impl Into<Value>) -> Vec<u8> {
    let entry = json!({ "file": { "name": name.into(), "mode": 0o6777, "modified": [0, 0] } });
    [message(entry), frame(DATA, b"planted")].concat()
}

fn file(name: impl Into<Value>) -> Vec<u8> {
    [file_start(name), end()].concat()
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
            let run = copy(&impostor, vec![folder("tree"), entry, end(), end()]);
            assert_eq!((run.status, run.stderr.lines().count()), (125, 1), "{name:.20}");
        }
    }
    copy(&impostor, vec![folder("deep"); 1000]).fails_with("256 folders deep");
    copy(&impostor, vec![folder("tree"), file_start("half")]).fails_with("ended");
    assert!(!world.exists("into/tree/half"));

    let through_links =
        [link("a", beside), folder("a"), file("kept"), end(), link("b", kept), file("b")];
    copy(&impostor, vec![folder("../beside"), through_links.concat(), end()]).ok();
    assert_eq!(
        world.host("cat into/tree/a/kept into/tree/b; find into -perm /7000").ok(),
        "plantedplanted"
    );
    // The whole tree is a link the first time, and a folder the second.
    world.host("rm -r into/tree").ok();
    copy(&impostor, vec![link("tree", beside)]).ok();
    copy(&impostor, vec![folder("tree"), file("kept"), end()]).ok();
    assert_eq!(
        world.host("ls . beside; cat beside/kept").ok(),
        ".:\nbeside\ninto\n\nbeside:\nkept\nkept"
    );
}
