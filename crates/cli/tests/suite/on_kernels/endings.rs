//! Cells that do not reach their end.

use rustix::process::Signal;
use serde_json::json;

use super::{JAVASCRIPT, has};
use crate::support::World;

#[test]
fn an_interrupt_a_timeout_and_a_lost_caller_stop_a_cell_and_keep_its_state() {
    let Some(world) = World::new().with_interpreter() else { return };
    world.value(&[], "x = 42");

    let running = world.endless_cell();
    let queued = world.cell(&["--timeout", "200ms"], "x = 'ran'");
    assert_eq!(
        (&queued["status"], &queued["execution_count"]),
        (&json!("timed_out"), &json!(null))
    );
    world.belljar(&["interpreter", "interrupt", "dev"]).ok();
    let interrupted = running.finish();
    interrupted.fails_with("KeyboardInterrupt");
    assert_eq!(interrupted.status, 130);

    world.endless_cell().signal(Signal::KILL);
    assert_eq!(world.value(&[], "x"), "42");

    world.value(JAVASCRIPT, "let x = 42");
    for (language, spin) in [("python", "while True: pass"), ("javascript", "while (true) {}")] {
        let ran = world.cell(&["-l", language, "--timeout", "1s"], spin);
        assert_eq!((&ran["status"], &ran["state_lost"]), (&json!("timed_out"), &json!(false)));
        assert_eq!(world.value(&["-l", language], "x"), "42");
    }
}

#[test]
fn a_cell_that_ignores_its_timeout_loses_its_kernel() {
    let Some(world) = World::new().with_interpreter() else { return };
    let deaf =
        "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(1000)";
    let ran = world.cell(&["--timeout", "3s"], deaf);
    assert_eq!((&ran["status"], &ran["state_lost"]), (&json!("timed_out"), &json!(true)));
    assert_eq!(world.cell(&[], "1")["fresh"], true);
}

#[test]
fn a_kernel_that_dies_is_reported_and_the_next_cell_gets_a_new_one() {
    let Some(world) = World::new().with_interpreter() else { return };
    let died = world.cell(&[], "import os; os._exit(3)");
    assert_eq!([&died["status"], &died["error"]["name"]], ["died", "KernelDied"]);
    has(&died["error"]["value"], "exited with 3");

    let pid = world.value(&[], "import os; os.getpid()");
    let until_dead = format!("until grep -q '^State:.Z' /proc/{pid}/status; do sleep 0.05; done");
    world.sh(&format!("kill -KILL {pid}; {until_dead}; while [ $(ls /proc/{pid}/task | wc -l) != 1 ]; do sleep 0.05; done")).ok();
    let next = world.cell(&[], "1");
    assert_eq!((&next["status"], &next["fresh"]), (&json!("ok"), &json!(true)));
    has(&next["stderr"], "the kernel was killed");

    let orphaned = world.cell(&[], "import os, time; os.kill(os.getppid(), 9); time.sleep(1000)");
    assert_eq!(orphaned["status"], "died");
    assert_eq!(world.value(&[], "2"), "2");
}

#[test]
fn a_restart_and_a_removal_end_the_cell_that_is_running() {
    let Some(world) = World::new().with_interpreter() else { return };
    for action in ["restart", "rm"] {
        let running = world.endless_cell();
        world.belljar(&["interpreter", action, "dev"]).ok();
        running.finish().fails_with("KernelDied");
    }
}
