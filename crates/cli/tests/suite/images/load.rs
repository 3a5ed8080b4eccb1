//! Archives, and the store's names.

use serde_json::json;

use super::{NAME, count, inspect, names, top_layer};
use crate::support::images::{Image, Layer, blob_path, digest};
use crate::support::{Run, World};

fn greeting(text: &str) -> Image {
    Image::of([Layer::new().file("shared", "base"), Layer::new().file("greeting", text)])
}

#[test]
fn dockers_and_ocis_archives_load_alike_from_a_file_or_a_pipe() {
    let mut world = World::new();
    let layout = greeting("hello").set("Env", json!(["A=b"])).layout(&world);
    world.variables.push(("FROM".into(), format!("oci:{}", layout.display())));
    let copy = "skopeo --insecure-policy copy -q $FROM";
    world.host(&format!("{copy} docker-archive:docker.tar:localhost/saved:1")).ok();
    world.host(&format!("{copy} oci-archive:oci.tar:localhost/oci:2; gzip -k docker.tar")).ok();
    for (file, name) in [
        ("docker.tar", "localhost/saved:1"),
        ("docker.tar.gz", "localhost/saved:1"),
        ("oci.tar", "localhost/oci:2"),
    ] {
        let bytes = std::fs::read(world.workspace.join(file)).unwrap();
        let piped = || Run::with_input(&mut world.command(&["image", "load"]), &bytes);
        for load in [&piped as &dyn Fn() -> Run, &|| world.belljar(&["image", "load", file])] {
            assert_eq!(load().ok(), name);
            assert_eq!(world.read(top_layer(&world, name).join("greeting")), "hello");
            assert_eq!(inspect(&world, name)["config"]["env"], json!(["A=b"]));
            world.belljar(&["image", "rm", name]).ok();
            assert_eq!((count(&world, "layers"), count(&world, "scratch")), (0, 0));
        }
    }
}

#[test]
fn a_layer_is_stored_once_and_goes_with_its_last_image() {
    let world = World::new();
    greeting("one").load(&world, "localhost/one");
    greeting("two").load(&world, "localhost/two");
    assert_eq!(count(&world, "layers"), 3);
    world.belljar(&["prune"]).ok();
    assert_eq!(count(&world, "layers"), 3);
    world.belljar(&["image", "rm", "localhost/one"]).ok();
    assert_eq!((names(&world), count(&world, "layers")), (vec!["localhost/two:latest".into()], 2));
    greeting("three").load(&world, "localhost/two");
    assert_eq!(count(&world, "layers"), 2, "the image that lost its name is gone");
    assert_eq!(world.belljar(&["image", "prune", "--all"]).ok(), "localhost/two:latest");
    assert_eq!(count(&world, "layers"), 0);
    world.belljar(&["image", "rm", "localhost/two", "--json"]).error("NOT_FOUND");
}

#[test]
fn an_image_without_a_name_is_known_by_its_id() {
    let world = World::new();
    let layout = greeting("hello").layout(&world);
    let id = world.belljar(&["image", "load", layout.to_str().unwrap()]).ok();
    let short = &id["sha256:".len()..][..12];
    assert!(world.belljar(&["image", "ls"]).ok().contains(&format!("  {short}  ")));
    assert_eq!(inspect(&world, short)["id"], id);
    world.belljar(&["image", "rm", short]).ok();
    world.belljar(&["image", "pull", &id, "--json"]).error("NOT_FOUND");
    assert_eq!(count(&world, "layers"), 0);
}

#[test]
fn a_wrong_archive_is_explained_and_the_name_keeps_its_image() {
    let world = World::new();
    greeting("kept").load(&world, NAME);
    let load = |path: &str| world.belljar(&["image", "load", path, "-t", NAME]);
    let load_layout = |layout: std::path::PathBuf| load(layout.to_str().unwrap());
    world.write("text", "no archive");
    load("text").fails_with("cannot load text: it is not a whole tar archive");
    world.write("root.tar", Layer::new().file("etc/passwd", "").bytes());
    load("root.tar").fails_with("it has neither manifest.json nor index.json");

    let mut foreign = greeting("foreign");
    foreign.config["architecture"] = "s390x".into();
    load_layout(foreign.layout(&world)).fails_with("it is for linux/s390x");

    let (image, other) = (greeting("right"), greeting("wrong"));
    let layout = image.layout(&world);
    world.write(blob_path(&layout, &digest(&image.layers[1])), &other.layers[1]);
    load_layout(layout).fails_with("does not match that digest");

    // Otherwise one image could put its files in the place of another's layer.
    let mut impostor = other;
    let claimed: Vec<_> = image.layers.iter().map(|layer| digest(layer)).collect();
    impostor.config["rootfs"] = json!({ "type": "layers", "diff_ids": claimed });
    load_layout(impostor.layout(&world)).fails_with(&format!("{} does not match", claimed[1]));

    assert_eq!(world.read(top_layer(&world, NAME).join("greeting")), "kept");
    assert_eq!((count(&world, "layers"), count(&world, "scratch")), (2, 0));
}
