//! The user's own `belljar.toml`.

use std::path::PathBuf;

use serde_json::json;

use crate::support::World;

fn set_defaults(world: &World, text: &str) -> PathBuf {
    world.write(world.home.join(".config/belljar/belljar.toml"), text)
}

#[test]
fn defaults_need_no_trust_and_yield_to_projects_and_flags() {
    let world = World::new();
    set_defaults(
        &world,
        "hide = ['.env']\nttl = '2h'\nidle-timeout = '2h'\nenv = { A = 'user', B = 'user' }",
    );
    world.write(".env", "private");
    assert_eq!(world.run(&["-e", "B=flag"], "cat .env; echo $A $B").ok(), "user flag");

    let limits = |name, flags: &[&str]| {
        let options =
            &world.belljar(&[&["create", name, "--json"], flags].concat()).json()["options"];
        json!([options["ttl"], options["idle_timeout"]])
    };
    world.write("belljar.toml", "ttl = '1h'\nidle-timeout = '3h'");
    assert_eq!(limits("project", &[]), json!(["1h", "2h"]));
    assert_eq!(limits("flags", &["--idle-timeout", "4h"]), json!(["1h", "4h"]));
}

#[test]
fn a_default_that_a_flag_leaves_no_meaning_is_dropped_and_one_that_cannot_hold_is_refused() {
    let world = World::new();
    let file =
        set_defaults(&world, "hide = ['.env']\noverlay = true\nallow-host = ['example.com']");
    for flags in [&["--no-workspace"][..], &["--read-only"], &["--network", "host"]] {
        world.run(flags, "true").ok();
    }
    world.belljar(&["run", "--provider", "local", "true"]).fails_with(file.to_str().unwrap());
    set_defaults(&world, "memroy = '1G'");
    world.run(&[], "true").fails_with(file.to_str().unwrap());
}

#[test]
fn a_sandbox_that_can_write_around_the_defaults_cannot_write_them() {
    let world = World::new();
    let write = |path| world.run(&["--write", "~/.config"], &format!("echo >>~/.config/{path}"));
    write("other").ok();
    write("belljar/belljar.toml").fails_with("Read-only");

    world.write("preset.toml", "");
    world
        .host("mkdir ~/.config/belljar/agents; ln -s $PWD/preset.toml ~/.config/belljar/agents")
        .ok();
    world.run(&[], "echo >>other.toml; echo >>preset.toml").fails_with("preset.toml: Read-only");
}
