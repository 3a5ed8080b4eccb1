//! Renaming the folders that an overlay has from the host or from a checkpoint.

use super::TREE;
use crate::support::{World, block_on};

for_each_user!(a_host_folder_is_renamed_whole, git_mv_moves_a_folder_of_the_host);

/// Shell text that makes the one system call, where `mv` would fall back to copying.
fn rename(from: &str, to: &str) -> String {
    format!("python3 -c 'import os; os.rename(\"{from}\", \"{to}\")'")
}

fn a_host_folder_is_renamed_whole(world: World) {
    let make = "mkdir -p src/deep/er src/empty src/shut; cd src; echo a >a; echo b >deep/er/b
        echo c >shut/c; echo gone >gone; ln -s nowhere link; chmod 750 deep; chmod 555 shut
        touch -d 2001-02-03 a deep";
    world.host(make).ok();
    world.create(&["--overlay"]);
    let look = format!("{TREE}; stat -c %y a deep");
    let before = world.sh_in("dev", &format!("cd src; rm gone; mkdir new; touch new/n; {look}"));
    world.sh_in("dev", &format!("{}; test ! -e src", rename("src/", "lib")));
    assert_eq!(world.sh_in("dev", &format!("cd lib; {look}")), before);
    assert_eq!(world.sh_in("dev", "ls -A"), "lib");
    assert!(world.exists("src/gone"));
    world.apply(&[]);
    assert!(!world.exists("src") && world.read("lib/deep/er/b") == "b\n");
    world.host("chmod -R u+w .").ok();
}

fn git_mv_moves_a_folder_of_the_host(world: World) {
    world.write("src/inner/a.py", "a\n");
    world.commit_all();
    world.create(&["--overlay"]);
    let status = world.sh_in("dev", "git mv src lib; git status --porcelain");
    assert_eq!(status, "R  src/inner/a.py -> lib/inner/a.py");
}

#[test]
fn the_kernel_still_judges_the_rename() {
    let world = World::new();
    ["a/1", "b/2", "c/3"].iter().for_each(|path| drop(world.write(path, "")));
    world.create(&["--overlay"]);
    world.sh(&rename("a", "b")).fails_with("not empty");
    world.sh(&rename("a", "/tmp/a")).fails_with("cross-device");
    assert_eq!(world.changes(&[]), [""; 0]);
    let exchange =
        "import ctypes; assert not ctypes.CDLL(None).renameat2(-100, b\"b\", -100, b\"c\", 2)";
    assert_eq!(world.sh_in("dev", &format!("python3 -c '{exchange}'; echo */*")), "a/1 b/3 c/2");
}

#[test]
fn a_folder_that_holds_a_hidden_file_stays_and_its_twin_moves() {
    let world = World::new();
    ["keys/.env", "keys/plain", "open/plain"].iter().for_each(|path| drop(world.write(path, "x")));
    world.create(&["--overlay", "--hide", ".env"]);
    world.sh(&rename("keys", "moved")).fails_with("cross-device");
    assert_eq!(world.changes(&[]), [""; 0]);
    world.sh(&rename("open", "moved")).ok();
}

#[test]
fn a_forks_workspace_and_home_can_be_renamed_in_by_programs_and_file_calls() {
    let world = World::new();
    world.belljar(&["create", "base", "--no-workspace"]).ok();
    world.sh_in("base", "mkdir -p a/b c/d ~/e/f; touch a/b/1 c/d/2 ~/e/f/3");
    world.checkpoint("create", "base", "saved");
    world.create(&["--from", "saved"]);
    world.sh_in("dev", &format!("{}; cd; {}", rename("a", "x"), rename("e", "z")));
    block_on(async { world.library().open("dev")?.files()?.rename("c", "y").await }).unwrap();
    assert_eq!(world.sh_in("dev", "echo */*/*; cd; echo */*/3"), "x/b/1 y/d/2\nz/f/3");
}

#[test]
fn a_sandbox_that_is_killed_halfway_has_every_file_back_at_its_next_start() {
    let world = World::new();
    world.host("mkdir src; cd src; seq 1500 | xargs touch").ok();
    world.create(&["--overlay"]);
    let interrupt = "import os, time
if not os.fork():
    try: os.rename('src', 'lib')
    finally: os._exit(0)
def moved():
    try: return len(os.listdir('.belljar-moving/src'))
    except OSError: return 0
while not moved() and not os.path.exists('lib'): pass
print(flush=True)
time.sleep(300)";
    let mut running = world.background(&["exec", "dev", "--", "python3", "-c", interrupt]);
    running.line();
    let marker = format!("__keeper {}", world.state.display());
    for keeper in crate::support::processes_with(&marker) {
        crate::support::signal(keeper, rustix::process::Signal::KILL);
    }
    running.finish();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh_in("dev", "ls -A | wc -l; ls -A * | wc -l"), "1\n1500");
}
