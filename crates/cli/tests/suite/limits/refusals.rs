//! What a host cannot enforce is refused before anything runs, in the words that `doctor` uses.

use std::path::Path;

use serde_json::Value;

use crate::support::{Run, User, World};

const TOUCH: [&str; 3] = ["--", "touch", "ran"];

/// `belljar` runs the binary on the host under test. Returns the hint.
#[track_caller]
fn assert_refused(
    world: &World,
    belljar: impl Fn(&[&str]) -> Run,
    options: &[&str],
    capability: &str,
) -> String {
    let error =
        belljar(&[&["run", "--json"], options, &TOUCH].concat()).error("CAPABILITY_UNAVAILABLE");
    assert_eq!((&error["capability"], &error["provider"]), (&capability.into(), &"native".into()));
    assert!(!world.exists("ran"));

    let doctor = belljar(&["doctor", "--json"]);
    let finding = &doctor.json()["capabilities"][capability];
    assert_eq!(finding["available"], Value::Bool(false));
    assert_eq!((&finding["detail"], &finding["fix"]), (&error["message"], &error["hint"]));
    assert_eq!(doctor.status, i32::from(capability == "isolation"));
    error["hint"].as_str().unwrap().to_owned()
}

#[test]
fn user_namespaces_that_are_turned_off_are_named() {
    let Some(world) = World::of(User::Ordinary) else { return };
    // Each user namespace has a setting of its own, so the host's is left alone.
    let allowing = |count: u32, arguments: &[&str]| {
        let script = format!("echo {count} >/proc/sys/user/max_user_namespaces && exec \"$@\"");
        let mut command = world.host_command("unshare");
        command.args(["--map-root-user", "sh", "-c", &script, "sh"]).arg(&world.binary);
        Run::of(command.args(arguments))
    };
    let hint = assert_refused(&world, |arguments| allowing(0, arguments), &[], "isolation");
    assert!(hint.contains("user.max_user_namespaces"), "{hint}");
    allowing(10, &[&["run"][..], &TOUCH].concat()).ok();
    assert!(world.exists("ran"));
}

#[test]
fn user_namespaces_that_a_filter_blocks_are_named() {
    let Some(world) = World::of(User::Ordinary) else { return };
    // A sandbox filters them out, as a default container does.
    let binary = format!("{}:/inner/belljar", world.binary.display());
    let nested = |arguments: &[&str]| {
        world.belljar(&[&["run", "--read", &binary, "--", "/inner/belljar"], arguments].concat())
    };
    let hint = assert_refused(&world, nested, &[], "isolation");
    assert!(hint.contains("seccomp"), "{hint}");
}

#[test]
fn a_user_without_a_cgroup_is_refused_each_limit_and_gets_a_sandbox_without() {
    let Some(mut world) = World::of(User::Ordinary) else { return };
    // Like a user on cgroup v1, or after `su`.
    world.variables.push(("BELLJAR_CGROUP".into(), String::new()));
    world.variables.push(("XDG_RUNTIME_DIR".into(), world.outside("none")));
    world
        .variables
        .push(("DBUS_SESSION_BUS_ADDRESS".into(), format!("unix:path={}", world.outside("none"))));

    let hint = assert_refused(&world, |words| world.belljar(words), &["--memory=64M"], "memory");
    assert!(hint.contains("cgroup"), "{hint}");
    for capability in ["cpus", "pids"] {
        let refused = world.belljar(&["create", "dev", &format!("--{capability}=2"), "--json"]);
        assert_eq!(refused.error("CAPABILITY_UNAVAILABLE")["capability"], capability);
    }
    assert_eq!(world.belljar(&["ls", "--json"]).ok(), "[]");
    world.run(&[], "true").ok();
}

#[test]
fn a_named_parent_that_cannot_serve_is_refused_on_v2_and_plays_no_part_on_v1() {
    let Some(mut world) = super::limited(&["--pids=8"]) else { return };
    let memberships = std::fs::read_to_string("/proc/self/cgroup").unwrap();
    let occupied = memberships.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/");
    for parent in [occupied, "/no/such/cgroup", "/tmp"] {
        world.variables = vec![("BELLJAR_CGROUP".into(), parent.into())];
        let run = world.run(&["--pids=8", "--json"], "true");
        if Path::new("/sys/fs/cgroup/pids").exists() {
            run.ok();
        } else {
            let error = run.error("CAPABILITY_UNAVAILABLE");
            assert!(error["hint"].as_str().unwrap().contains("BELLJAR_CGROUP"), "{error}");
        }
    }
}

#[test]
fn a_limit_above_the_hosts_own_is_refused() {
    let world = World::new();
    let error = world.run(&["--open-files=9999999999", "--json"], "touch ran");
    assert_eq!(error.error("CAPABILITY_UNAVAILABLE")["capability"], "open_files");
    assert!(!world.exists("ran"));
}

#[test]
fn impossible_values_and_providers_without_cgroups_are_refused() {
    let world = World::new();
    for option in ["--memory=1K", "--memory=lots", "--cpus=0", "--cpus=nan", "--pids=0"] {
        world.run(&[option, "--json"], "touch ran").error("INVALID_ARGUMENT");
    }
    let error = World::on("local").run(&["--memory=64M", "--json"], "true");
    assert_eq!(error.error("FEATURE_NOT_SUPPORTED")["capability"], "memory");
    assert!(!world.exists("ran"));
}
