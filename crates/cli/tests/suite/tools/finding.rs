use serde_json::{Value, json};

use super::client::{Client, assert_has, number_after};
use crate::support::World;

for_each_provider!(
    what_git_ignores_is_left_out,
    grep_takes_globs_context_case_and_a_count,
    what_does_not_fit_is_counted,
);

fn what_git_ignores_is_left_out(world: World) {
    world.write(".gitignore", "\u{feff}build/\r\n*.log\r\n!keep.log\r\n");
    for path in ["build/out.rs", "src/deep/a.rs", "src/b.log", "src/keep.log", ".ci/run"] {
        world.write(path, "needle\n");
    }
    let mut client = Client::start(&world, &[]);
    for preparation in ["true", "git init -q; echo needle >.git/note"] {
        client.sh(preparation);
        let mut list = |arguments: Value| client.call("list_files", arguments).text;
        assert_eq!(list(json!({})), "src/\nsrc/deep/\nsrc/deep/a.rs\nsrc/keep.log");
        assert_eq!(list(json!({ "path": "src", "max_depth": 1 })), "src/deep/\nsrc/keep.log");
        assert_eq!(list(json!({ "show_hidden": true, "max_depth": 1 })), ".ci/\n.gitignore\nsrc/");
        assert_eq!(list(json!({ "pattern": "*.rs" })), "src/deep/a.rs");
        assert_eq!(
            list(json!({ "pattern": "**/*.rs", "include_ignored": true })),
            "build/out.rs\nsrc/deep/a.rs"
        );
        let found = client.call("grep", json!({ "pattern": "needle" })).text;
        assert_eq!(found, ".ci/run:1:needle\nsrc/deep/a.rs:1:needle\nsrc/keep.log:1:needle");
    }
    assert_has(
        &client.call("grep", json!({ "pattern": "needle", "path": "build" })).text,
        "out.rs",
    );
}

fn grep_takes_globs_context_case_and_a_count(world: World) {
    world.write("src/a.py", "1\nHit\n3\n4\n5\nhit\n");
    world.write("b.txt", format!("{}hit{}", "x".repeat(100_000), "y".repeat(100_000)));
    world.write("binary", b"hit\0");
    let mut client = Client::start(&world, &[]);
    client.sh("mkfifo pipe; ln -s . loop");
    let mut grep = |mut arguments: Value| {
        arguments["pattern"] = "hit".into();
        client.call("grep", arguments).text
    };
    for glob in ["*.py", "src/*.{py,rs}", "./**/a.*", "!*.txt"] {
        assert_eq!(grep(json!({ "glob": glob })), "src/a.py:6:hit");
    }
    assert_eq!(
        grep(json!({ "path": "src", "case_sensitive": false, "max_count": 1 })),
        "src/a.py:2:Hit"
    );
    let around = grep(json!({ "path": "src", "case_sensitive": false, "context_lines": 1 }));
    assert_eq!(
        around,
        "src/a.py-1-1\nsrc/a.py:2:Hit\nsrc/a.py-3-3\n--\nsrc/a.py-5-5\nsrc/a.py:6:hit"
    );
    let long = grep(json!({ "glob": "b*" }));
    assert!(
        long.len() < 1000
            && long.starts_with("b.txt:1:[… 99875 characters …]x")
            && long.contains("xhity"),
        "{long}"
    );
    assert_eq!(grep(json!({ "glob": "*.c" })), "No matches.");
}

fn what_does_not_fit_is_counted(world: World) {
    for n in 0..600 {
        world.write(format!("a/{}/{n:03}", "long".repeat(40)), "hit\n".repeat(5));
    }
    world.write("z", "");
    let mut client = Client::start(&world, &[]);
    let found = client.call("grep", json!({ "pattern": "hit" })).text;
    let shown: Vec<_> =
        found.lines().filter_map(|line| line.rsplit_once('/')).map(|(_, end)| end).collect();
    assert!(
        shown.iter().enumerate().all(|(n, end)| *end == format!("{:03}:{}:hit", n / 5, n % 5 + 1))
    );
    assert_eq!(shown.len() as u64 + number_after(&found, "[… "), 3000);

    let listed = client.call("list_files", json!({})).text;
    assert_has(&listed, "\nz\n");
    assert_eq!(listed.lines().count() as u64 - 1 + number_after(&listed, "[… "), 603);
}

#[test]
fn grep_goes_on_past_a_line_of_130_mb_and_says_what_it_did_not_search() {
    let world = World::new();
    world.host(r"(echo hit; head -c 130000000 /dev/zero | tr '\0' x; printf 'y\nhit\n') >f").ok();
    let mut client = Client::start(&world, &[]);
    // The long line seems to end in x where it is cut.
    let found = client.call("grep", json!({ "pattern": "hit|x$" }));
    let gap = "not searched: line 2 of f, past its first 64 MiB";
    assert_eq!(found.text, format!("f:1:hit\nf:3:hit\n[{gap}]"));
    assert_eq!((&found.data["total"], &found.data["incomplete"]), (&json!(2), &json!(gap)));
}

#[test]
fn a_program_too_learns_what_was_passed_over() {
    let world = World::new();
    world.write("binary", b"hit\0");
    world.write("hidden/a", "hit");
    world.write("open/a", "hit");
    let mut client = Client::start(&world, &[]);
    client.sh("chmod 0 hidden");
    let mut gap = |tool, arguments| client.call(tool, arguments).data["incomplete"].take();
    assert_eq!(gap("grep", json!({ "pattern": "hit", "path": "open" })), Value::Null);
    assert_eq!(gap("grep", json!({ "pattern": "hit" })), "1 path could not be read");
    assert_eq!(gap("list_files", json!({})), "1 path could not be read");
    let binary = gap("grep", json!({ "pattern": "hit", "path": "binary" }));
    assert_eq!(binary, "not searched: binary, a binary file");
    client.fail("grep", json!({ "pattern": "hit", "context_lines": 1001 }), "INVALID_ARGUMENT");
    client.sh("chmod 700 hidden");
}
