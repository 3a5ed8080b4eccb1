use rustix::process::Signal;

use super::{deploy_worker, refusal, worker};
use crate::support::{World, eventually, processes_with, signal};

on_engines!(
    [ssh],
    (
        a_worker_outlives_the_connection,
        an_unknown_host_key_is_refused,
        a_build_for_another_architecture_is_named,
        the_far_host_enforces_limits,
        the_users_shared_connection_and_credentials_are_left_alone,
    )
);

fn a_worker_outlives_the_connection(world: World) {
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

fn an_unknown_host_key_is_refused(world: World) {
    let said = refusal(&world, &["--host", "stranger"], "PROVIDER_UNAVAILABLE");
    assert!(said.contains("Host key verification failed"), "{said}");
}

fn a_build_for_another_architecture_is_named(world: World) {
    let said = refusal(
        &world,
        &["--guest-binary", &super::docker::foreign_binary(&world)],
        "PROVIDER_UNAVAILABLE",
    );
    assert!(said.contains("riscv64") && said.contains("--guest-binary"), "{said}");
}

fn the_far_host_enforces_limits(world: World) {
    world.create(&["--memory", "64M"]);
    assert_eq!(
        world.exec(&["--json"], "python3 -c 'b\"x\" * (256 << 20)'").json()["limit"],
        "memory"
    );
    assert_eq!(world.sh("echo alive").ok(), "alive");
}

fn the_users_shared_connection_and_credentials_are_left_alone(mut world: World) {
    let (settings, control) = (world.outside("ssh_config"), world.outside("control"));
    let lines = format!(
        "Include /etc/ssh/ssh_config\nControlMaster auto\nControlPath {control}\n\
         GSSAPIDelegateCredentials yes\nForwardAgent yes\n"
    );
    world.write(&settings, lines);
    let (ssh, used) = (format!("/usr/bin/ssh -F {settings}"), world.outside("used"));
    world.write("../bin/ssh", format!("#!/bin/sh\n{ssh} -G \"$@\" >{used}\nexec {ssh} \"$@\""));
    world.host("chmod +x ../bin/ssh").ok();
    world.variables.push(("PATH".into(), format!("{}:/usr/bin:/bin", world.outside("bin"))));
    world.create(&[]);
    let used = world.read(used);
    assert!(used.contains("gssapidelegatecredentials no") && used.contains("forwardagent no"));
    assert!(!world.exists(&control) && !used.contains("controlpath"), "{used}");
}
