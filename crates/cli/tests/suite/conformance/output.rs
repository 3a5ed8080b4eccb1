use std::io::Read;
use std::process::Stdio;

use belljar::{Command, State};
use serde_json::json;

use crate::support::{Run, World, block_on, eventually, processes_with};

for_each_system!(
    any_bytes_pass_in_and_out,
    a_slow_reader_gets_every_byte_and_a_capture_both_ends,
    a_flood_between_messages_reaches_a_pipe_that_does_not_block,
    the_limits_on_what_is_kept_can_be_changed,
    a_character_written_in_two_parts_stays_whole,
    stdin_is_closed_unless_asked_for,
    a_reader_that_leaves_ends_the_program,
    a_timeout_holds_while_nobody_reads,
    concurrent_commands_keep_their_outputs_apart,
);

fn any_bytes_pass_in_and_out(world: World) {
    world.create(&[]);
    let input = b"a\0b\xffc".repeat(600_000);
    let mut command =
        world.command(&["exec", "dev", "--", "sh", "-c", "cat; echo oops >/dev/stderr"]);
    let run = Run::with_input(&mut command, &input);
    assert!(run.bytes.0 == input);
    assert_eq!(run.stderr, "oops\n");
    assert_eq!(world.exec(&["--json"], r"printf 'a\000b\377c'").json()["stdout"], "a\0b\u{fffd}c");
}

fn a_slow_reader_gets_every_byte_and_a_capture_both_ends(world: World) {
    world.create(&[]);
    let script = "printf HEAD; head -c 5000000 /dev/zero | tr '\\0' x; printf TAIL; exit 3";
    let mut client = world.background(&["exec", "dev", "--", "sh", "-c", script]);
    let (mut streamed, mut sip) = (Vec::<u8>::new(), [0; 1000]);
    while let count @ 1.. = client.stdout.read(&mut sip).unwrap() {
        streamed.extend(&sip[..count]);
    }
    assert!(streamed == [&b"HEAD"[..], &[b'x'; 5_000_000], b"TAIL"].concat());
    assert_eq!(client.finish().status, 3);

    let captured = world.exec(&["--json"], script).json();
    let stdout = captured["stdout"].as_str().unwrap();
    assert!(stdout.starts_with("HEAD") && stdout.ends_with("TAIL"));
    assert_eq!((stdout.len(), &captured["exit_code"]), (1 << 20, &json!(3)));
    assert_eq!(captured["stdout_dropped_bytes"], 5_000_008 - (1 << 20));
}

fn a_flood_between_messages_reaches_a_pipe_that_does_not_block(world: World) {
    world.create(&[]);
    let numbers: String = (1..=400_000).map(|number| format!("{number}\n")).collect();
    let script = "seq 400000 >/tmp/n; for i in 1 2 3; do cat /tmp/n; echo $i >&2; done";
    for is_nonblocking in [false, true] {
        let (mut reader, writer) = std::io::pipe().unwrap();
        rustix::io::ioctl_fionbio(&writer, is_nonblocking).unwrap();
        let mut command = world.command(&["exec", "dev", "--", "sh", "-c", script]);
        let client = command.stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        drop(command);
        let (mut streamed, mut sip) = (Vec::<u8>::new(), [0; 777]);
        while let count @ 1.. = reader.read(&mut sip).unwrap() {
            streamed.extend(&sip[..count]);
        }
        assert!(streamed == numbers.repeat(3).as_bytes());
        assert_eq!(client.wait_with_output().unwrap().stderr, b"1\n2\n3\n");
    }
}

fn the_limits_on_what_is_kept_can_be_changed(world: World) {
    world.create(&["--log-size", "2K", "--finished-processes", "2"]);
    let script = "head -c 5000 /dev/zero | tr '\\0' x";
    let captured = world.exec(&["--json", "--output-limit", "100"], script).json();
    assert_eq!(captured["stdout_dropped_bytes"], 4900);
    for _ in 0..3 {
        let id = world.spawn(&[], script);
        world.belljar(&["wait", "dev", &id]).ok();
    }
    let logs = world.belljar(&["logs", "dev", "--json"]).json();
    assert_eq!(logs["stdout_dropped_bytes"], 5000 - 2048);
    assert_eq!(world.belljar(&["ps", "dev", "--json"]).json().as_array().unwrap().len(), 2);
    world.belljar(&["update", "dev", "--total-log-size", "1"]).fails_with("--total-log-size");
}

fn a_character_written_in_two_parts_stays_whole(world: World) {
    world.create(&[]);
    let script = r"printf '\360\237'; sleep .3; printf '\230\200'";
    assert_eq!(world.exec(&["--json"], script).json()["stdout"], "😀");

    let id = world.spawn(&[], script);
    let lines = world.belljar(&["logs", "dev", &id, "--follow", "--json"]).ok();
    let first: serde_json::Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    assert_eq!((&first["text"], &first["offset"]), (&json!("😀"), &json!(0)));
}

fn stdin_is_closed_unless_asked_for(world: World) {
    world.create(&[]);
    let exec = world.library().open("dev").unwrap().exec().unwrap();
    let cat = || Command::shell("cat; echo done");
    assert_eq!(block_on(exec.run(cat())).unwrap().stdout, b"done\n");
    assert_eq!(block_on(exec.run(cat().terminal(24, 80))).unwrap().stdout, b"done\r\n");
    assert_eq!(block_on(exec.run(cat().input("in "))).unwrap().stdout, b"in done\n");

    let unread = block_on(exec.run(Command::new("true").input(vec![0; 4 << 20]))).unwrap();
    assert_eq!(unread.outcome.state, State::Exited);
    let mut without = world.command(&["exec", "dev", "--no-stdin", "--", "cat"]);
    assert_eq!(Run::with_input(&mut without, b"unread").ok(), "");
}

fn a_reader_that_leaves_ends_the_program(world: World) {
    world.create(&[]);
    let (binary, marker) = (world.binary.display(), world.unique_sleep());
    assert_eq!(world.host(&format!("{binary} exec dev -- yes {marker} | head -n 1")).ok(), marker);
    eventually("yes has ended", || processes_with(&marker).is_empty());
}

fn a_timeout_holds_while_nobody_reads(world: World) {
    world.create(&[]);
    let script = "trap 'touch ended; exit' TERM; echo up; yes & wait";
    let mut client = world.background(&["exec", "dev", "--timeout", "2", "--", "sh", "-c", script]);
    assert_eq!(client.line(), "up");
    eventually("it has timed out", || world.sh("test -e ended").status == 0);
    assert_eq!(client.finish().status, 124);
}

fn concurrent_commands_keep_their_outputs_apart(world: World) {
    world.create(&[]);
    let exec = world.library().open("dev").unwrap().exec().unwrap();
    let echo = |number: usize| exec.run(Command::new("cat").input(number.to_string().repeat(5000)));
    let outputs = block_on(futures_util::future::try_join_all((0..60).map(echo))).unwrap();
    for (number, output) in outputs.iter().enumerate() {
        assert!(output.stdout == number.to_string().repeat(5000).as_bytes());
    }
}
