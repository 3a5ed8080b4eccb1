//! What the `native` provider keeps from a workload. Each denial is tested beside an allowed twin.

mod approach;
mod binary;
mod git;
mod git_hidden;
mod git_settings;
mod git_subfolder;
mod kernel;
mod network;
mod paths;
mod saves;
mod settings;
mod toolchains;

use crate::support::{Run, World};

const COMMIT: &str =
    "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first";

fn repository(world: &World, folder: &str) {
    world.host(&format!("git init -q {folder}; cd {folder}; {COMMIT}")).ok();
}

fn identified_repository(world: &World) {
    repository(world, ".");
    world.host("git config user.name t; git config user.email t@example.com").ok();
}

#[track_caller]
fn assert_refused(world: &World, attempts: &[&str]) {
    for attempt in attempts {
        assert_ne!(world.sh(attempt).status, 0, "{attempt}");
    }
}

/// The script works, and the user is told that the host's `paths` have not changed.
#[track_caller]
fn assert_stays_inside(world: &World, paths: &str, script: &str) {
    let look = || world.host(&format!("find {paths} -type f -exec cksum {{}} + | sort")).ok();
    let (before, run) = (look(), world.sh(&format!("set -e; {script}")));
    assert!(run.status == 0 && run.stderr.contains("`--write "), "{run:#?}");
    assert_eq!(look(), before);
}

/// Returns once the launcher of `dev` has dealt with all that the host did before: a command's end
/// waits for its answer.
fn settle(world: &World) -> Run {
    world.sh("true")
}

/// The paths in the notice that has these words.
pub fn named<'a>(run: &'a Run, words: &str) -> Vec<&'a str> {
    let notices = run.stderr.lines().filter(|it| it.starts_with("belljar: ") && it.contains(words));
    notices.flat_map(|line| line.rsplit_once(": ").unwrap().1.split(", ")).collect()
}
