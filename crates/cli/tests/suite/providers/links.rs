use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use rustix::process::Signal;
use serde_json::json;

use super::{deploy_worker, kill_keeper, refusal, state, worker, worker_state};
use crate::support::{Run, World, eventually, processes_with, signal};

for_each_remote!(
    a_worker_outlives_its_keeper,
    stop_reaches_a_guest_that_has_no_keeper,
    a_hang_up_overtakes_unread_input,
    one_direction_of_a_port_can_end_before_the_other,
);

fn a_worker_outlives_its_keeper(world: World) {
    deploy_worker(&world);
    kill_keeper(&world);
    assert_eq!((state(&world), worker_state(&world, &[])), (json!("running"), json!("running")));
    world.sh("touch ~/go").ok();
    worker(&world, "wait").ok();
    assert_eq!(worker(&world, "logs").stdout, "begun\ndone\n");
}

fn stop_reaches_a_guest_that_has_no_keeper(world: World) {
    world.create(&[]);
    let sleep = world.unique_sleep();
    world.spawn(&[], &sleep);
    kill_keeper(&world);
    assert!(!processes_with(&sleep).is_empty());
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!((processes_with(&sleep), state(&world)), (vec![], json!("stopped")));
    assert_eq!(world.belljar(&["ps", "dev", "--json"]).json()[0]["state"], "cancelled");
}

fn a_hang_up_overtakes_unread_input(world: World) {
    world.create(&[]);
    let sleep = world.unique_sleep();
    let script = format!("head -c 8000000 >/dev/null; sleep .5; echo up; {sleep}");
    let mut command = world.command(&["exec", "dev", "--", "sh", "-c", &script]);
    let endless = std::fs::File::open("/dev/zero").unwrap();
    let mut client = crate::support::Background::start(command.stdin(endless));
    assert_eq!(client.line(), "up");
    assert_eq!(world.sh("echo other calls go on").ok(), "other calls go on");
    client.signal(Signal::KILL);
    eventually("the tree has ended", || processes_with(&sleep).is_empty());
}

fn one_direction_of_a_port_can_end_before_the_other(world: World) {
    world.create(&[]);
    let count = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True)\n\
                 c = s.accept()[0]; c.sendall(b'%d' % len(c.makefile('rb').read()))";
    let id = world.belljar(&["spawn", "dev", "--", "python3", "-c", count]).ok();
    world.belljar(&["wait", "dev", &id, "--for-text", r"\d+"]).ok();
    let url = world.belljar(&["port", "dev", &world.belljar(&["logs", "dev", &id]).ok()]).ok();

    let mut client =
        TcpStream::connect(url.trim_start_matches("http://").trim_end_matches('/')).unwrap();
    client.write_all(&vec![7; 9_000_000]).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let mut answer = String::new();
    client.read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "9000000");
}

/// A `--via` that notes its process, and fails while there is a file `down`.
fn fragile_via(world: &World) -> String {
    let (down, links) = (world.outside("down"), world.outside("links"));
    format!(
        "if [ -e {down} ]; then echo no route >&2; exit 1; fi; echo $$ >{links}; {}",
        world.via()
    )
}

fn cut_link(world: &World) {
    world.write("../down", "");
    signal(world.read("../links").trim().parse().unwrap(), Signal::KILL);
}

#[test]
fn a_call_that_crosses_an_idle_stop_starts_the_sandbox_again() {
    let world = World::on("command");
    let slow =
        "import os, time\nwhile piece := os.read(0, 65536): time.sleep(.15); os.write(1, piece)";
    let slow = world.write("../slow.py", slow);
    let via = format!("{{ {}; }} | python3 {}", world.via(), slow.display());
    world.create(&["--no-workspace", "--idle-timeout", "1s", "--via", &via]);
    // The news of the stop is on its way for 150 ms, which one of these pauses falls into.
    for pause in [800, 900, 1000] {
        world.sh("true").ok();
        std::thread::sleep(std::time::Duration::from_millis(pause));
    }
    world.sh("true").ok();
}

#[test]
fn a_dropped_link_ends_no_process_and_its_log_resumes() {
    let world = World::on("command");
    world.create(&["--no-workspace", "--via", &fragile_via(&world)]);
    let id = world.spawn(&[], "echo one; until [ -e go ]; do sleep .05; done; echo two");
    let mut follower = world.background(&["logs", "dev", &id, "--follow"]);
    assert_eq!(follower.line(), "one");
    cut_link(&world);
    follower.finish().fails_with("the connection to the sandbox was lost");
    let error = world.exec(&["--json"], "true").error("PROVIDER_UNAVAILABLE");
    assert!(error["message"].as_str().unwrap().contains("no route"), "{error}");
    world.belljar(&["stop", "dev", "--json"]).error("PROVIDER_UNAVAILABLE");

    world.host("rm ../down").ok();
    world.sh("touch go").ok();
    assert_eq!(world.belljar(&["logs", "dev", &id, "--follow", "--offset", "4"]).ok(), "two");
}

#[test]
fn prune_removes_what_rm_could_not_reach() {
    let world = World::on("command");
    world.create(&["--no-workspace", "--via", &fragile_via(&world)]);
    let (sleep, id) = (world.unique_sleep(), world.remote_id());
    world.spawn(&[], &sleep);
    cut_link(&world);
    world.belljar(&["rm", "--force", "dev"]).fails_with("belljar prune");
    world.belljar(&["prune"]).ok();
    assert!(!processes_with(&sleep).is_empty());

    world.host("rm ../down").ok();
    assert!(world.belljar(&["prune", "--json"]).ok().contains(&id));
    assert_eq!(processes_with(&sleep), [0; 0]);
    assert_eq!(world.host("ls ../far/guests/sandboxes").ok(), "");
}

#[test]
fn a_banner_is_skipped_and_a_wrong_command_is_explained() {
    let world = World::on("command");
    let said = refusal(&world, &["--via", "no-such-tool guest"], "PROVIDER_UNAVAILABLE");
    assert!(said.contains("no-such-tool"), "{said}");
    assert!(refusal(&world, &["--via", "yes"], "PROVIDER_UNAVAILABLE").contains("did not reach"));
    let chatty = format!("echo Welcome; cat | {{ {}; }} | cat", world.via());
    assert_eq!(world.run(&["--via", &chatty], "echo ran").ok(), "ran");
    Run::of(&mut world.command(&["guest"])).ok();
}
