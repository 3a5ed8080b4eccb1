//! What a sandbox sees of an image's layers, on the real overlay.

use super::{NAME, count, inspect, shown};
use crate::support::World;
use crate::support::images::{Image, Layer};

for_each_user!(
    whiteouts_hide_only_what_lies_beneath,
    more_layers_than_one_mount_takes_show_the_same
);

const LIST: &str = "cd /data; echo $(find . | sort)";

fn whiteouts_hide_only_what_lies_beneath(world: World) {
    let old = ["gone", "kept", "tree/old", "opaque/old", "before/old", "after/old", "file/old"];
    let lower =
        old.iter().fold(Layer::new(), |layer, path| layer.file(&format!("data/{path}"), ""));
    let upper = Layer::new()
        .file("data/.wh.gone", "")
        .file("data/.wh.tree", "")
        .file("data/opaque/new", "")
        .file("data/opaque/.wh..wh..opq", "")
        .file("data/.wh.before", "")
        .file("data/before/new", "")
        .file("data/after/new", "")
        .file("data/.wh.after", "")
        .file("data/file", "")
        .file("data/only/.wh.nothing", "");
    Image::with_shell([lower, upper]).load(&world, NAME);
    assert_eq!(
        shown(&world, NAME, &format!("{LIST}; ls -A only")),
        ". ./after ./after/new ./before ./before/new ./file ./kept ./only ./opaque ./opaque/new"
    );
}

#[test]
fn an_opaque_root_hides_every_layer_beneath_and_a_layer_may_come_twice() {
    let world = World::new();
    let twice = || Layer::new().file("data/twice", "");
    let old = Layer::new().file("data/old", "");
    let shell = Layer::busybox().file(".wh..wh..opq", "");
    Image::of([old, shell, twice(), Layer::new().file("data/.wh.twice", ""), twice()])
        .load(&world, NAME);
    assert_eq!(shown(&world, NAME, LIST), ". ./twice");
}

fn more_layers_than_one_mount_takes_show_the_same(world: World) {
    // Each removes the file of the one beneath, and leaves a mark.
    let layer = |at: usize| {
        let layer =
            Layer::new().file(&format!("data/.wh.{at}"), "").file("marks/last", at.to_string());
        let [own, mark] = ["data", "marks"].map(|folder| format!("{folder}/{}", at + 1));
        layer.file(&own, "").hard_link(&mark, &own)
    };
    Image::with_shell((0..70).map(layer)).load(&world, NAME);
    let script = format!("{LIST}; ls /marks | wc -l; cat /marks/last; stat -c ' %h' /data/70");
    assert_eq!(shown(&world, NAME, &script), ". ./70\n71\n69 2");
    assert_eq!(inspect(&world, NAME)["layers"].as_array().unwrap().len(), count(&world, "layers"));
}

#[test]
fn sandboxes_and_checkpoints_outlast_their_image() {
    let world = World::new();
    Image::with_shell([Layer::new().file("said", "hello")]).load(&world, NAME);
    world.create(&["--image", NAME, "--no-workspace"]);
    world.belljar(&["checkpoint", "create", "dev", "saved"]).ok();
    assert_eq!(world.belljar(&["image", "prune", "--all"]).ok(), "");
    world.belljar(&["image", "rm", NAME]).ok();
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(world.sh("cat /said").ok(), "hello");
    world.belljar(&["rm", "dev"]).ok();
    world.create(&["--from", "saved"]);
    assert_eq!(world.sh("cat /said").ok(), "hello");
    world.belljar(&["rm", "dev"]).ok();
    world.belljar(&["checkpoint", "rm", "saved"]).ok();
    assert_eq!(count(&world, "layers"), 0);
}
