//! What only the remote providers do. The rest of the suite runs on them too.

/// Makes each `fn name(world: World)` a test on `command`, and with the engines on the others.
macro_rules! for_each_remote {
    ($($test:ident),* $(,)?) => {
        on_provider!(command, all(), $($test),*);
        on_provider!(docker, feature = "engines", $($test),*);
        on_provider!(ssh, feature = "engines", $($test),*);
        on_provider!(kubernetes, feature = "engines", $($test),*);
    };
}

#[cfg(feature = "engines")]
mod docker;
#[cfg(feature = "engines")]
mod isolated;
#[cfg(feature = "engines")]
mod kubernetes;
mod links;
mod options;
#[cfg(feature = "engines")]
mod ssh;
mod uploads;

use serde_json::Value;

use crate::support::World;

fn state(world: &World) -> Value {
    world.belljar(&["inspect", "dev", "--json"]).json()["state"].take()
}

/// Creates `dev`, with a worker `job` that has begun and goes on once there is a file `~/go`.
fn deploy_worker(world: &World) {
    world.write("job.sh", "echo begun; until [ -e ~/go ]; do sleep .05; done; echo done");
    let deploy = ["worker", "deploy", "dev", ".", "--id", "job", "--provider", world.provider];
    world.belljar(&[&deploy[..], &["--", "sh", "job.sh"]].concat()).ok();
    crate::support::eventually("it has begun", || worker(world, "logs").stdout == "begun\n");
}

fn worker(world: &World, verb: &str) -> crate::support::Run {
    world.belljar(&["worker", verb, "dev", "job"])
}

fn worker_state(world: &World, options: &[&str]) -> Value {
    let status = ["worker", "status", "dev", "job", "--json"];
    world.belljar(&[&status[..], options].concat()).json()["state"].take()
}

/// After `destroy` has ended the sandbox under a running worker.
#[cfg(feature = "engines")]
fn assert_worker_is_lost(world: &World, destroy: impl FnOnce(&str)) {
    deploy_worker(world);
    destroy(&world.remote_id());
    crate::support::eventually("it is known to have stopped", || state(world) == "stopped");
    assert_eq!(worker_state(world, &[]), "provider_unavailable");
    assert_eq!(worker_state(world, &["--wake"]), "lost");
    assert_eq!(worker(world, "logs").stdout, "begun\n");
}

fn refusal(world: &World, options: &[&str], code: &str) -> String {
    let create = ["create", "dev", "--json", "--provider", world.provider];
    let error = world.belljar(&[&create[..], options].concat()).error(code);
    assert_eq!(world.belljar(&["ls", "--json"]).json(), serde_json::json!([]));
    error.to_string()
}
