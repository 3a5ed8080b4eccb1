use super::{SPIN, assert_ended, assert_exhausted, hog, result};
use crate::support::World;

for_each_provider!(
    limits_apply_to_one_command_and_cannot_be_raised,
    cpu_time_is_named_for_a_program_and_for_its_silent_parent,
    cpu_time_is_not_blamed_for_other_ends,
    file_size_cuts_the_file_and_is_named,
    address_space_and_open_files_make_calls_fail,
);

fn limits_apply_to_one_command_and_cannot_be_raised(world: World) {
    world.create(&[]);
    let show = "ulimit -t; ulimit -v; ulimit -f; ulimit -n";
    let before = world.sh(show).ok();
    let limits = ["--cpu-time=1m", "--address-space=1G", "--file-size=1M", "--open-files=40"];
    let raise = "for limit in t v f n; do ulimit -$limit 2000000 && echo raised $limit; done";
    let run = world.exec(&limits, &format!("{raise}; {show}"));
    assert_eq!(run.ok(), "60\n1048576\n2048\n40");
    assert_eq!(world.sh(show).ok(), before);
}

fn cpu_time_is_named_for_a_program_and_for_its_silent_parent(world: World) {
    world.create(&[]);
    let direct = result(&world, &["--cpu-time=1s"], &format!("exec {SPIN}"));
    assert_exhausted(&direct, "cpu_time");
    assert_eq!(direct["signal"], "SIGXCPU");
    assert!(direct["cpu_ms"].as_u64().unwrap() >= 500, "{direct}");

    let parent = world.exec(&["--cpu-time=1s"], &format!("exec 2>/dev/null; {SPIN} || exit 2"));
    assert_eq!(parent.status, 2);
    parent.fails_with("cpu_time limit");
}

fn cpu_time_is_not_blamed_for_other_ends(world: World) {
    world.create(&[]);
    assert_ended(&result(&world, &["--cpu-time=1m"], "kill -XCPU $$"), "signaled", None);
    assert_ended(&result(&world, &["--cpu-time=1m"], "exit 152"), "exited", None);
}

fn file_size_cuts_the_file_and_is_named(world: World) {
    world.create(&[]);
    let write = |script| result(&world, &["--file-size=4K"], script);
    assert_ended(&write("head -c 4096 /dev/zero >fits; exit 1"), "exited", None);
    assert_exhausted(&write("exec head -c 9999 /dev/zero >large"), "file_size");
    assert_eq!(world.sh("wc -c <large").ok(), "4096");
    assert_exhausted(&write("head -c 9999 /dev/zero >large || exit 2"), "file_size");
    // As Python and Node do.
    assert_exhausted(&write("trap '' XFSZ; head -c 9999 /dev/zero >large"), "file_size");
}

fn address_space_and_open_files_make_calls_fail(world: World) {
    world.create(&[]);
    world.exec(&["--address-space=64M"], &hog(8)).ok();
    world.exec(&["--address-space=64M"], &hog(128)).fails_with("memory exhausted");
    let open = |count| format!("paste{}", " /dev/null".repeat(count));
    world.exec(&["--open-files=16"], &open(13)).ok();
    world.exec(&["--open-files=16"], &open(14)).fails_with("Too many open files");
}

#[test]
fn a_program_that_ignores_the_cpu_signal_is_killed_and_named() {
    let script = "trap '' XCPU; while :; do :; done";
    let ended = World::new().run(&["--cpu-time=1s", "--json"], script).json();
    assert_exhausted(&ended, "cpu_time");
    assert_eq!(ended["signal"], "SIGKILL");
}

#[test]
fn children_that_each_stay_under_the_cpu_limit_do_not_make_a_kill_its_doing() {
    let busy = "python3 -Sc 'import time\nwhile time.process_time() < .3: pass'";
    let script = format!("for round in 1 2 3 4; do {busy}; done; kill -9 $$");
    let ended = World::new().run(&["--cpu-time=1s", "--json"], &script).json();
    assert!(ended["cpu_ms"].as_u64().unwrap() > 1000, "{ended}");
    assert_ended(&ended, "signaled", None);
}
