//! Pulling, loading, unpacking and building images.

mod build;
mod devcontainer;
mod layers;
mod load;
mod pull;
mod transport;
mod unpack;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::World;
use crate::support::images::{Image, Layer};

const NAME: &str = "localhost/test:latest";
const BASE: &str = "localhost/base:latest";

/// Stores a shell, the user `app` and the file `/old` as [`BASE`].
fn with_base(world: World) -> World {
    let users = "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n";
    Image::with_shell([Layer::new().file("etc/passwd", users).file("old", "")]).load(&world, BASE);
    world
}

/// What shell text prints in an image.
#[track_caller]
fn shown(world: &World, name: &str, script: &str) -> String {
    world.run(&["--image", name], script).ok()
}

fn inspect(world: &World, name: &str) -> Value {
    world.belljar(&["image", "inspect", name, "--json"]).json()
}

fn names(world: &World) -> Vec<String> {
    let listed = world.belljar(&["image", "ls", "--json"]).json();
    listed.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

/// The folder of an image's topmost layer.
fn top_layer(world: &World, name: &str) -> PathBuf {
    let id = inspect(world, name)["layers"][0].as_str().unwrap().to_owned();
    world.state.join("layers").join(id).join("files")
}

/// How many entries a folder of the state has.
fn count(world: &World, folder: &str) -> usize {
    fs::read_dir(world.state.join(folder)).map_or(0, Iterator::count)
}
