//! Releases, apps and workers.

mod apps;
mod http;
mod installs;
mod library;
mod limits;
mod proxy;
mod releases;
mod rollouts;
mod workers;

use serde_json::Value;

use crate::support::{Run, World, eventually, processes_with, signal};

/// Answers with its folder's `version` file, and misbehaves as its variables and paths say.
const NODE_SERVER: &str = include_str!("server.mjs");
/// HTTP/1.0, so it closes the connection after each answer.
const PYTHON_SERVER: &str = include_str!("server.py");
const NODE: &[&str] = &["node", "server.mjs"];
const PYTHON: &[&str] = &["python3", "server.py"];

/// The arguments that deploy the folder `src` to `dev` as a worker that runs shell text.
fn worker_words<'a>(
    world: &World,
    id: &'a str,
    options: &[&'a str],
    script: &'a str,
) -> Vec<&'a str> {
    world.mkdir("src");
    let start =
        ["worker", "deploy", "dev", "src", "--json", "--provider", world.provider, "--id", id];
    [&start[..], options, &["--", "sh", "-c", script]].concat()
}

fn deploy_worker(world: &World, id: &str, options: &[&str], script: &str) -> Run {
    world.belljar(&worker_words(world, id, options, script))
}

/// A `worker` command on `dev`, with `--json`.
fn worker(world: &World, command: &str, rest: &[&str]) -> Run {
    world.belljar(&[&["worker", command, "dev", "--json"], rest].concat())
}

fn stdout_of(world: &World, id: &str) -> String {
    world.belljar(&["worker", "logs", "dev", id]).ok()
}

/// Runs a worker that must succeed, and returns its status and its stdout.
#[track_caller]
fn run_worker(world: &World, id: &str, options: &[&str], script: &str) -> (Value, String) {
    let run = deploy_worker(world, id, &[options, &["--wait"]].concat(), script);
    assert_eq!(run.status, 0, "{run:#?} {:#?}", world.belljar(&["worker", "logs", "dev", id]));
    (run.json(), stdout_of(world, id))
}

/// The arguments that deploy both servers, which will answer with `version`, to `dev`.
fn app_words<'a>(
    world: &World,
    version: &str,
    options: &[&'a str],
    program: &[&'a str],
) -> Vec<&'a str> {
    world.write("src/server.mjs", NODE_SERVER);
    world.write("src/server.py", PYTHON_SERVER);
    world.write("src/version", version);
    let start = ["app", "deploy", "dev", "src", "--json", "--provider", world.provider];
    [&start[..], options, &["--"], program].concat()
}

fn deploy_app(world: &World, version: &str, options: &[&str], program: &[&str]) -> Run {
    world.belljar(&app_words(world, version, options, program))
}

/// Deploys an app that must become healthy, and returns its URL.
#[track_caller]
fn serve(world: &World, version: &str, options: &[&str], program: &[&str]) -> String {
    let run = deploy_app(world, version, options, program);
    run.ok();
    text(&run.json()["url"])
}

/// An `app` command on `dev`, with `--json`.
fn app(world: &World, command: &str) -> Run {
    world.belljar(&["app", command, "dev", "--json"])
}

/// How many processes of `dev` have not ended.
fn running(world: &World) -> usize {
    let listed = world.belljar(&["ps", "dev", "--json"]).json();
    let is_running = |row: &&Value| row["state"] == "running" || row["state"] == "starting";
    listed.as_array().unwrap().iter().filter(is_running).count()
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

#[track_caller]
fn assert_has(value: &Value, part: &str) {
    assert!(text(value).contains(part), "{value} lacks {part:?}");
}

/// Kills the keeper of `dev`, which takes the sandbox with it.
fn kill_sandbox(world: &World) {
    let keepers = processes_with(&format!("__keeper {} dev", world.state.display()));
    assert_eq!(keepers.len(), 1);
    signal(keepers[0], rustix::process::Signal::KILL);
    eventually("it has stopped", || {
        world.belljar(&["ls", "--json"]).json()[0]["state"] == "stopped"
    });
}

fn standbys(world: &World, name: &str) -> Vec<i32> {
    processes_with(&format!("__keeper standby {} {name}", world.state.display()))
}

/// As a restart of the host does.
pub fn kill_keeper_and_standby(world: &World, name: &str) {
    use rustix::process::Signal;
    let keepers = || processes_with(&format!("__keeper {} {name}", world.state.display()));
    let pids = [standbys(world, name), keepers()].concat();
    // Neither may see the other go.
    keepers().into_iter().for_each(|pid| signal(pid, Signal::STOP));
    pids.into_iter().for_each(|pid| signal(pid, Signal::KILL));
    eventually("both have gone", || keepers().is_empty() && standbys(world, name).is_empty());
}
