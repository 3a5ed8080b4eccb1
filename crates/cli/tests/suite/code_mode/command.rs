//! `belljar code`.

use rustix::process::Signal;
use serde_json::json;

use super::declarations::assert_compiles;
use crate::support::{Run, World, eventually};

for_each_provider!(a_program_comes_from_stdin_and_calls_the_sandboxs_tools);

pub fn code(world: &World, options: &[&str], source: &str) -> Run {
    let arguments = [&["code", "-", "--timeout", "2m"], options].concat();
    Run::with_input(&mut world.command(&arguments), source.as_bytes())
}

fn a_program_comes_from_stdin_and_calls_the_sandboxs_tools(world: World) {
    let source = "await external_mkdir({ path: '~/made' }); console.log('note');
        return { n: (await external_file_stat({ path: '~/made' })).kind === 'directory' ? 2 : 0 }";
    let run = code(&world, &["--provider", world.provider], source);
    assert_eq!(run.ok(), r#"{"n":2}"#);
    assert!(run.stderr.ends_with("note\n"), "{run:?}");
    assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));
}

#[test]
fn a_sandbox_that_shares_no_files_runs_a_program() {
    let run = code(&World::new(), &["--no-workspace", "--json"], "return 1");
    assert_eq!(run.json(), json!({ "success": true, "result": 1, "logs": [], "error": null }));
}

#[test]
fn a_program_that_fails_exits_with_1() {
    let (world, source) = (World::new(), "console.log('a')\n\nthrow new Error('b')");
    let run = code(&world, &[], source);
    assert_eq!(
        (run.status, &*run.stdout, &*run.stderr),
        (1, "", "a\nbelljar: Error: b (line 3)\n")
    );
    let run = code(&world, &["--json"], source);
    let error = json!({ "name": "Error", "message": "b", "line": 3 });
    let expected = json!({ "success": false, "result": null, "logs": ["a"], "error": error });
    assert_eq!((run.status, run.json()), (1, expected));
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    let (world, source) = (World::new(), "\u{feff}#!/usr/bin/env belljar\r\nreturn 'é'\r\n");
    world.write("windows.ts", source);
    world.write("wide.ts", source.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for file in ["windows.ts", "wide.ts"] {
        assert_eq!(world.belljar(&["code", file]).ok(), "é");
    }
    world.write("latin.ts", b"\nreturn '\xe9'");
    world.belljar(&["code", "latin.ts"]).fails_with("latin.ts:2: this is not UTF-8");
    world.belljar(&["code", "absent.ts", "--json"]).error("NOT_FOUND");
    world.belljar(&["code", "/dev/zero", "--json"]).error("LIMIT_EXCEEDED");
}

#[test]
fn without_processes_nothing_is_made_or_run() {
    let world = World::new();
    for option in ["--without=processes", "--provider=files"] {
        let run = code(&world, &[option, "--sandbox", "dev", "--json"], "return 1");
        assert_eq!(run.error("FEATURE_NOT_SUPPORTED")["capability"], "processes");
    }
    assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));
    world.create(&["--without", "processes"]);
    code(&world, &["--sandbox", "dev", "--json"], "return 1").error("FEATURE_NOT_SUPPORTED");
}

#[test]
fn the_sandboxs_own_declarations_compile() {
    let types = World::new().belljar(&["code", "--types", "--disable", "grep"]).ok();
    let uses = "const { content } = await external_read_file({ path: 'a' });
        // @ts-expect-error
        external_read_file({});
        // @ts-expect-error
        external_grep({ pattern: 'a' });
        // @ts-expect-error
        external_execute_typescript({ code: '' });";
    assert_compiles(&types, uses);
}

#[test]
fn a_signal_cancels_the_program_and_keeps_its_logs() {
    let world = World::new();
    world
        .write("spin.ts", "console.log('a'); await external_mkdir({ path: 'begun' }); for (;;) {}");
    let running = world.background(&["code", "spin.ts", "--json", "--timeout", "2m"]);
    eventually("it began", || world.exists("begun"));
    running.signal(Signal::INT);
    let report = running.finish().json();
    assert_eq!(
        (&report["error"]["name"], &report["logs"]),
        (&json!("CancelledError"), &json!(["a"]))
    );
}

#[test]
fn approval_is_asked_at_the_terminal_and_refused_without_one() {
    let world = World::new();
    world.write("make.ts", "await external_mkdir({ path: 'made' })");
    let words = [world.binary.to_str().unwrap(), "code", "make.ts", "--approve", "mkdir"];
    Run::of(world.host_command("setsid").arg("-w").args(words)).fails_with("needs approval");
    for (answer, is_made) in [("n\n", false), ("y\n", true)] {
        let mut in_terminal = world.host_command("python3");
        in_terminal.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]).args(words);
        let run = Run::with_input(&mut in_terminal, answer.as_bytes());
        assert!(run.stdout.contains(r#"Allow mkdir {"path":"made"}?"#), "{run:?}");
        assert_eq!(world.exists("made"), is_made);
    }
}

#[test]
fn the_example_counts_by_file() {
    let world = World::new();
    world.write("src/a.rs", "// FIXME: one\n// FIXME: two\n");
    world.write("b.py", "# FIXME: three\n");
    let example = super::rig::repository().join("examples/code-mode/fixmes.ts");
    let run = world.belljar(&["code", example.to_str().unwrap()]);
    assert_eq!(
        run.json(),
        json!([{ "path": "src/a.rs", "count": 2 }, { "path": "b.py", "count": 1 }])
    );
}
