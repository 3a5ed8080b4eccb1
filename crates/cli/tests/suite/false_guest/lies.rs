//! A real guest answers, and one frame after another is broken or falsified on its way.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::impostor::{DATA, ERROR, Impostor, MESSAGE, frame, message};
use crate::support::{Run, World};

const ESCAPE: &str = "\x1b]0;false\x07\x1b[2J";

#[derive(Clone, Copy, Debug)]
enum Lie {
    UnknownKind,
    Oversized,
    NotJson,
    CutShort,
    Nested,
    ErrorWithEscapes,
    Huge,
    Empty,
}
use Lie::*;

const BREAKS: [Lie; 6] = [UnknownKind, Oversized, NotJson, CutShort, Nested, ErrorWithEscapes];

impl Lie {
    fn tell(self, payload: &[u8]) -> Result<Vec<u8>, Vec<u8>> {
        Err(match self {
            UnknownKind => frame(77, payload),
            Oversized => vec![DATA, 0xff, 0xff, 0xff, 0xff],
            NotJson => frame(MESSAGE, ESCAPE.as_bytes()),
            CutShort => frame(MESSAGE, b"null")[..7].to_vec(),
            Nested => frame(MESSAGE, &[&b"{\"more\":"[..], &[b'['; 100_000]].concat()),
            ErrorWithEscapes => {
                let error =
                    json!({ "code": "NEW", "message": ESCAPE, "hint": ESCAPE, "output": ESCAPE });
                frame(ERROR, error.to_string().as_bytes())
            }
            Huge | Empty => {
                let mut value = serde_json::from_slice(payload).unwrap_or_default();
                self.falsify("", &mut value);
                return Ok(message(value));
            }
        })
    }

    /// Keeps to the field's type, so that the host reads the value and acts on it.
    fn falsify(self, field: &str, value: &mut Value) {
        *value = match (self, &mut *value) {
            (_, Value::Object(fields)) => {
                return fields.iter_mut().for_each(|(name, value)| self.falsify(name, value));
            }
            (_, Value::String(text))
                if ["state", "kind", "effect"].contains(&field) || text == "file" =>
            {
                return;
            }
            (Huge, Value::Array(items)) => {
                return items.iter_mut().for_each(|item| self.falsify(field, item));
            }
            (Huge, Value::String(_)) => format!("../{ESCAPE}{}", "é".repeat(70_000)).into(),
            (Huge, Value::Null) if ["signal", "left_by"].contains(&field) => ESCAPE.into(),
            (Huge, Value::Number(_)) => match field {
                "mode" | "restarts" | "exit_code" => i32::MAX.into(),
                "modified" | "modified_at_ms" => i64::MIN.into(),
                _ => u64::MAX.into(),
            },
            (_, Value::Bool(truth)) => (!*truth).into(),
            (Empty, Value::Array(_)) => json!([]),
            (Empty, Value::String(_)) => "".into(),
            (Empty, Value::Number(_)) => 0.into(),
            _ => return,
        }
    }
}

/// Tells `lie` in place of the frame at `place`. It returns, for each frame, whether it has values.
fn run(impostor: &Impostor<'_>, line: &str, lie: Option<(usize, Lie)>) -> (Run, Vec<bool>) {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let frames = heard.clone();
    impostor.answer(move |call| {
        call.relay(|kind, payload| {
            let mut frames = frames.lock().unwrap();
            frames.push(kind == MESSAGE && payload != b"null");
            match lie {
                Some((place, lie)) if place + 1 == frames.len() => lie.tell(payload),
                _ => Ok(frame(kind, payload)),
            }
        })
    });
    let run = impostor.call(line);
    (run, heard.lock().unwrap().clone())
}

/// `NUMBER` in a line is another at each run.
fn lie_at_each_frame(world: &World, lines: &[&str]) {
    let (impostor, mut numbers) = (Impostor::of(world), 0..);
    for line in lines {
        let mut run = |lie| {
            let line = line.replace("NUMBER", &numbers.next().unwrap().to_string());
            eprintln!("{line}: {lie:?}");
            run(&impostor, &line, lie)
        };
        let (honest, frames) = run(None);
        honest.ok();
        let mut refusals = 0;
        for (place, has_values) in frames.iter().enumerate() {
            let (broken, _) = run(Some((place, BREAKS[(place + line.len()) % BREAKS.len()])));
            let is_explained = !broken.stderr.is_empty() || broken.stdout.contains("{\"error\":");
            assert!(broken.status == 0 || is_explained, "{broken:?}");
            refusals += usize::from(broken.status != 0);
            for lie in [Huge, Empty].into_iter().filter(|_| *has_values) {
                run(Some((place, lie)));
            }
        }
        // A command does without some answers, such as those to its tidying up.
        assert!(refusals * 2 >= frames.len().max(1), "{line}: {refusals} of {}", frames.len());
    }
    assert_eq!(world.host("ls ..").ok().replace("belljar\n", ""), "home\nstate\nwork");
}

fn world() -> World {
    let world = World::new();
    world.write("src/a.txt", "one\n");
    world.create(&["--no-workspace", "--copy", "src:/workspace/src"]);
    world.belljar(&["wait", "dev", &world.spawn(&[], "echo logged")]).ok();
    world
}

#[test]
fn about_commands_and_processes() {
    let lines = [
        "exec dev -- echo out",
        "exec dev --json -- echo out",
        "ps dev",
        "logs dev p1",
        "logs dev p1 --json --follow",
        "wait dev p1",
        "wait dev p1 --for-text logged",
        "kill dev p1",
        "spawn dev -- true",
    ];
    lie_at_each_frame(&world(), &lines);
}

#[test]
fn about_files() {
    lie_at_each_frame(&world(), &["cp dev:src/. out", "cp src/a.txt dev:b.txt"]);
}

#[test]
fn about_tools_and_programs() {
    let world = world();
    let calls = [
        "read_file({ path: 'src/a.txt' })",
        "list_files({})",
        "grep({ pattern: 'one' })",
        "file_stat({ path: 'src' })",
        "write_file({ path: 'b.txt', content: 'b', overwrite: true })",
        "get_process_output({ pid: 'p1' })",
        "execute_command({ command: 'echo out' })",
    ];
    world
        .write("all.ts", calls.map(|call| format!("console.log(await external_{call});")).concat());
    lie_at_each_frame(&world, &["code all.ts --sandbox dev --timeout 60"]);
}

#[test]
fn about_deploys() {
    let world = world();
    world.write("src/listen.pl", "use IO::Socket::INET; $it = IO::Socket::INET->new(LocalPort => $ENV{PORT}, Listen => 9); sleep");
    let lines = [
        "worker deploy dev src --id wNUMBER --install :NUMBER||: --wait -- true",
        "worker status dev w0",
        "app deploy dev src --health-timeout 2 -- perl listen.pl",
    ];
    lie_at_each_frame(&world, &lines);
}
