use super::refusal;
use crate::support::World;

for_each_remote!(the_table_in_the_manual_is_true_and_a_copy_arrives);

fn the_table_in_the_manual_is_true_and_a_copy_arrives(world: World) {
    world.write("../home/.tool/settings", "mine");
    world.create(&["--copy", "~/.tool", "-e", "A=b c"]);
    assert_eq!(world.sh("cat ~/.tool/settings; echo \" $A\"").ok(), "mine b c");

    let manual = include_str!("../../../../../docs/providers.md");
    let mut rows = manual
        .lines()
        .skip_while(|line| !line.starts_with("| Capability"))
        .take_while(|line| line.starts_with('|'));
    let cells =
        |row: &str| row.split('|').map(|cell| cell.trim().replace('`', "")).collect::<Vec<_>>();
    let column =
        cells(rows.next().unwrap()).iter().position(|name| name == world.provider).unwrap();
    let had = rows.skip(1).map(cells).filter(|row| row[column].starts_with("yes"));
    let mut promised: Vec<String> =
        had.flat_map(|row| row[1].split(", ").map(str::to_owned).collect::<Vec<_>>()).collect();
    let info = world.belljar(&["inspect", "dev", "--json"]).json();
    let mut listed: Vec<String> = serde_json::from_value(info["capabilities"].clone()).unwrap();
    promised.sort();
    listed.sort();
    assert_eq!(listed, promised);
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
    create(&["ssh"]).fails_with("needs --host");
    create(&["ssh", "--host=-V"]).fails_with("not a destination");
    create(&["native", "--image", "debian"]).fails_with("--provider docker");

    let absent = format!("--host=unix://{}", world.outside("absent.sock"));
    create(&["docker", &absent]).fails_with("needs --image");
    create(&["docker", &absent, "--image", "a b"]).fails_with("not the name of an image");
    create(&["docker", &absent, "--image", "debian"]).fails_with("cannot reach the docker daemon");
    world.write("script", "#!/bin/sh\n");
    create(&["docker", &absent, "--image", "debian", "--guest-binary", "script"])
        .fails_with("not a 64-bit");
}
