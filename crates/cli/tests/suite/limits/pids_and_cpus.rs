use super::{SPIN, assert_ended, limited, result};
use crate::support::{World, eventually, processes_with};

/// Tries 100 forks, prints how many worked, and keeps the children.
const STORM: &str = "exec python3 -Suc '
import os, time
made = 0
for _ in range(100):
    try:
        if os.fork() == 0: time.sleep(300); os._exit(0)
        made += 1
    except BlockingIOError: pass
print(\"made\", made)
time.sleep(300)'";

fn storm(world: &World) -> String {
    let id = world.spawn(&[], STORM);
    world.belljar(&["wait", "dev", &id, "--for-text", "made \\d+\n"]).ok();
    assert_eq!(world.belljar(&["logs", "dev", &id]).ok(), "made 7");
    id
}

#[test]
fn a_storm_gets_exactly_its_share_and_the_sandbox_still_answers() {
    let Some(world) = limited(&["--pids=8"]) else { return };
    // These leave spare helpers behind, which must not count.
    let earlier = [(); 3].map(|()| world.spawn(&[], "exec sleep 300"));
    for id in earlier {
        world.belljar(&["kill", "dev", &id]).ok();
    }
    let id = storm(&world);

    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["usage"]["pids"], 8);
    world.exec(&["--json"], "true").error("LIMIT_EXCEEDED");
    world.write("note", "text");
    world.belljar(&["cp", "dev:note", "copy"]).ok();
    assert_eq!(world.read("copy"), "text");

    world.belljar(&["kill", "dev", &id]).ok();
    storm(&world);
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("echo alive").ok(), "alive");
}

#[test]
fn all_processes_together_get_their_share_of_the_processors() {
    let Some(world) = limited(&["--cpus=0.05"]) else { return };
    // Waiting for the children is what adds their time to the shell's.
    let script = format!("trap wait TERM; {SPIN} & {SPIN} & {SPIN} & wait");
    let ended = result(&world, &["--timeout=2s", "--grace=30s"], &script);
    assert_ended(&ended, "timed_out", None);
    let [used, lasted] = ["cpu_ms", "duration_ms"].map(|key| ended[key].as_u64().unwrap());
    assert!(used > 0 && used <= lasted / 10, "{ended}");
}

#[test]
fn a_storm_that_keeps_forking_is_ended_by_a_stop() {
    let Some(world) = limited(&["--pids=24", "--cpus=0.5", "--memory=128M"]) else { return };
    // Every process doubles nine times, each in a session of its own, and retries what fails.
    let storm = "
import os, time
for _ in range(9):
    while True:
        try: os.fork() or os.setsid(); break
        except BlockingIOError: time.sleep(.05)
time.sleep(300)";
    let marker = world.unique_sleep();
    world.spawn(&[], &format!("exec python3 -Sc '{storm}' {marker}"));
    eventually("the storm reached the limit", || {
        world.belljar(&["inspect", "dev", "--json"]).json()["usage"]["pids"] == 24
    });
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(processes_with(&marker), [0; 0]);
}
