//! Dropped connections, and a kill at each step.

use std::os::unix::fs::PermissionsExt;

use rustix::fs::inotify;

use super::origin::{Answer, Origin, Sessions, served, text};
use crate::support::{Run, World, eventually};

/// Stands in for Git on the host and in the sandbox. It holds the call whose number is in `stop-at`
/// until the test has killed Belljar.
const COUNTING_GIT: &str = r#"#!/bin/sh
if read -r last 2>/dev/null <STEPS/stop-at; then
  echo >>STEPS/calls
  if [ "$(wc -l <STEPS/calls)" -ge "$last" ]; then
    : >STEPS/reached
    while [ -e STEPS/stop-at ]; do sleep .02; done
    exit 1
  fi
fi
exec /usr/bin/git "$@"
"#;

struct Steps {
    world: World,
    folder: String,
}

impl Steps {
    fn new() -> Self {
        let mut world = World::new();
        let (bin, folder) = (world.outside("bin"), world.outside("steps"));
        world.mkdir(&folder);
        let git = world.write(format!("{bin}/git"), COUNTING_GIT.replace("STEPS", &folder));
        std::fs::set_permissions(git, PermissionsExt::from_mode(0o755)).unwrap();
        world.variables.push(("PATH".into(), format!("{bin}:/usr/bin:/bin")));
        world.write("options.toml", format!("read = [{bin:?}]\nwrite = [{folder:?}]"));
        Self { world, folder }
    }

    /// Kills the command at its `step`th call of Git and repeats it. It says whether there was one.
    fn kill_and_repeat(&self, step: usize, words: &[&str]) -> (bool, Run) {
        let (world, folder) = (&self.world, &self.folder);
        world.write(format!("{folder}/stop-at"), format!("{step}\n"));
        let mut running = world.background(words);
        let has_reached = || world.exists(format!("{folder}/reached"));
        eventually("it stops or ends", || {
            has_reached() || running.child.try_wait().unwrap().is_some()
        });
        let was_killed = has_reached();
        drop(running);
        world.host(&format!("rm {folder}/*")).ok();
        (was_killed, world.belljar(words))
    }
}

/// Runs `attempt` with 1, 2, … until it has no such step, of which there must be at least `least`.
fn at_each_step(least: usize, mut attempt: impl FnMut(usize) -> bool) {
    let steps = (1..200).take_while(|step| attempt(*step)).count();
    assert!((least..199).contains(&steps), "there were {steps} steps");
}

fn check_start(steps: &Steps, origin: &Origin, step: usize, options: &[&str]) -> bool {
    let common = ["--config", "options.toml", "--setup", "git status && cp a.txt built"];
    let words = origin.start_words("dev", &[&common, options].concat());
    let (was_killed, repeat) = steps.kill_and_repeat(step, &words);
    assert_eq!(repeat.value()["commit"], origin.git("rev-parse belljar/dev"), "step {step}");
    let facts =
        steps.world.sh("git branch --show-current; git status --porcelain; cat built b.txt");
    assert_eq!(facts.ok(), "belljar/dev\none\nmine", "step {step}");
    steps.world.belljar(&["rm", "--force", "dev"]).ok();
    was_killed
}

#[test]
fn a_cold_start_is_finished_by_its_repeat() {
    let steps = Steps::new();
    let origin = Origin::new(&steps.world);
    origin.change("belljar/dev", "echo mine >b.txt");
    at_each_step(15, |step| {
        steps.world.belljar(&["prune"]).ok();
        check_start(&steps, &origin, step, &["--fresh"])
    });
}

#[test]
fn a_warm_start_is_finished_by_its_repeat() {
    let steps = Steps::new();
    let origin = Origin::new(&steps.world);
    origin.change("belljar/dev", "echo mine >b.txt");
    // While the base is being built.
    assert!(check_start(&steps, &origin, 14, &[]));
    at_each_step(8, |step| check_start(&steps, &origin, step, &[]));
    assert_eq!(steps.world.sandboxes(), [""; 0]);
}

#[test]
fn a_commit_a_sync_and_a_push_are_finished_by_their_repeats() {
    let steps = Steps::new();
    let (world, origin) = (&steps.world, Origin::new(&steps.world));
    origin.start(&["--config", "options.toml"]).ok();
    at_each_step(10, |step| {
        world.sh(&format!("echo {step} >mine")).ok();
        origin.change("belljar/dev", &format!("echo {step} >theirs"));
        let actions = [&["commit", "dev", "-m", "Work"][..], &["sync", "dev"], &["push", "dev"]];
        let kills = actions.map(|action| {
            let (was_killed, repeat) =
                steps.kill_and_repeat(step, &[&["session"], action].concat());
            repeat.ok();
            was_killed
        });
        assert_eq!(
            origin.git("show belljar/dev:mine belljar/dev:theirs"),
            format!("{step}\n{step}")
        );
        kills.contains(&true)
    });
}

#[test]
fn a_retirement_that_is_killed_loses_nothing() {
    let steps = Steps::new();
    let (world, origin) = (&steps.world, Origin::new(&steps.world));
    at_each_step(15, |step| {
        origin.start(&["--config", "options.toml"]).ok();
        world.sh(&format!("echo {step} >work")).ok();
        let words = ["session", "retire", "dev", "--delete", "--json"];
        let (was_killed, repeat) = steps.kill_and_repeat(step, &words);
        if was_killed {
            let bundle = text(&repeat.value()["bundle"]);
            let recover = format!("git clone -q {bundle} saved{step}; cat saved{step}/work");
            assert_eq!(world.host(&recover).ok(), step.to_string());
        }
        assert_eq!(world.sandboxes(), [""; 0]);
        was_killed
    });
}

#[test]
fn files_in_the_way_of_an_unfinished_start_are_saved_before_they_are_replaced() {
    let steps = Steps::new();
    let (world, origin) = (&steps.world, Origin::new(&steps.world));
    let words = origin.start_words("dev", &["--config", "options.toml"]);
    // The first call of Git in the sandbox, once the mirror has been made.
    world.write(format!("{}/stop-at", steps.folder), "7\n");
    let running = world.background(&words);
    eventually("it stops", || world.exists(format!("{}/reached", steps.folder)));
    drop(running);
    world.host(&format!("rm {}/*", steps.folder)).ok();
    world.sh("git init -q; echo half >a.txt; touch .git/index.lock").ok();

    let warning = text(&world.belljar(&words).value()["warnings"][0]);
    assert_eq!(world.sh("cat a.txt").ok(), "one");
    let bundle = warning.rsplit(' ').next().unwrap();
    assert_eq!(world.host(&format!("git clone -q {bundle} saved; cat saved/a.txt")).ok(), "half");
}

#[test]
fn a_write_that_arrives_during_a_sync_waits_for_it() {
    let steps = Steps::new();
    let (world, folder, origin) = (&steps.world, &steps.folder, Origin::new(&steps.world));
    origin.start(&["--config", "options.toml"]).ok();
    origin.change("trunk", "echo theirs >a.txt");
    // As if Git had found the file unchanged, and were slow to replace it.
    let slow = format!(
        "#!/bin/sh\ncase $* in *' merge '*) : >{folder}/reached\n\
         until [ -e {folder}/go ]; do sleep .02; done; /usr/bin/git checkout -q a.txt ;; esac\n\
         exec /usr/bin/git \"$@\""
    );
    world.write(world.outside("bin/git"), slow);
    let syncing = world.background(&["session", "sync", "dev"]);
    eventually("it merges", || world.exists(format!("{folder}/reached")));
    let opens =
        inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
    inotify::add_watch(
        &opens,
        world.state.join("sandboxes/dev/reserved.lock"),
        inotify::WatchFlags::OPEN,
    )
    .unwrap();
    let mut writing = world.background(&["exec", "dev", "--", "sh", "-c", "echo mine >a.txt"]);
    eventually("the write ends or waits", || {
        rustix::io::read(&opens, &mut [0; 256]).is_ok()
            || writing.child.try_wait().unwrap().is_some()
    });
    world.write(format!("{folder}/go"), "");
    syncing.finish().ok();
    writing.finish().ok();
    assert_eq!(world.sh("cat a.txt").ok(), "mine");
}

#[test]
fn the_locks_of_a_killed_fetch_do_not_stop_the_next() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start_as("first", &[]).ok();
    world.host("cd $BELLJAR_HOME/repositories/*/mirror.git; touch refs/heads/trunk.lock").ok();
    let newer = origin.change("trunk", "echo two >a.txt");
    assert_eq!(origin.start(&[]).value()["commit"], newer);
}

#[test]
fn dropped_transfers_are_tried_again_but_not_for_ever() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    server.state().drops = 5;
    origin.start(&[]).error("CLONE_FAILED");
    assert_eq!(server.state().drops, 1);
    assert_eq!(origin.start(&[]).stderr.matches("trying again").count(), 1);

    let commit = world.commit("echo work >b.txt");
    server.state().drops = 1;
    world.session("push", &[]).ok();
    assert_eq!((origin.git("rev-parse belljar/dev"), server.state().drops), (commit, 0));
}

#[test]
fn a_checkout_that_git_left_incomplete_is_made_again() {
    let steps = Steps::new();
    // On a full disk Git moves to the branch, leaves files out and exits 0.
    let forgetful = "#!/bin/sh\n/usr/bin/git \"$@\" || exit\n\
        case $* in *--force*) ;; *' switch '*) rm b.txt ;; esac";
    steps.world.write(steps.world.outside("bin/git"), forgetful);
    let origin = Origin::new(&steps.world);
    origin.change("belljar/dev", "echo mine >b.txt");
    assert!(!check_start(&steps, &origin, 1, &["--fresh"]));
}

#[test]
fn the_locks_of_a_git_that_died_in_a_first_checkout_are_cleared() {
    let steps = Steps::new();
    let (world, origin) = (&steps.world, Origin::new(&steps.world));
    let dying = "#!/bin/sh\ncase $* in *' switch '*) mkdir -p .git/refs/heads/belljar\n\
        touch .git/config.lock .git/refs/heads/belljar/dev.lock; exit 1 ;; esac\n\
        exec /usr/bin/git \"$@\"";
    world.write(world.outside("bin/git"), dying);
    let words = origin.start_words("dev", &["--config", "options.toml"]);
    assert_eq!(world.belljar(&words).status, 125);
    world.write(world.outside("bin/git"), "#!/bin/sh\nexec /usr/bin/git \"$@\"");
    world.belljar(&words).ok();
    assert_eq!(world.sh("git branch --show-current; cat a.txt").ok(), "belljar/dev\none");
}
