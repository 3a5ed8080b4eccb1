//! What `docker` and `kubernetes` have in common.

use serde_json::json;

use super::{refusal, state};
use crate::support::{Background, Run, World, eventually};

on_engines!(
    [docker, kubernetes],
    (
        a_deploy_proves_the_containers_limits_and_a_memory_kill_is_named,
        a_missing_image_is_pulled,
        prune_finds_its_own_orphans_by_label,
        a_list_that_crosses_a_removal_starts_nothing,
        an_allowed_address_is_refused_by_name,
    )
);

fn a_deploy_proves_the_containers_limits_and_a_memory_kill_is_named(world: World) {
    let pids: &[&str] = if world.provider == "docker" { &["--pids=40"] } else { &[] };
    world.create(&[&["--no-workspace", "--memory=160M", "--cpus=0.75"], pids].concat());
    world.write("fill.sh", "dd if=/dev/zero of=/dev/null bs=$1 count=1");
    let fill = |size| {
        let deploy = ["worker", "deploy", "dev", ".", "--json", "--wait", "--id", size];
        let run = world.belljar(&[&deploy[..], &["--", "sh", "fill.sh", size]].concat());
        json!([run.json()["state"], run.json()["limit"], run.json()["error"]])
    };
    assert_eq!(fill("400M"), json!(["resource_exhausted", "memory", null]));
    assert_eq!(fill("8M"), json!(["exited", null, null]));
    assert_eq!(world.exec(&["--json"], "kill -9 $$").json()["state"], "signaled");
}

fn a_missing_image_is_pulled(world: World) {
    let mut python = world.host_command("python3");
    let mut registry = Background::start(python.args(["-c", include_str!("registry.py")]));
    let image = format!("127.0.0.1:{}/pulled", registry.line());
    let create = world.command(&["create", "dev", "--provider", world.provider, "--image", &image]);

    let mut at_terminal = world.host_command("python3");
    at_terminal.args(["-c", "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) != 0)"]);
    at_terminal.arg(create.get_program()).args(create.get_args()).env("TERM", "xterm");
    let shown = Run::of(&mut at_terminal).ok();
    // A node pulls by itself, and tells nobody how far it has come.
    assert_eq!(shown.contains(&format!("pulling {image}")), world.provider == "docker", "{shown}");
    world.belljar(&["cp", "dev:/pulled", "../pulled"]).ok();
    assert_eq!(world.read("../pulled"), "text");
}

fn objects(world: &World, id: &str) -> usize {
    let label = format!("belljar.sandbox={id}");
    let listed = match world.provider {
        "docker" => world.docker(&["ps", "-aq", "--filter", &format!("label={label}")]),
        _ => world.kubectl(&["get", "pod,pvc,networkpolicy", "-l", &label, "-o", "name"]),
    };
    listed.ok().lines().count()
}

fn a_list_that_crosses_a_removal_starts_nothing(world: World) {
    world.create(&["--no-workspace"]);
    let id = world.remote_id();
    let removal = world.background(&["rm", "dev"]);
    eventually("it is gone", || world.belljar(&["ls", "--json"]).json() == json!([]));
    removal.finish().ok();
    assert_eq!(objects(&world, &id), 0);
}

fn prune_finds_its_own_orphans_by_label(world: World) {
    world.create(&["--no-workspace"]);
    let orphan = world.remote_id();
    let whole = objects(&world, &orphan);
    super::kill_keeper(&world);
    world.host("rm -r ../state/sandboxes/dev; cp -r ../state ../copy").ok();
    world.create(&["--no-workspace"]);

    let mut of_copy = world.command(&["prune"]);
    assert_eq!(Run::of(of_copy.env("BELLJAR_HOME", world.outside("copy"))).ok(), "");
    assert_eq!(world.belljar(&["prune"]).ok(), orphan);
    eventually("nothing of it is left", || objects(&world, &orphan) == 0);
    assert_eq!((objects(&world, &world.remote_id()), state(&world)), (whole, json!("running")));
}

fn an_allowed_address_is_refused_by_name(world: World) {
    let said = refusal(&world, &["--allow-host", "10.1.2.3:5432"], "FEATURE_NOT_SUPPORTED");
    assert!(said.contains("allow_hosts") && said.contains("10.1.2.3"), "{said}");
}
