//! Answers without an end are refused, or passed on in bounded memory.

use serde_json::{Value, json};

use super::impostor::{DATA, Impostor, Line, MESSAGE, frame, message};
use crate::support::World;

fn process(id: &str) -> Value {
    json!({
        "id": id, "command": [], "state": "running", "duration_ms": 0, "cpu_ms": 0,
        "peak_memory_bytes": 0, "denied_hosts": [], "started_at_ms": 0, "restarts": 0,
    })
}

fn data() -> Vec<u8> {
    frame(DATA, &[b'x'; 1 << 16])
}

fn world() -> World {
    let world = World::new();
    world.create(&["--no-workspace", "--log-size", "1M"]);
    world
}

/// Calls of this `kind` get `first`, and then `repeated` without end.
fn flood(impostor: &Impostor<'_>, kind: &'static str, first: Vec<Vec<u8>>, repeated: Vec<u8>) {
    impostor.answer(move |line: &mut Line| match line.is(kind) {
        true => line.send(&first).and_then(|()| line.flood(std::slice::from_ref(&repeated))),
        false => line.relay_honestly(),
    });
}

#[test]
fn an_endless_list_or_log_is_refused() {
    let world = world();
    let (impostor, ready) = (Impostor::of(&world), || vec![message(Value::Null)]);
    flood(&impostor, "list", ready(), message(process(&"x".repeat(1 << 20))));
    impostor.call("ps dev --json").error("LIMIT_EXCEEDED");
    flood(&impostor, "logs", ready(), data());
    impostor.call("logs dev p1 --json").error("LIMIT_EXCEEDED");

    let facts = json!({ "kind": "file", "size": 0, "mode": 0, "modified_at_ms": 0 });
    flood(&impostor, "file", ready(), message(json!(["x".repeat(1 << 20), facts])));
    let files = world.library().open("dev").unwrap().files().unwrap();
    let refusal = crate::support::block_on(files.list(".")).map(drop).unwrap_err();
    assert_eq!(refusal.code(), belljar::ErrorCode::LimitExceeded);
}

#[test]
fn a_message_that_would_swell_in_memory_is_refused_unread() {
    let world = world();
    let impostor = Impostor::of(&world);
    let swelling = format!("{{\"denied_hosts\":[{}\"\"]}}", "\"\",".repeat(20 << 20));
    flood(&impostor, "wait", vec![message(Value::Null)], frame(MESSAGE, swelling.as_bytes()));
    impostor.call("wait dev p1 --json").error("LIMIT_EXCEEDED");
}

#[test]
fn one_wide_cell_does_not_widen_every_row() {
    let world = world();
    let impostor = Impostor::of(&world);
    impostor.answer(|line| {
        line.send(&[message(Value::Null), message(process(&"x".repeat(60_000)))])?;
        line.send(&[message(process("p")).repeat(20_000), frame(super::impostor::END, b"")])
    });
    assert_eq!(impostor.call("ps dev").ok().lines().count(), 20_002);
}

#[test]
fn endless_output_ends_with_the_commands_time() {
    let world = world();
    let impostor = Impostor::of(&world);
    flood(&impostor, "run", vec![message(json!("p1"))], data());
    impostor.call("exec dev --json --timeout 1ms --grace 0 -- true").error("TIMEOUT");
    let piped =
        format!("{} exec dev --timeout 1ms --grace 0 -- true | wc -c", world.binary.display());
    assert!(world.host(&piped).stderr.contains("goes on past the command's timeout"));
}

#[test]
fn a_program_with_an_endless_line_or_endless_calls_fails() {
    let world = world();
    let impostor = Impostor::of(&world);
    world.write("one.ts", "return 1");
    let call = json!({ "call": { "id": 1, "function": "external_file_stat", "arguments": {} } });
    for (repeated, problem) in [
        (data(), "a line past every limit"),
        (frame(DATA, format!("{call}\n").repeat(1000).as_bytes()), "too many calls"),
    ] {
        flood(
            &impostor,
            "script",
            vec![message(Value::Null), message(json!({ "Ok": null }))],
            repeated,
        );
        impostor.call("code one.ts --sandbox dev --timeout 100").fails_with(problem);
    }
}
