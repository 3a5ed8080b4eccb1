use serde_json::json;

use super::mock::{Mock, Request};
use super::{assert_worker_is_lost, kill_keeper, refusal, state};
use crate::isolation::named;
use crate::support::{World, engines, eventually};

on_engines!(
    [docker],
    (
        a_worker_in_a_killed_container_is_lost,
        an_image_needs_no_shell_and_no_c_library,
        the_container_follows_the_sandbox,
        mounts_keep_their_owner_and_their_access,
        what_the_host_may_run_is_named,
        the_binary_in_a_workspace_is_sealed,
        a_daemon_over_tcp_gets_an_upload_and_no_mounts,
        what_keeps_a_container_from_starting_is_named,
        podman_runs_limits_and_stops_a_sandbox,
        a_failed_kill_fails_a_stop_only_if_the_container_still_runs,
    )
);

/// The head of this build, marked as one for RISC-V.
pub fn foreign_binary(world: &World) -> String {
    let mut head = world.host(&format!("head -c 4096 {}", world.binary.display())).bytes.0;
    head[18] = 243;
    world.write("../foreign", head).display().to_string()
}

fn a_worker_in_a_killed_container_is_lost(world: World) {
    assert_worker_is_lost(&world, "status 137", |id| drop(world.docker(&["kill", id]).ok()));
}

fn an_image_needs_no_shell_and_no_c_library(world: World) {
    world.create(&["--image", "example.com/bare:test"]);
    assert_eq!(world.belljar(&["exec", "dev", "--", "/echo", "ran"]).ok(), "ran");
    assert_eq!(world.sh("true").status, 127);
}

fn the_container_follows_the_sandbox(world: World) {
    world.create(&["--memory", "128M", "--cpus", "0.5", "--pids", "50", "--runtime", "runc"]);
    let id = world.remote_id();
    let inspect = || world.docker(&["inspect", &id]).json()[0].take();
    let config = inspect()["HostConfig"].take();
    let limits =
        ["Memory", "NanoCpus", "PidsLimit", "NetworkMode"].map(|name| config[name].clone());
    assert_eq!(limits, [json!(128 << 20), json!(500_000_000), json!(62), json!("none")]);
    assert_eq!(world.sh("python3 -c 'b\"x\" * (512 << 20)'").status, 137);
    assert_eq!(state(&world), "running");

    world.belljar(&["update", "dev", "--memory", "1G"]).fails_with("cannot be changed");
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(inspect()["State"]["Running"], false);
    world.belljar(&["rm", "dev"]).ok();
    world.docker(&["inspect", &id]).fails_with("No such");
}

fn mounts_keep_their_owner_and_their_access(world: World) {
    world.host("git init -q .; touch .envrc; mkdir ../shown; echo text >../shown/file; chown -R 1234:1234 . ../shown").ok();
    world.create(&["--read", "../shown:/shown"]);
    assert_eq!(world.sh("touch new .git/new; cat /shown/file").ok(), "text");
    assert_eq!(world.host("stat -c %u new").ok(), "1234");
    for refused in
        ["touch /shown/new", "echo >>.envrc", "touch .git/hooks/pre-commit", "echo >>.git/config"]
    {
        world.sh(refused).fails_with("Read-only file system");
    }
    world.sh("mv .git other").fails_with("busy");
}

fn the_binary_in_a_workspace_is_sealed(mut world: World) {
    world.host(&format!("install -D {} .venv/bin/belljar", world.binary.display())).ok();
    world.binary = world.workspace.join(".venv/bin/belljar");
    world.create(&[]);
    world.sh("touch .venv/bin/other").ok();
    world.sh("rm .venv/bin/belljar").fails_with("busy");
    world.sh("mv .venv other").fails_with("busy");
}

fn what_the_host_may_run_is_named(world: World) {
    world.host("git init -q .; git init -q nested; touch .envrc").ok();
    assert_eq!(named(&world.run(&[], "touch .exrc plain"), "may run"), [".exrc"]);

    world.create(&[]);
    assert_eq!(world.sh("touch other").stderr, "");
    let made = world.sh("touch .mcp.json; echo >>nested/.git/config; echo .. >.git/commondir");
    assert_eq!(named(&made, "may run"), [".mcp.json", "nested/.git/config"]);
    assert!(made.stderr.contains("planted commondir") && !world.exists(".git/commondir"));

    world.host("touch saved; mv saved .envrc").ok();
    world.sh("true").ok();
    assert_eq!(named(&world.sh("echo >>.envrc"), "may run"), [".envrc"]);

    world.spawn(&[], "touch nested/.envrc");
    eventually("the file was made", || world.exists("nested/.envrc"));
    assert_eq!(named(&world.belljar(&["stop", "dev"]), "may run"), ["nested/.envrc"]);
}

fn a_daemon_over_tcp_gets_an_upload_and_no_mounts(world: World) {
    let host = "--host=tcp://127.0.0.1:2375";
    assert!(refusal(&world, &[host, "--read=."], "FEATURE_NOT_SUPPORTED").contains("mounts"));
    world.write("given", "text");
    world.create(&[host]);
    assert_eq!(world.sh("cp given made; pwd").ok(), "/workspace");
    assert!(!world.exists("made"));
}

fn what_keeps_a_container_from_starting_is_named(world: World) {
    let said = |options: &[&str]| refusal(&world, options, "PROVIDER_UNAVAILABLE");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert!(said(&["--image", &format!("{closed}/missing")]).contains("cannot pull"));
    assert!(said(&["--runtime", "no-such-runtime"]).contains("no-such-runtime"));
    assert!(said(&["--guest-binary", &foreign_binary(&world)]).contains("riscv64"));
    assert!(
        refusal(&world, &["--read", "..:/all"], "INVALID_ARGUMENT").contains("without showing")
    );
}

fn podman_runs_limits_and_stops_a_sandbox(world: World) {
    let host = format!("--host=unix://{}", engines().join("podman.sock").display());
    world.create(&[&host, "--memory", "128M", "--cpus", "0.5"]);
    world.sh("echo made >file").ok();
    assert_eq!(world.read("file"), "made\n");
    assert_eq!(world.sh("python3 -c 'b\"x\" * (512 << 20)'").status, 137);
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("cat file").ok(), "made");
    world.belljar(&["rm", "dev"]).ok();
}

fn a_failed_kill_fails_a_stop_only_if_the_container_still_runs(world: World) {
    let link = world.outside("docker.sock");
    std::os::unix::fs::symlink(engines().join("docker.sock"), &link).unwrap();
    world.create(&[&format!("--host=unix://{link}")]);
    kill_keeper(&world);
    // From here on the daemon is Podman 4.6, and the container ends just before it is killed.
    let mut has_ended = [false, true].into_iter();
    let mut is_running = false;
    let podman = Mock::on_socket(world.outside("podman.sock"), move |request: &Request| {
        match request.path.rsplit('/').next().unwrap() {
            "version" => (200, json!({ "ApiVersion": "1.41" })),
            "kill" => {
                is_running = has_ended.next() == Some(false);
                (500, json!({ "message": "container state improper" }))
            }
            _ => (200, json!({ "State": { "Running": std::mem::take(&mut is_running) } })),
        }
    });
    world.host(&format!("ln -sf {} {link}", podman.address)).ok();
    world.belljar(&["stop", "dev"]).fails_with("state improper");
    world.belljar(&["stop", "dev"]).ok();
    world.host(&format!("ln -sf {} {link}", engines().join("docker.sock").display())).ok();
}
