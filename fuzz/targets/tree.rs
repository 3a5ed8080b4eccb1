//! No stream of entries writes outside the destination. Every name and link that the fuzzer can
//! choose stays within a temporary folder, even if the receiver were to follow it.
#![no_main]

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use belljar_wire::blocking::Connection;
use belljar_wire::{Kind, header, tree};
use serde_json::{Value, json};

/// All of them fit in a socket's buffer.
const MOST_ENTRIES: usize = 24;

fn frame(kind: Kind, payload: &[u8]) -> Vec<u8> {
    [&header(kind, payload.len())[..], payload].concat()
}

fn entry([kind, name, detail]: [u8; 3], outside: &Path) -> Vec<u8> {
    let places = [outside.to_owned(), outside.join("kept"), outside.join("new")];
    let mut names = ["a", "b", "a/b", "a/kept", ".", "", "a\0b"].map(Value::from).to_vec();
    names.extend(places.iter().map(|place| json!(place)));
    let pick = |byte: u8| &names[usize::from(byte) % names.len()];
    let (name, mode) = (pick(name), u32::from(detail) << 8 | 0o700);
    let message = |value: Value| frame(Kind::Message, value.to_string().as_bytes());
    let modified = [i64::from(detail) << 56, i64::from(kind >> 4) << 27];
    let edit = |entry: Value| message(json!([name, entry, false]));
    match kind % 6 {
        0 => edit(json!({ "folder": { "mode": mode } })),
        1 => edit(json!({ "link": { "target": pick(detail) } })),
        2 => {
            let file = json!({ "mode": mode, "size": 7, "modified": modified, "changed": [0, 0] });
            let (data, end) = (frame(Kind::Data, b"planted"), frame(Kind::End, b""));
            [edit(json!({ "file": file })), message(json!(detail)), data, end.clone(), end].concat()
        }
        5 => edit(Value::Null),
        3 => frame(Kind::Data, b"stray"),
        _ => frame(Kind::End, b""),
    }
}

fn assert_plain(path: &Path) {
    let Ok(metadata) = path.symlink_metadata() else { return };
    assert_eq!(metadata.permissions().mode() & 0o6000, 0, "{path:?}");
    if metadata.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| assert_plain(&entry.unwrap().path()));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let top = tempfile::tempdir().unwrap();
    let (outside, destination) = (top.path().join("outside"), top.path().join("in"));
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("kept"), "kept").unwrap();
    let entries = input.as_chunks().0.iter().take(MOST_ENTRIES);
    let stream: Vec<_> = entries.flat_map(|bytes| entry(*bytes, &outside)).collect();
    let (near, mut far) = UnixStream::pair().unwrap();
    far.write_all(&stream).unwrap();
    drop(far);

    // Each tree merges with what the one before it left.
    let mut sender = Connection::new(near);
    while tree::receive(&mut sender, &destination, &mut |_| {}).is_ok() {}
    assert_eq!(fs::read(outside.join("kept")).unwrap(), b"kept");
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert!(fs::read_dir(top.path()).unwrap().count() <= 2);
    assert_plain(&destination);
});
