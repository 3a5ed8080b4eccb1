//! Appends, edits and patches that meet one another, other writers, or a kill.

use std::fs;
use std::io::Write;

use belljar::{ErrorCode, WriteOptions};
use rustix::process::Signal;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{append, call_tool};
use crate::support::{World, block_on, eventually, processes_with, signal};

for_each_provider!(appends_at_once_each_land_in_one_piece, an_append_that_stalls_holds_no_other_up);

const MOST_ATTEMPTS: usize = 20;
const PATCHED_FILES: usize = 300;

fn appends_at_once_each_land_in_one_piece(world: World) {
    const SIZE: usize = 600_000;
    world.create(&["--no-workspace"]);
    std::thread::scope(|scope| {
        for byte in 0..16 {
            let world = &world;
            scope.spawn(move || append(world, "dev", "log", &vec![byte; SIZE]).unwrap());
        }
    });
    let log = world.sh("cat log").bytes.0;
    let mut pieces: Vec<_> = log.chunk_by(u8::eq).map(|it| (it[0], it.len())).collect();
    pieces.sort();
    assert_eq!(pieces, (0..16).map(|byte| (byte, SIZE)).collect::<Vec<_>>());
}

fn an_append_that_stalls_holds_no_other_up(world: World) {
    world.create(&["--no-workspace"]);
    let files = world.library().open("dev").unwrap().files().unwrap();
    let options = WriteOptions::new().append(true);
    block_on(async {
        let (mut sender, body) = tokio::io::duplex(1024);
        let meanwhile = async {
            sender.write_all(&vec![b'a'; 2 << 20]).await.unwrap();
            files.write_from("log", &b"quick"[..], options).await.unwrap();
            assert_eq!(files.read("log").await.unwrap(), b"quick");
            drop(sender);
        };
        tokio::join!(files.write_from("log", body, options), meanwhile).0.unwrap();
        assert_eq!(files.stat("log").await.unwrap().size, 5 + (2 << 20));
    });
}

#[test]
fn an_edit_loses_nothing_that_is_written_while_it_is_made() {
    let world = World::new();
    world.create(&[]);
    let edit = || {
        let arguments = json!({ "path": "f", "old_string": "head", "new_string": "edited" });
        call_tool(&world, "dev", "edit_file", arguments)
    };
    let attempt = |_| {
        let mut writer = fs::File::options().append(true).open(world.write("f", "head\n")).unwrap();
        std::thread::scope(|scope| {
            let editing = scope.spawn(edit);
            // The edit has read the file by the time that its successor lies beside it.
            while fs::read_dir(&world.workspace).unwrap().count() == 1 && !editing.is_finished() {
                std::thread::yield_now();
            }
            writer.write_all(b"user\n").unwrap();
            drop(writer);
            // It waits only so long for a writer, which a busy machine can hold up.
            editing.join().unwrap().err()
        })
    };
    assert_eq!((0..MOST_ATTEMPTS).find_map(attempt).unwrap().code(), ErrorCode::Conflict);
    edit().unwrap();
    assert_eq!(world.host("ls -A; cat f").ok(), "f\nedited\nuser");
}

/// Returns a world whose `dev` was `interrupt`ed while a patch swapped its files.
fn interrupted_patch(options: &[&str], watcher: &str, interrupt: fn(&World)) -> World {
    let mut patch =
        "*** Begin Patch\n*** Add File: a/b/added\n+new\n*** Delete File: b\n".to_owned();
    (0..PATCHED_FILES).for_each(|n| patch += &format!("*** Update File: f/{n}\n-old\n+new\n"));
    let patch = json!({ "patch": patch + "*** End Patch\n" });
    let attempt = |_| {
        let world = World::new();
        (0..PATCHED_FILES).for_each(|n| drop(world.write(format!("f/{n}"), "old\n")));
        world.write("b", "old\n");
        world.create(options);
        let script =
            format!("echo; until read l <f/0 && [ $l = new ]; do :; done; {watcher}; sleep 300");
        let mut watching = world.background(&["exec", "dev", "--", "sh", "-c", &script]);
        watching.line();
        let patched = std::thread::scope(|scope| {
            let patching = scope.spawn(|| call_tool(&world, "dev", "apply_patch", patch.clone()));
            let _ = std::io::BufRead::read_line(&mut watching.stdout, &mut String::new());
            interrupt(&world);
            patching.join().unwrap()
        });
        patched.is_err().then_some(world)
    };
    (0..MOST_ATTEMPTS).find_map(attempt).expect("no patch was caught halfway")
}

fn kill_keeper(world: &World) {
    let marker = world.state.to_str().unwrap();
    let [keeper] = processes_with(marker)[..] else { panic!("{:?}", processes_with(marker)) };
    signal(keeper, Signal::KILL);
}

/// Prints `whole` if the patch is there, or is not, and nothing else is.
const JUDGE: &str = r#"case "$(echo $(ls -A) $(ls -A f | wc -l) $(cat f/* | uniq))" in
    'b f 300 old' | 'a f 300 new') echo whole;; *) ls -A;; esac"#;

#[test]
fn a_patch_whose_process_is_killed_is_taken_back_at_once() {
    let world = interrupted_patch(&[], "kill -9 -1; echo", |_| {});
    eventually("the host has all of it or none", || world.host(JUDGE).ok() == "whole");
}

#[test]
fn a_patch_whose_sandbox_is_killed_is_taken_back_by_the_next_sandbox() {
    let world = interrupted_patch(&[], "echo", kill_keeper);
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!(world.run(&[], JUDGE).ok(), "whole");
}

#[test]
fn half_of_a_patch_is_never_applied() {
    let world = interrupted_patch(&["--overlay"], "echo", kill_keeper);
    world.belljar(&["apply", "dev"]).ok();
    assert_eq!(world.host(JUDGE).ok(), "whole");
}
