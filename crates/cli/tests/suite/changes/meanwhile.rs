//! What others do to the host folder while an apply is under way.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;

use rustix::process::Signal;

use crate::support::{Background, World, eventually};

for_each_user!(a_file_that_is_open_for_writing_is_not_replaced);

const MOST_ATTEMPTS: usize = 20;

/// `dev` deletes `gone/*`, changes `edited/*` and adds `zz-new`; the host has 300 in each folder.
/// Returns its apply, held still after `has_begun` and while `is_unfinished`.
fn halted_apply(
    options: &[&str],
    has_begun: fn(&World) -> bool,
    is_unfinished: fn(&World) -> bool,
) -> (World, Background) {
    let attempt = |_| {
        let world = World::new();
        for path in (100..400).flat_map(|n| [format!("gone/{n}"), format!("edited/{n}")]) {
            world.write(path, "old\n");
        }
        world.write("zz-held", "old\n");
        world.create(&["--overlay"]);
        world.sh_in("dev", "rm -r gone; for f in edited/* zz-new zz-held; do echo agent >$f; done");
        let mut apply = world.background(&[&["apply", "dev", "--json"], options].concat());
        while !has_begun(&world) {
            if apply.child.try_wait().unwrap().is_some() {
                assert!(has_begun(&world), "{:?}", apply.finish());
                return None;
            }
            std::thread::yield_now();
        }
        apply.signal(Signal::STOP);
        eventually("it stands still", || {
            let threads = fs::read_dir(format!("/proc/{}/task", apply.child.id())).unwrap();
            threads.flatten().all(|thread| {
                let state = fs::read_to_string(thread.path().join("stat")).unwrap_or_default();
                state.contains(") T ") || state.contains(") Z ")
            })
        });
        is_unfinished(&world).then_some((world, apply))
    };
    (0..MOST_ATTEMPTS).find_map(attempt).expect("no apply was caught halfway")
}

fn halted_while_writing(options: &[&str]) -> (World, Background) {
    halted_apply(
        options,
        |it| it.read("edited/101") != "old\n",
        |it| it.read("edited/390") == "old\n",
    )
}

#[test]
fn what_the_host_saves_during_an_apply_stays_and_so_does_the_sandboxs_change() {
    let (world, apply) = halted_apply(&[], |it| !it.exists("gone/399"), |it| it.exists("gone/110"));
    let saves = "echo user >>edited/200; echo user >saved; mv saved edited/201; rm edited/202
        echo user >>gone/100; echo user >gone/fresh; echo user >zz-new";
    world.host(saves).ok();
    apply.signal(Signal::CONT);

    let said = apply.finish().error("CONFLICT").to_string();
    assert!(
        said.contains(": edited/200, edited/201, edited/202, gone, gone/100, zz-new\""),
        "{said}"
    );
    let look = "cat edited/20[0-3] gone/* zz-new";
    assert_eq!(world.host(look).ok(), "old\nuser\nuser\nagent\nold\nuser\nuser\nuser");
    assert_eq!(
        world.sh_in("dev", "cat edited/20[0-2] zz-new; test ! -e gone"),
        ["agent"; 4].join("\n")
    );
    let said = world.refused(&["apply", "dev"], "CONFLICT");
    assert!(said.contains("edited/202, gone/100, zz-new\""), "{said}");
    assert_eq!(world.host("find . -name '.belljar*'").ok(), "");
}

#[test]
fn a_change_that_is_saved_over_before_the_apply_ends_stays_held() {
    let (world, apply) = halted_while_writing(&[]);
    world.write("edited/100", "user\n");
    apply.signal(Signal::CONT);
    apply.finish().error("CONFLICT");
    assert_eq!(world.read("edited/100"), "user\n");
    assert_eq!(world.changes(&[]), ["modified edited/100"]);
}

#[test]
fn a_save_to_a_path_that_an_apply_leaves_held_is_a_conflict_for_the_next() {
    let (world, apply) = halted_while_writing(&["edited"]);
    world.write("zz-held", "user\n");
    apply.signal(Signal::CONT);
    apply.finish().ok();
    assert!(world.refused(&["apply", "dev"], "CONFLICT").contains(": zz-held\""));
    world.apply(&["zz-new"]);
}

#[test]
fn what_a_killed_apply_left_aside_is_deleted_unless_it_is_a_save() {
    let (world, apply) = halted_while_writing(&[]);
    drop(apply);
    let spare = world.write("edited/spare", "old\n");
    let it = spare.metadata().unwrap();
    let stamp = format!("{:x}.{:x}.{:x}.{:x}", it.len(), it.mtime(), it.mtime_nsec(), it.mode());
    fs::rename(&spare, spare.with_file_name(format!(".belljar-apply-dev+{stamp}"))).unwrap();
    world.write("edited/.belljar-apply-dev+0.0.0.0", "user\n");

    assert_eq!(world.apply(&[]), [""; 0]);
    assert_eq!(world.host("ls -A edited | grep -v '^[0-9]'").ok(), "saved-during-apply");
    assert_eq!(world.read("edited/saved-during-apply"), "user\n");
}

#[test]
fn of_applies_to_one_folder_the_later_ones_conflict_and_write_nothing() {
    let (world, first) = halted_while_writing(&[]);
    let mut elsewhere = World::new();
    elsewhere.workspace = world.workspace.clone();
    let others = [
        (&world, "same", ".", "edited"),
        (&world, "inner", "edited", "."),
        (&elsewhere, "apart", ".", "edited"),
    ];
    let applies = others.map(|(world, name, workspace, folder)| {
        world.belljar(&["create", name, "--overlay", "--workspace", workspace]).ok();
        world.sh_in(name, &format!("cd {folder}; echo {name} >>399; touch {name}"));
        let mut apply = world.background(&["apply", name, "--json"]);
        let descriptors = format!("/proc/{}/fd", apply.child.id());
        eventually("it has come to the folder", || {
            let mut open = fs::read_dir(&descriptors).into_iter().flatten().flatten();
            open.any(|it| it.path().read_link().is_ok_and(|path| path == world.workspace))
                || apply.child.try_wait().unwrap().is_some()
        });
        apply
    });
    first.signal(Signal::CONT);
    first.finish().ok();

    for ((world, name, _, folder), apply) in others.into_iter().zip(applies) {
        let mut run = apply.finish();
        // On a busy machine, the first may have stood still for long enough to be given up on.
        if run.stdout.contains("is suspended") {
            run = world.belljar(&["apply", name, "--json"]);
        }
        assert!(run.error("CONFLICT").to_string().contains("nothing was applied"));
        assert_eq!(world.sh_in(name, &format!("cat {folder}/399")), format!("old\n{name}"));
        assert!(!world.exists(format!("edited/{name}")));
    }
    assert_eq!(world.read("edited/399"), "agent\n");
}

fn a_file_that_is_open_for_writing_is_not_replaced(world: World) {
    let paths = ["deleted", "edited", "forced", "read"].map(|name| world.write(name, "old\n"));
    world.create(&["--overlay"]);
    world.sh_in("dev", "rm deleted; echo agent | tee edited forced read");
    let mut writers = [0, 1, 2].map(|at| File::options().append(true).open(&paths[at]).unwrap());
    let _reader = File::open(&paths[3]).unwrap();

    let said = world.refused(&["apply", "dev"], "CONFLICT");
    assert_eq!(said.matches("(a program has it open for writing)").count(), 3, "{said}");
    world.apply(&["forced", "--force"]);
    writers.iter_mut().for_each(|file| file.write_all(b"user\n").unwrap());
    assert_eq!(world.host("cat *").ok(), "old\nuser\nold\nuser\nagent\nagent");
}

#[test]
fn a_diff_goes_on_past_a_file_that_the_sandbox_deletes_before_it_is_read() {
    let world = World::new();
    world.write("a", "old\n");
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo new | tee a b");
    let changes = world.library().open("dev").unwrap().changes().unwrap();
    let diff = crate::support::block_on(changes.diff()).unwrap();
    world.sh_in("dev", "rm a");
    let added: Vec<_> = diff.count_lines().unwrap().iter().map(|it| it.insertions).collect();
    assert_eq!(added, [None, Some(1)]);
}

#[test]
fn a_diff_whose_changes_go_before_it_is_read_is_an_error() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo new >a");
    let changes = world.library().open("dev").unwrap().changes().unwrap();
    let diff = crate::support::block_on(changes.diff()).unwrap();
    diff.write_patch(std::io::sink()).unwrap();
    world.belljar(&["discard", "dev"]).ok();
    assert_eq!(diff.write_patch(std::io::sink()).unwrap_err().code(), belljar::ErrorCode::Conflict);
}
