use crate::support::{Run, World};

for_each_provider!(stdout_and_stderr_keep_their_order_in_one_file);

fn stdout_and_stderr_keep_their_order_in_one_file(world: World) {
    world.create(&[]);
    let script = "for n in $(seq 200); do echo out $n; echo err $n >&2; done";
    let expected = world.host(&format!("{{ {script}; }} 2>&1")).ok();
    let exec = format!("belljar exec dev -- sh -c '{script}'");
    for redirected in [format!("{exec} 2>&1"), format!("{exec} >../log 2>&1; cat ../log")] {
        assert_eq!(super::shell(&world, &redirected).ok(), expected);
    }
    let apart = world.sh(script);
    assert!(!apart.stdout.contains("err") && !apart.stderr.contains("out"), "{apart:#?}");
}

/// A sandbox that has to be killed leaves its unfinished processes `lost`.
#[test]
fn a_stalled_reader_does_not_keep_a_sandbox_from_stopping_in_order() {
    let world = World::new();
    world.create(&[]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let sandbox = world.library().open("dev").unwrap();
    let mut command = belljar::Command::new("yes");
    command.spec.logged = true;
    let child = runtime.block_on(sandbox.exec().unwrap().start(command)).unwrap();
    let mut last = None;
    crate::support::eventually("its output backed up", || {
        let logs = world.belljar(&["logs", "dev", child.id(), "--tail", "1", "--json"]).json();
        let offset = logs["stdout_offset"].as_u64().filter(|offset| *offset > 0);
        offset.is_some() && std::mem::replace(&mut last, offset) == offset
    });
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.belljar(&["wait", "dev", child.id(), "--json"]).json()["state"], "cancelled");
}

#[test]
fn run_leaves_no_orphan() {
    // As a subreaper it inherits every orphan, living or dead.
    const ADOPT: &str = "
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
subprocess.run(sys.argv[1:], capture_output=True)
try: print('orphan', os.waitpid(-1, os.WNOHANG))
except ChildProcessError: print('none')";
    let world = World::new();
    world.create(&[]);
    let adopted = |words: &[&str]| {
        Run::of(world.host_command("python3").args(["-c", ADOPT]).args(words)).ok()
    };
    assert_ne!(adopted(&["sh", "-c", "true &"]), "none");
    for options in
        [&[][..], &["--name", "dev"], &["--overlay"], &["--read", "missing"], &["--no-such"]]
    {
        let words = [&[world.binary.to_str().unwrap(), "run"], options, &["--", "true"]].concat();
        assert_eq!(adopted(&words), "none", "{options:?}");
    }
}
