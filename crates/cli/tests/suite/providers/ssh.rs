use rustix::process::Signal;

use super::{deploy_worker, refusal, worker};
use crate::support::{World, eventually, processes_with, signal};

#[test]
fn a_worker_outlives_the_connection() {
    let world = World::on("ssh");
    deploy_worker(&world);
    let keeper = processes_with(&format!("__keeper {}", world.state.display()))[0];
    let children = || world.host(&format!("pgrep -P {keeper} -x ssh")).stdout;
    let first = children();
    signal(first.trim().parse().unwrap(), Signal::KILL);
    eventually("the keeper has connected again", || ![&first, ""].contains(&children().as_str()));
    world.sh("touch ~/go").ok();
    worker(&world, "wait").ok();
    assert_eq!(worker(&world, "logs").stdout, "begun\ndone\n");
}

#[test]
fn an_unknown_host_key_is_refused() {
    let said = refusal(&World::on("ssh"), &["--host", "stranger"], "PROVIDER_UNAVAILABLE");
    assert!(said.contains("Host key verification failed"), "{said}");
}

#[test]
fn a_build_for_another_architecture_is_named() {
    let world = World::on("ssh");
    let said = refusal(
        &world,
        &["--guest-binary", &super::docker::foreign_binary(&world)],
        "PROVIDER_UNAVAILABLE",
    );
    assert!(said.contains("riscv64") && said.contains("--guest-binary"), "{said}");
}

#[test]
fn the_far_host_enforces_limits() {
    let world = World::on("ssh");
    world.create(&["--memory", "64M"]);
    assert_eq!(
        world.exec(&["--json"], "python3 -c 'b\"x\" * (256 << 20)'").json()["limit"],
        "memory"
    );
    assert_eq!(world.sh("echo alive").ok(), "alive");
}
