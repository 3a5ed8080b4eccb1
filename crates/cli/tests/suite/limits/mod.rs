//! Limits, their causes, and `doctor`. `scripts/vm` runs these on cgroup v2 as well.

mod cgroups;
mod disk;
mod doctor;
mod memory;
mod per_command;
mod pids_and_cpus;
mod refusals;

use serde_json::Value;

use crate::support::{World, skip};

const SPIN: &str = "sh -c 'while :; do :; done'";

/// Shell text that fills this much memory in one process, and then ends.
fn hog(mebibytes: u32) -> String {
    format!("dd if=/dev/zero of=/dev/null bs={mebibytes}M count=1 status=none")
}

/// A world whose sandbox `dev` has these limits, unless the host gives this user no cgroup.
fn limited(options: &[&str]) -> Option<World> {
    let world = World::new();
    let created = world.belljar(&[&["create", "dev", "--json"], options].concat());
    if created.status != 0 {
        skip(&created.error("CAPABILITY_UNAVAILABLE").to_string());
        return None;
    }
    Some(world)
}

/// The result of shell text in `dev`.
fn result(world: &World, options: &[&str], script: &str) -> Value {
    world.exec(&[options, &["--json"]].concat(), script).json()
}

#[track_caller]
fn assert_ended(result: &Value, state: &str, limit: Option<&str>) {
    let found = (result["state"].as_str(), result["limit"].as_str());
    assert_eq!(found, (Some(state), limit), "{result:#}");
}

#[track_caller]
fn assert_exhausted(result: &Value, limit: &str) {
    assert_ended(result, "resource_exhausted", Some(limit));
}
