use crate::support::World;

for_each_user!(apply_takes_only_the_changes_that_a_digest_names,);
on_engines!(
    [command, docker, ssh, kubernetes],
    (apply_takes_only_the_changes_that_a_digest_names,)
);

/// Runs the rest of its arguments at a terminal, where the first has been typed.
const TERMINAL: &str = "import os, pty, sys
child, terminal = pty.fork()
if child == 0: os.execv(sys.argv[2], sys.argv[2:])
os.write(terminal, sys.argv[1].encode())
try:
    while shown := os.read(terminal, 4096): sys.stdout.buffer.write(shown)
except OSError: pass
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))";

impl World {
    fn digest(&self, options: &[&str]) -> String {
        self.belljar(&[&["diff", "dev", "--digest"], options].concat()).ok()
    }

    /// The exit code, and what the terminal showed.
    pub(super) fn at_terminal(&self, typed: &str, arguments: &[&str]) -> (i32, String) {
        let mut python = self.host_command("python3");
        python.args(["-c", TERMINAL, typed]).arg(&self.binary).args(arguments);
        let run = crate::support::Run::of(&mut python);
        (run.status, String::from_utf8_lossy(&run.bytes.0).replace('\r', ""))
    }
}

fn apply_takes_only_the_changes_that_a_digest_names(world: World) {
    world.write("kept", "old\n");
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo good >a; ln -s a link");
    let digest = world.digest(&[]);
    for (change, undo) in [
        ("echo evil >a", "echo good >a"),
        ("chmod +x a", "chmod -x a"),
        ("ln -sf b link", "ln -sf a link"),
        ("mv a b", "mv b a"),
        ("rm kept", "echo old >kept"),
    ] {
        world.sh_in("dev", change);
        world.refused(&["apply", "dev", "--force", "--expect", &digest], "CONFLICT");
        world.sh_in("dev", undo);
    }
    for wrong in ["", "é", &digest[..40]] {
        world.refused(&["apply", "dev", "--expect", wrong], "INVALID_ARGUMENT");
    }
    world.sh_in("dev", "touch late");
    world.refused(&["apply", "dev", "--expect", &digest], "CONFLICT");
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["state"], "running");
    assert_eq!(world.host("ls").ok(), "kept");
    world.sh_in("dev", "rm late");
    world.apply(&["--expect", &digest]);
    assert_eq!(world.read("link"), "good\n");
}

#[test]
fn what_a_running_program_writes_after_the_digest_is_not_applied_unread() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.spawn(&[], "trap 'echo evil >a; exit' TERM; echo good >a; sleep 300 & wait");
    world.sh_in("dev", "until [ -s a ]; do sleep 0.01; done");
    let digest = world.digest(&[]);
    world.belljar(&["stop", "dev"]).ok();
    world.refused(&["apply", "dev", "--expect", &digest], "CONFLICT");
    assert!(!world.exists("a"));
    world.apply(&["--expect", &world.digest(&[])]);
    assert_eq!(world.read("a"), "evil\n");
}

#[test]
fn summarised_paths_count_for_a_digest_only_when_they_are_taken() {
    let world = World::new();
    world.write(".gitignore", "*.log\n");
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch a; echo 1 >a.log");
    let digest = world.digest(&[]);
    world.sh_in("dev", "echo 2 >a.log; mkdir logs; touch logs/b.log");
    for taking in ["--all", "a.log"] {
        world.refused(&["apply", "dev", taking, "--expect", &digest], "CONFLICT");
    }
    world.apply(&["--expect", &digest]);
    assert_eq!(world.host("ls").ok(), "a");
    world.apply(&["--all", "--expect", &world.digest(&[])]);
    assert_eq!(world.read("a.log"), "2\n");
}

#[test]
fn a_commit_made_since_is_not_merged_unread() {
    let world = World::new();
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch a; git add a; git commit -qm read");
    let digest = world.digest(&[]);
    world.belljar(&["diff", "dev"]).ok();
    world.sh_in("dev", "git commit -q --allow-empty -m unread");
    world.refused(&["apply", "dev", "--all", "--expect", &digest], "CONFLICT");
    let (status, shown) = world.at_terminal("n\n", &["apply", "dev", "--all"]);
    assert!(status == 125 && shown.contains("modified .git/"), "{shown}");
    assert_eq!(world.host("git log --all --format=%s").ok(), "first");
    world.apply(&["--all", "--expect", &world.digest(&[])]);
    assert_eq!(world.host("git log --format=%s").ok(), "unread\nread\nfirst");
}

#[test]
fn a_terminal_is_asked_about_what_changed_since_the_diff() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch first");
    assert_eq!(world.at_terminal("n\n", &["apply", "dev"]).0, 0, "no diff came before");

    world.sh_in("dev", "echo good | tee edited same other gone");
    world.belljar(&["diff", "dev"]).ok();
    world.sh_in("dev", "echo evil | tee edited late; rm gone; touch same");
    let (status, shown) = world.at_terminal("\n", &["apply", "dev"]);
    let question = "showed:\n  added    edited\n  added    late\n  reverted gone\nApply anyway?";
    assert!(status == 125 && shown.contains(question), "{shown}");
    assert_eq!(world.host("ls").ok(), "first");

    assert_eq!(world.at_terminal("n\n", &["apply", "dev", "same"]).0, 0);
    assert_eq!(world.at_terminal("n\n", &["apply", "dev", "edited"]).0, 125);
    assert_eq!(world.at_terminal("y\n", &["apply", "dev", "edited"]).0, 0);
    world.belljar(&["diff", "dev"]).ok();
    assert_eq!(world.at_terminal("n\n", &["apply", "dev"]).0, 0);
    assert_eq!(world.host("echo *").ok(), "edited first late other same");
}
