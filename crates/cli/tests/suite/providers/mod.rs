//! What only the remote providers do. The rest of the suite runs on them too.

/// Makes each `fn name(world: World)` a test on `command`, and beside the engines on the others.
macro_rules! for_each_remote {
    ($($test:ident),* $(,)?) => {
        on_provider!(command, ($($test),*));
        on_engines!([docker, ssh, kubernetes], ($($test),*));
    };
}

mod capabilities;
mod clusters;
mod containers;
mod daemons;
mod docker;
mod isolated;
mod kubernetes;
mod links;
pub mod mock;
mod options;
mod ssh;
mod uploads;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Run, World, eventually, processes_with, signal};

fn state(world: &World) -> Value {
    world.belljar(&["inspect", "dev", "--json"]).json()["state"].take()
}

/// Creates `dev`, with a worker `job` that has begun and goes on once there is a file `~/go`.
fn deploy_worker(world: &World) {
    world.write("job.sh", "echo begun; until [ -e ~/go ]; do sleep .05; done; echo done");
    if !world.state.join("sandboxes/dev").exists() {
        world.create(&["--no-workspace"]);
    }
    world.belljar(&["worker", "deploy", "dev", ".", "--id", "job", "--", "sh", "job.sh"]).ok();
    eventually("it has begun", || worker(world, "logs").stdout == "begun\n");
}

fn worker(world: &World, verb: &str) -> Run {
    world.belljar(&["worker", verb, "dev", "job"])
}

fn worker_state(world: &World, options: &[&str]) -> Value {
    let status = ["worker", "status", "dev", "job", "--json"];
    world.belljar(&[&status[..], options].concat()).json()["state"].take()
}

/// `destroy` ends the sandbox under a running worker, and its engine gives `cause` for that.
fn assert_worker_is_lost(world: &World, cause: &str, destroy: impl FnOnce(&str)) {
    deploy_worker(world);
    let mut open = world.background(&["exec", "dev", "--", "sh", "-c", "echo up; sleep 300"]);
    assert_eq!(open.line(), "up");
    destroy(&world.remote_id());
    open.finish().fails_with(cause);
    eventually("it is known to have stopped", || state(world) == "stopped");
    let inspect = || world.belljar(&["inspect", "dev"]).ok();
    assert!(inspect().contains(cause), "{}", inspect());
    assert_eq!(worker_state(world, &[]), "provider_unavailable");
    assert_eq!(worker_state(world, &["--wake"]), "lost");
    assert_eq!(worker(world, "logs").stdout, "begun\n");
    assert!(!inspect().contains(cause));
}

fn kill_keeper(world: &World) {
    let keepers = || processes_with(&format!("__keeper {}", world.state.display()));
    keepers().into_iter().for_each(|keeper| signal(keeper, Signal::KILL));
    eventually("the keeper has gone", || keepers().is_empty());
}

fn refusal(world: &World, options: &[&str], code: &str) -> String {
    let create = ["create", "dev", "--json", "--provider", world.provider];
    let error = world.belljar(&[&create[..], options].concat()).error(code);
    assert_eq!(world.belljar(&["ls", "--json"]).json(), serde_json::json!([]));
    error.to_string()
}
