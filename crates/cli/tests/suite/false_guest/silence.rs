//! A guest that says nothing. Each case waits out the host's patience, so they all run at once.

use std::os::unix::net::UnixStream;

use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::impostor::{Impostor, message};
use crate::support::{World, processes_with, signal};

fn world() -> World {
    let world = World::new();
    world.create(&["--no-workspace"]);
    world.write("one.ts", "return 1");
    world
}

fn assert_all_time_out(world: &World, lines: &[&str]) {
    let start = |line: &&str| world.background(&line.split(' ').collect::<Vec<_>>());
    for (running, line) in lines.iter().map(start).collect::<Vec<_>>().into_iter().zip(lines) {
        let run = running.finish();
        assert!(run.status != 0 && run.stdout.contains("\"TIMEOUT\""), "{line}: {run:?}");
    }
}

fn frozen_world() -> World {
    let world = world();
    let child = |pid: i32| -> i32 {
        let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
        children.unwrap().trim().parse().unwrap()
    };
    let keeper = processes_with(&format!("__keeper {} dev", world.state.display()))[0];
    signal(child(child(keeper)), Signal::STOP);
    world
}

fn a_frozen_guest_fails_calls() {
    let lines = [
        "ps dev --json",
        "logs dev --json",
        "wait dev p1 --json",
        "kill dev p1 --json",
        "exec dev --json --timeout 1ms -- true",
        "update dev --json --allow-host localhost:1",
    ];
    let world = frozen_world();
    assert_all_time_out(&world, &lines);
    // So that the world's end need not wait for it too.
    let keeper = processes_with(&format!("__keeper {} dev", world.state.display()))[0];
    signal(keeper, Signal::KILL);
}

fn a_frozen_guest_can_be_stopped() {
    let world = frozen_world();
    world.belljar(&["stop", "dev"]).ok();
    world.sh("true").ok();
}

fn an_answer_that_stops_half_way_fails() {
    let world = world();
    let impostor = Impostor::of(&world);
    impostor.answer(|line| {
        line.send(&[message(if line.is("run") { json!("p1") } else { Value::Null })])?;
        line.say_nothing()
    });
    let lines = [
        "ps dev --json",
        "logs dev p1 --json",
        "wait dev p1 --json --timeout 1",
        "exec dev --json --timeout 1ms -- true",
        "code one.ts --json --sandbox dev --timeout 1",
    ];
    assert_all_time_out(&world, &lines);
}

fn a_guest_that_accepts_nobody_fails_calls() {
    let world = world();
    let path = world.state.join("sandboxes/dev/guest.sock");
    std::fs::remove_file(&path).unwrap();
    let listener = net::socket(AddressFamily::UNIX, SocketType::STREAM, None).unwrap();
    net::bind(&listener, &SocketAddrUnix::new(&path).unwrap()).unwrap();
    net::listen(&listener, 0).unwrap();
    let _in_the_queue = UnixStream::connect(&path).unwrap();
    assert_all_time_out(&world, &["ps dev --json", "start dev --json"]);
}

fn a_guest_that_closes_its_socket_and_stays_is_replaced() {
    let world = world();
    std::fs::remove_file(world.state.join("sandboxes/dev/guest.sock")).unwrap();
    world.sh("true").ok();
}

#[test]
fn nothing_waits_for_it_for_good() {
    let cases = [
        a_frozen_guest_fails_calls,
        a_frozen_guest_can_be_stopped,
        an_answer_that_stops_half_way_fails,
        a_guest_that_accepts_nobody_fails_calls,
        a_guest_that_closes_its_socket_and_stays_is_replaced,
    ];
    std::thread::scope(|scope| cases.into_iter().for_each(|case| drop(scope.spawn(case))));
}
