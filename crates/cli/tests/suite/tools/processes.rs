use serde_json::json;

use super::client::{Client, assert_has, number_after};
use crate::support::{World, eventually, processes_with, skip};

for_each_provider!(
    an_offset_gives_only_what_is_new,
    a_terminal_drives_a_repl_and_starts_no_pager,
    a_result_says_in_words_how_the_command_ended,
    long_output_keeps_both_ends_and_the_rest_can_be_read,
    cancelling_a_wait_leaves_the_process_and_cancelling_a_command_ends_it,
);

fn a_result_says_in_words_how_the_command_ended(world: World) {
    let mut client = Client::start(&world, &[]);
    let answer = client.sh(r"printf '\033[31mred\033[0m' >&2; exit 3");
    assert_eq!(answer.text, "red\n[exit code 3]");
    assert_eq!(
        (&answer.data["stderr"], &answer.data["exit_code"]),
        (&json!("\x1b[31mred\x1b[0m"), &json!(3))
    );
    assert_eq!(client.sh("cat; echo done").text, "done\n[exit code 0]");
    assert_eq!(client.sh("kill -SEGV $$").text, "[killed by SIGSEGV]");
    let late = client.call("execute_command", json!({ "command": "sleep 300", "timeout": 0.2 }));
    assert_has(&late.text, "timed out after 0.2 s");

    client.sh("mkdir sub");
    let last = client.call(
        "execute_command",
        json!({ "command": "seq 9; basename $PWD", "tail": 2, "cwd": "sub" }),
    );
    assert!(
        last.text.starts_with("[… 16 earlier bytes")
            && last.text.ends_with("]\n9\nsub\n[exit code 0]"),
        "{last:?}"
    );
    assert_has(
        &client.fail("execute_command", json!({ "command": "true", "cwd": "gone" }), "NOT_FOUND"),
        "gone",
    );
    assert_has(&client.sh("sleep 300 & echo up").text, "runs on as pid");
    for tool in ["get_process_output", "kill_process"] {
        assert_has(&client.fail(tool, json!({ "pid": 99999 }), "NOT_FOUND"), "Call list_processes");
    }
}

fn long_output_keeps_both_ends_and_the_rest_can_be_read(world: World) {
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    for printed in [(1..9000).map(|n| format!("é{n}\n")).collect(), "😀".repeat(9000) + "\n"] {
        world.put("printed", &printed);
        let answer = client.sh("cat printed");
        assert!(answer.data["stdout"] == printed.as_str());
        let mut offset = number_after(&answer.text, "offset ") as usize;
        let left_out = number_after(&answer.text, "[… ") as usize;
        assert!(answer.text.starts_with(&printed[..offset]));
        assert!(
            answer.text.ends_with(&format!("…]\n{}[exit code 0]", &printed[offset + left_out..]))
        );
        while offset < printed.len() {
            let page = client
                .call("get_process_output", json!({ "pid": answer.data["pid"], "offset": offset }));
            let next = page.data["next_offset"].as_u64().unwrap() as usize;
            assert!(next > offset && page.text.starts_with(&printed[offset..next]));
            offset = next;
        }
    }
    let flood = client.sh("echo HEAD; head -c 70000000 /dev/zero | tr '\\0' x; echo TAIL");
    assert_eq!(flood.data["stdout_dropped_bytes"], 70_000_010 - (1 << 20));
    assert!(flood.text.starts_with("HEAD\n") && flood.text.ends_with("TAIL\n[exit code 0]"));
    let again = client.call("get_process_output", json!({ "pid": flood.data["pid"] }));
    assert!(again.text == flood.text && again.data == flood.data);
    let gap =
        client.call("get_process_output", json!({ "pid": flood.data["pid"], "offset": 33 << 20 }));
    assert_has(&gap.text, "bytes that the log had no room for");
}

fn an_offset_gives_only_what_is_new(world: World) {
    let mut client = Client::start(&world, &[]);
    let pid = client.spawn("echo one; read -r line; echo $line >&2");
    let wait = client.begin_until("get_process_output", json!({ "pid": pid, "wait": true }), "one");
    let first =
        client.call("get_process_output", json!({ "pid": pid, "wait": true, "timeout": 0.05 }));
    assert_eq!(first.text, "one\n[running; the wait ended after 0.05 s; next offset 4]");

    client.call("write_stdin", json!({ "pid": pid, "text": "two\n" }));
    let whole = client.answer(wait).ok();
    assert_eq!((&whole.data["stdout"], &whole.data["stderr"]), (&json!("one\n"), &json!("two\n")));
    let new = client.call("get_process_output", json!({ "pid": pid, "offset": 4 }));
    assert_eq!(new.text, "two\n[exit code 0]");
    assert_has(
        &client.fail("write_stdin", json!({ "pid": pid, "text": "x" }), "CONFLICT"),
        "has ended",
    );
}

fn cancelling_a_wait_leaves_the_process_and_cancelling_a_command_ends_it(world: World) {
    let audit = world.outside("audit");
    let mut client = Client::start(&world, &["--audit", &audit]);
    let sleep = world.unique_sleep();
    let script = format!("setsid {sleep} & echo up; wait");
    let pid = client.spawn(&script);
    let wait = client.begin_until("get_process_output", json!({ "pid": pid, "wait": true }), "up");
    client.cancel(wait);
    eventually("the wait ended", || world.read(&audit).contains("cancelled"));
    assert_has(&client.call("list_processes", json!({})).text, &format!("[running]  {script}"));
    client.call("kill_process", json!({ "pid": pid }));
    assert!(processes_with(&sleep).is_empty());

    let command = client.begin_until("execute_command", json!({ "command": script }), "up");
    assert!(!processes_with(&sleep).is_empty());
    client.cancel(command);
    eventually("the tree ended", || processes_with(&sleep).is_empty());
}

fn a_terminal_drives_a_repl_and_starts_no_pager(world: World) {
    let mut client = Client::start(&world, &[]);
    let repl = json!({ "command": "python3 -q", "background": true, "tty": true });
    let pid = client.call("execute_command", repl).data["pid"].take();
    let wait =
        client.begin_until("get_process_output", json!({ "pid": pid, "wait": true }), ">>> ");
    client.call("write_stdin", json!({ "pid": pid, "text": "6 * 7\n" }));
    client.call("write_stdin", json!({ "pid": pid, "text": "exit()\n" }));
    let session = client.answer(wait).ok().text;
    assert!(session.starts_with(">>> 6 * 7\n") && session.contains("42\n>>> "), "{session}");

    client.sh("git init -q; for n in $(seq 30); do git commit -qm c$n --allow-empty; done");
    let log = client.call("execute_command", json!({ "command": "git log", "tty": true }));
    assert!(log.text.ends_with("    c1\n[exit code 0]"), "{}", log.text);
}

#[test]
fn the_sandbox_owns_up_to_what_it_did() {
    let world = World::new();
    let created = world.belljar(&["create", "dev", "--memory", "64M", "--pids", "8"]);
    if created.status != 0 {
        return skip(&created.stderr);
    }
    let mut client = Client::start(&world, &["--sandbox", "dev"]);
    assert_has(&client.instructions, "64 MiB of memory, 8 processes");
    let hog = client.sh("dd if=/dev/zero of=/dev/null bs=256M count=1");
    assert_has(&hog.text, "killed: over the 64 MiB memory limit");
    assert_has(&client.sh("touch /usr/file").text, "read-only in the sandbox");
    world.write("a", "found");
    assert_eq!(client.call("grep", json!({ "pattern": "found" })).text, "a:1:found");
}
