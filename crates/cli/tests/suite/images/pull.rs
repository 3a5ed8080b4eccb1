//! Pulls from a real registry.

use serde_json::json;

use super::{count, inspect, names, top_layer};
use crate::support::World;
use crate::support::images::{ARCHITECTURE, Image, Layer, add_blob, write_index};
use crate::support::registry::Registry;

for_each_user!(a_pull_needs_the_password_that_docker_keeps);

fn saying(text: &str) -> Image {
    Image::of([Layer::new().file("said", text)])
}

fn pulled_text(world: &World, name: &str) -> String {
    assert_eq!(world.belljar(&["image", "pull", name]).ok(), name);
    world.read(top_layer(world, name).join("said"))
}

fn a_pull_needs_the_password_that_docker_keeps(world: World) {
    let registry = Registry::start(&world);
    let name = registry.push(&world, &saying("hello").layout(&world), "team/app:1", &[]);
    let pull = || world.belljar(&["image", "pull", &name]);
    pull().fails_with("refuses a pull without credentials");
    let config = world.home.join(".docker/config.json");
    let wrong =
        json!({ "auths": { &registry.address: { "username": "tester", "password": "x" } } });
    world.write(&config, format!("\u{feff}{wrong}\r\n"));
    pull().fails_with("refuses your credentials");
    world.write(&config, "{");
    pull().fails_with("config.json is not Docker's JSON");
    assert!(names(&world).is_empty());

    registry.log_in(&world);
    assert_eq!(pulled_text(&world, &name), "hello");
    world.belljar(&["image", "pull", &format!("{name}0"), "--json"]).error("NOT_FOUND");
}

#[test]
fn a_credential_helper_is_asked_for_the_registry() {
    let mut world = World::new();
    let registry = Registry::start(&world);
    let name = registry.push(&world, &saying("hello").layout(&world), "app:1", &[]);
    world.write(world.home.join(".docker/config.json"), r#"{"credsStore": "test"}"#);
    world.variables.push(("PATH".into(), format!("{}:/usr/bin:/bin", world.home.display())));
    let pull_with = |script: &str| {
        world.write("script", format!("#!/bin/sh\ncat >asked; {script}\n"));
        world.host("install script ~/docker-credential-test").ok();
        world.belljar(&["image", "pull", &name])
    };
    pull_with("echo the keyring is locked; exit 1").fails_with("failed: the keyring is locked");
    pull_with("echo credentials not found in native keychain; exit 1")
        .fails_with("without credentials");
    pull_with(r#"echo '{"Username": "tester", "Secret": "sesame"}'"#).ok();
    assert_eq!(world.read("asked"), registry.address);
}

#[test]
fn every_format_is_read_and_a_digest_outlasts_its_tag() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.log_in(&world);
    let mut digests = Vec::new();
    for (text, options) in [
        ("gzip", ["--dest-compress-format", "gzip"]),
        ("zstd", ["--dest-compress-format", "zstd"]),
        ("docker", ["--format", "v2s2"]),
    ] {
        let name = registry.push(&world, &saying(text).layout(&world), "app:1", &options);
        assert_eq!(pulled_text(&world, &name), text);
        digests.push(inspect(&world, &name)["digest"].as_str().unwrap().to_owned());
        assert_eq!(count(&world, "layers"), 1);
    }
    assert_eq!(pulled_text(&world, &format!("{}/app@{}", registry.address, digests[0])), "gzip");
}

#[test]
fn an_index_leads_to_this_machines_image() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.log_in(&world);
    let push = |tag: &str, platforms: &[(&str, &str)]| {
        let folder = world.mkdir(world.outside(tag));
        let entries = platforms.iter().map(|(architecture, variant)| {
            let mut entry = saying(&format!("{architecture}{variant}")).add_to(&world, &folder);
            entry["platform"] =
                json!({ "os": "linux", "architecture": architecture, "variant": variant });
            entry
        });
        let index = json!({ "schemaVersion": 2, "manifests": entries.collect::<Vec<_>>() });
        let index = add_blob(&world, &folder, "index.v1+json", index.to_string().as_bytes());
        write_index(&world, &folder, index);
        registry.push(&world, &folder, &format!("app:{tag}"), &[])
    };
    let all = push("all", &[("s390x", ""), (ARCHITECTURE, "v9"), (ARCHITECTURE, "")]);
    assert_eq!(pulled_text(&world, &all), ARCHITECTURE);
    let others = push("others", &[("s390x", ""), ("riscv64", "")]);
    world.belljar(&["image", "pull", &others]).fails_with("it is for linux/s390x, linux/riscv64");
}
