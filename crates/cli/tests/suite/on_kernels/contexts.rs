//! Contexts, and where their kernels come from.

use serde_json::{Value, json};

use super::{has, kernels};
use crate::support::{World, eventually, processes_with};

fn ids(world: &World) -> Vec<Value> {
    let listed = world.belljar(&["--json", "interpreter", "ls", "dev"]).json();
    listed.as_array().unwrap().iter().map(|context| context["id"].clone()).collect()
}

#[test]
fn a_context_has_its_own_state_folder_and_variables_until_it_is_removed() {
    let Some(world) = World::new().with_interpreter() else { return };
    let act = |words: &[&str]| world.belljar(&[&["--json", "interpreter"], words].concat());
    let folder = world.mkdir("data");
    let made = act(&["create", "dev", "mine", "--cwd", "data", "-e", "A=b"]).json();
    assert_eq!(made["cwd"], folder.to_str().unwrap());
    act(&["create", "dev", "mine"]).error("ALREADY_EXISTS");
    act(&["run", "dev", "-c", "mine", "-l", "js", "1"]).error("INVALID_ARGUMENT");

    let mine = &["-c", "mine"];
    world.value(mine, "x = 1");
    assert_eq!(world.cell(&[], "x")["error"]["name"], "NameError");
    assert_eq!(ids(&world), ["mine", "python"]);

    act(&["restart", "dev", "mine"]).ok();
    let code = "import os; 'x' in dir(), os.path.basename(os.getcwd()), os.environ['A']";
    assert_eq!(world.value(mine, code), "(False, 'data', 'b')");

    let sleep = world.unique_sleep();
    world.value(mine, &format!("import subprocess; subprocess.Popen({sleep:?}.split())"));
    assert!(!processes_with(&sleep).is_empty());
    act(&["rm", "dev", "mine"]).ok();
    assert!(processes_with(&sleep).is_empty());
    act(&["run", "dev", "-c", "mine", "1"]).error("NOT_FOUND");

    world.belljar(&["stop", "dev"]).ok();
    assert!(ids(&world).is_empty());
    assert_eq!(world.cell(&[], "1")["fresh"], true);
}

#[test]
fn first_cells_at_the_same_time_share_one_kernel_and_take_turns() {
    let Some(world) = World::new().with_interpreter() else { return };
    let count = || world.value(&[], "n = globals().get('n', 0) + 1; n");
    let mut counts = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(count)).map(|thread| thread.join().unwrap())
    });
    counts.sort();
    assert_eq!(counts, ["1", "2", "3", "4"]);
}

#[test]
fn the_workspaces_venv_is_used_unactivated_and_its_files_shadow_nothing() {
    let (world, Some(kernels)) = (World::new(), kernels()) else { return };
    world.host("python3 -m venv --without-pip .venv").ok();
    world
        .host(&format!("cd .venv/lib/*/site-packages; echo {kernels}/lib/*/site-packages >k.pth"))
        .ok();
    world.write("asyncio.py", "raise SystemExit('shadowed')");
    world.write("mine.py", "answer = 42");
    world.create(&["--read", &kernels]);
    let code = "import mine, os, sys; mine.answer, os.path.relpath(sys.prefix)";
    assert_eq!(world.value(&[], code), "(42, '.venv')");
}

#[test]
fn a_kernel_that_cannot_start_says_why_and_leaves_no_context() {
    let Some(world) = World::new().with_interpreter() else { return };
    for module in ["ipykernel_launcher", "zmq"] {
        world.write(format!("{module}-path/{module}.py"), "raise SystemExit('it is broken')");
        let path = format!("PYTHONPATH={module}-path");
        let made = world.belljar(&["--json", "interpreter", "create", "dev", "-e", &path]);
        has(&made.error("LAUNCH_FAILED")["output"], "it is broken");
        assert!(ids(&world).is_empty());
    }
}

#[test]
fn a_waiting_kernel_lets_its_sandbox_idle_and_a_working_one_does_not() {
    let Some(world) = World::new().with_kernels() else { return };
    world.create(&["--idle-timeout", "3s"]);
    assert_eq!(world.value(&[], "import time; time.sleep(4); 1"), "1");
    eventually("the sandbox stopped", || {
        world.belljar(&["--json", "inspect", "dev"]).json()["state"] == json!("stopped")
    });
}
