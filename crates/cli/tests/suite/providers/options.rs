use super::refusal;
use crate::support::World;

for_each_remote!(copies_and_variables_arrive);

fn copies_and_variables_arrive(world: World) {
    world.write("../home/.tool/settings", "mine");
    world.create(&["--copy", "~/.tool", "-e", "A=b c"]);
    assert_eq!(world.sh("cat ~/.tool/settings; echo \" $A\"").ok(), "mine b c");

    let info = world.belljar(&["inspect", "dev", "--json"]).json();
    assert_eq!(world.sh("pwd").ok(), info["workspace"]);
}

#[test]
fn what_a_provider_cannot_do_is_refused_by_name() {
    let world = World::on("command");
    for (option, capability) in [
        ("--read=.", "mounts"),
        ("--overlay=false", "mounts"),
        ("--memory=1G", "memory"),
        ("--network=off", "network_off"),
        ("--allow-host=example.com", "allow_hosts"),
    ] {
        assert!(refusal(&world, &[option], "FEATURE_NOT_SUPPORTED").contains(capability));
    }
    assert!(refusal(&world, &["--image=debian"], "INVALID_ARGUMENT").contains("--image"));
    world.create(&[]);
    world.belljar(&["update", "dev", "--no-workspace"]).fails_with("cannot be changed");
}

#[test]
fn a_missing_or_malformed_option_is_named() {
    let world = World::new();
    let create =
        |options: &[&str]| world.belljar(&[&["create", "dev", "--provider"], options].concat());
    create(&["command"]).fails_with("needs --via");
    world.belljar(&["doctor", "--provider", "command"]).fails_with("needs --via");
    create(&["ssh"]).fails_with("needs --host");
    create(&["ssh", "--host=-V"]).fails_with("not a destination");
    create(&["native", "--runtime", "runsc"]).fails_with("--provider docker");

    let absent = format!("--host=unix://{}", world.outside("absent.sock"));
    create(&["docker", &absent]).fails_with("needs --image");
    create(&["docker", &absent, "--image", "a b"]).fails_with("not the name of an image");
    create(&["docker", &absent, "--image", "debian"]).fails_with("cannot reach the docker daemon");
    world.write("script", "#!/bin/sh\n");
    create(&["docker", &absent, "--image", "debian", "--guest-binary", "script"])
        .fails_with("not a 64-bit");
}
