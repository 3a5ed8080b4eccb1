use std::os::unix::ffi::OsStrExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Run, World, eventually, processes_with};

for_each_system!(
    arguments_arrive_exactly_as_given,
    a_command_returns_while_its_daemon_prints_on,
    timeout_ends_a_setsid_grandchild,
    a_later_command_can_signal_an_earlier_ones_daemon,
    a_missing_program_is_127_and_an_unusable_one_126,
    signals_are_named_and_exit_codes_are_not_signals,
    a_command_that_deletes_its_folder_leaves_the_next_one_working,
    an_interrupt_reaches_the_program_and_ends_its_tree,
    killing_the_client_ends_the_tree,
    killing_run_ends_everything,
    run_ends_what_its_program_left_behind,
    a_program_that_kills_its_parent_still_has_its_outcome,
    options_of_a_command_apply_to_it_alone,
);

fn arguments_arrive_exactly_as_given(world: World) {
    world.create(&[]);
    let mut command =
        world.command(&["exec", "dev", "--", "printf", "%s|", "x!=y $z \"q\"", "", "--json"]);
    let run = Run::of(command.arg(std::ffi::OsStr::from_bytes(b"\xff")));
    assert_eq!(run.bytes.0, b"x!=y $z \"q\"||--json|\xff|");
}

fn a_command_returns_while_its_daemon_prints_on(world: World) {
    world.create(&[]);
    let daemon = "until [ -e go ]; do sleep .05; done; echo later; sleep 300";
    assert_eq!(world.sh(&format!("setsid sh -c '{daemon}' & echo up")).ok(), "up");

    let listed = world.belljar(&["ps", "dev", "--json"]).json();
    assert_eq!((&listed[0]["state"], &listed[0]["left_by"]), (&json!("running"), &json!("p1")));
    world.sh("touch go").ok();
    world.belljar(&["wait", "dev", listed[0]["id"].as_str().unwrap(), "--for-text", "later"]).ok();
}

fn timeout_ends_a_setsid_grandchild(world: World) {
    world.create(&[]);
    let sleep = world.unique_sleep();
    let script = format!("setsid sh -c 'trap \"\" TERM; {sleep}; touch late' & echo begun; wait");
    let run = world.exec(&["--timeout", "2", "--grace", "200ms", "--json"], &script);

    assert_eq!((run.status, &run.json()["state"]), (124, &json!("timed_out")));
    assert_eq!(run.json()["stdout"], "begun\n");
    assert_eq!(processes_with(&sleep), [0; 0]);
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["usage"]["pids"], 0);
    assert!(!world.exists("late"));
    world.exec(&["--timeout", "10ms"], "sleep 300").fails_with("belljar: the program timed out");
}

fn a_later_command_can_signal_an_earlier_ones_daemon(world: World) {
    world.create(&[]);
    world.sh("nohup sleep 300 >/dev/null 2>&1 & echo $! >pid").ok();
    world.sh("kill $(cat pid)").ok();
    assert_eq!(world.belljar(&["wait", "dev", "p2", "--json"]).json()["signal"], "SIGTERM");
}

fn a_missing_program_is_127_and_an_unusable_one_126(world: World) {
    world.create(&[]);
    world.sh("echo 'echo ran' >script").ok();
    let run = |program| world.belljar(&["exec", "dev", "--", program]);

    run("no-such-program").fails_with("no-such-program");
    assert_eq!((run("no-such-program").status, run("./script").status), (127, 126));
    world.sh("chmod +x script").ok();
    assert_eq!(run("./script").ok(), "ran");
}

fn signals_are_named_and_exit_codes_are_not_signals(world: World) {
    world.create(&[]);
    for (name, number) in [("SEGV", 11), ("TERM", 15), ("KILL", 9)] {
        let run = world.exec(&["--json"], &format!("kill -{name} $$"));
        assert_eq!((run.status, &run.json()["state"]), (128 + number, &json!("signaled")));
        assert_eq!(run.json()["signal"], format!("SIG{name}"));
    }
    let exited = world.exec(&["--json"], "exit 137").json();
    assert_eq!(
        [&exited["state"], &exited["exit_code"], &exited["signal"]],
        [&json!("exited"), &json!(137), &json!(null)]
    );
}

fn a_command_that_deletes_its_folder_leaves_the_next_one_working(world: World) {
    world.create(&[]);
    world.sh("mkdir sub").ok();
    world.exec(&["--cwd", "sub"], "rmdir \"$PWD\"").ok();
    assert_eq!(world.sh("echo fine").ok(), "fine");
    world.exec(&["--cwd", "sub", "--json"], "true").error("NOT_FOUND");
}

fn an_interrupt_reaches_the_program_and_ends_its_tree(world: World) {
    world.create(&[]);
    let sleep = world.unique_sleep();
    let script = format!("trap 'echo tidied; exit 130' INT; setsid {sleep} & echo up; wait");
    let mut client = world.background(&["exec", "dev", "--", "sh", "-c", &script]);
    assert_eq!(client.line(), "up");
    client.signal(Signal::INT);

    let run = client.finish();
    assert_eq!((run.status, &*run.stdout), (130, "tidied\n"));
    assert_eq!(processes_with(&sleep), [0; 0]);
}

fn killing_the_client_ends_the_tree(world: World) {
    world.create(&[]);
    assert_sigkill_ends_everything(&world, &["exec", "dev"]);
}

fn killing_run_ends_everything(world: World) {
    assert_sigkill_ends_everything(&world, &["run", "--provider", world.provider]);
    eventually("its sandbox is gone", || world.belljar(&["ls", "--json"]).json() == json!([]));
}

fn assert_sigkill_ends_everything(world: &World, start: &[&str]) {
    let sleep = world.unique_sleep();
    let script = format!("setsid {sleep} & echo up; wait");
    let mut client = world.background(&[start, &["--", "sh", "-c", &script]].concat());
    assert_eq!(client.line(), "up");
    assert!(processes_with(&sleep).len() > 1);
    client.signal(Signal::KILL);
    eventually("the tree has ended", || processes_with(&sleep).is_empty());
}

fn run_ends_what_its_program_left_behind(world: World) {
    let sleep = world.unique_sleep();
    assert_eq!(world.run(&[], &format!("trap '' TERM; setsid {sleep} & exit 3")).status, 3);
    assert_eq!(processes_with(&sleep), [0; 0]);
    assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));
}

fn a_program_that_kills_its_parent_still_has_its_outcome(world: World) {
    world.create(&[]);
    for signal in ["KILL", "STOP"] {
        let run = world.sh(&format!("kill -{signal} $PPID; sleep .1; echo after; exit 7"));
        assert_eq!((run.status, &*run.stdout), (7, "after\n"));
    }
}

fn options_of_a_command_apply_to_it_alone(world: World) {
    world.create(&["-e", "A=sandbox", "-e", "B=kept"]);
    let script = "echo $A $B $(ulimit -n)";
    assert_eq!(
        world.exec(&["-e", "A=command", "--open-files", "33"], script).ok(),
        "command kept 33"
    );
    let plain = world.sh(script).ok();
    assert!(plain.starts_with("sandbox kept ") && !plain.ends_with(" 33"), "{plain}");
}
