//! The preflight, and workers that reach a limit.

use serde_json::json;

use super::*;
use crate::support::skip;

fn has_uploaded(world: &World) -> bool {
    world.belljar(&["exec", "dev", "--", "/bin/sh", "-c", "test -e ~/.belljar-deploy"]).status == 0
}

#[track_caller]
fn assert_exhausted(run: &Run, limit: &str) {
    assert_eq!(
        [&run.json()["state"], &run.json()["limit"]],
        ["resource_exhausted", limit],
        "{run:#?}"
    );
}

#[test]
fn limits_that_pass_the_preflight_are_the_workers() {
    let world = World::new();
    let limits = [
        "--cpu-time",
        "7",
        "--file-size",
        "1000",
        "--address-space",
        "1G",
        "--limit",
        "open_files=20",
    ];
    let script = "ulimit -t; ulimit -f; ulimit -v; ulimit -n; ulimit -n 21 || echo refused";
    assert_eq!(run_worker(&world, "w", &limits, script).1, "7\n1\n1048576\n20\nrefused");
}

#[test]
fn a_worker_that_reaches_its_cpu_or_file_size_limit_says_which() {
    let world = World::new();
    assert_exhausted(
        &deploy_worker(&world, "cpu", &["--wait", "--cpu-time", "1"], "while :; do :; done"),
        "cpu_time",
    );
    let write = |id, size| {
        deploy_worker(
            &world,
            id,
            &["--wait", "--file-size", "1K"],
            &format!("head -c {size} /dev/zero >file"),
        )
    };
    assert_exhausted(&write("large", 1025), "file_size");
    write("small", 1024).ok();
}

#[test]
fn the_sandboxs_limits_are_proved_and_reaching_its_memory_says_so() {
    let world = World::new();
    let created = world
        .belljar(&["create", "dev", "--json", "--memory", "64M", "--cpus", "1.5", "--pids", "50"]);
    if created.status != 0 {
        return skip(&created.error("CAPABILITY_UNAVAILABLE").to_string());
    }
    let fill = |size| format!("dd if=/dev/zero of=/dev/null bs={size} count=1");
    assert_exhausted(&deploy_worker(&world, "large", &["--wait"], &fill("256M")), "memory");
    run_worker(&world, "small", &[], &fill("8M"));

    for (limit, value) in [("pids", "40"), ("cpus", "1"), ("memory", "32M")] {
        world.belljar(&["update", "dev", &format!("--{limit}"), value]).ok();
        assert_eq!(
            deploy_worker(&world, "w", &[], "true").error("CAPABILITY_UNAVAILABLE")["capability"],
            limit
        );
    }
    world.belljar(&["stop", "dev"]).ok();
    run_worker(&world, "w", &["--memory", "32M"], "true");
}

#[test]
fn a_limit_that_cannot_be_set_is_named_before_any_upload() {
    let world = World::new();
    let error = deploy_worker(&world, "w", &["--open-files", "4000000000"], "true")
        .error("CAPABILITY_UNAVAILABLE");
    assert_eq!([&error["capability"], &error["provider"]], ["open_files", "native"]);
    assert!(!has_uploaded(&world));
    run_worker(&world, "w", &["--open-files", "40"], "true");
    assert!(has_uploaded(&world));
}

#[test]
fn a_check_that_cannot_run_is_sandbox_command_with_its_cause() {
    let world = World::new();
    world.create(&["-e", "PATH=/nowhere"]);
    let error =
        deploy_worker(&world, "w", &["--cpu-time", "5"], "true").error("CAPABILITY_UNAVAILABLE");
    assert_eq!(error["capability"], "sandbox_command");
    assert_has(&error["output"], "sh: command not found");
    assert!(!has_uploaded(&world));
}

#[test]
fn a_limit_that_a_program_can_raise_is_refused() {
    let world = World::new();
    // A shell on which raising works, as it does for root on the local provider.
    let shell = "#!/bin/sh\nif [ \"$3\" = sh ]; then printf '40\\n40\\n42\\n'; else exec /bin/sh \"$@\"; fi";
    world.write("bin/sh", shell);
    world.host("chmod +x bin/sh").ok();
    world.create(&["-e", &format!("PATH={}/bin", world.workspace.display())]);
    let error =
        deploy_worker(&world, "w", &["--open-files", "40"], "true").error("CAPABILITY_UNAVAILABLE");
    assert_eq!(error["capability"], "open_files");
    assert_has(&error["message"], "can raise it");
}

#[test]
fn an_unknown_limit_or_a_bad_value_is_an_invalid_argument() {
    let world = World::new();
    for limit in ["disk=1G", "cpu_time=soon", "open_files"] {
        let error =
            deploy_worker(&world, "w", &["--limit", limit], "true").error("INVALID_ARGUMENT");
        assert_has(&error["message"], limit.split('=').next().unwrap());
    }
    assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));
}
