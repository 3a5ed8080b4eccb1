//! Running an image on the native provider. `on_debian` does so with a real one.

mod checkpoints;
mod isolation;
mod own_user;
mod running;
mod users;

use crate::support::World;
use crate::support::images::{Image, Layer};

const IMAGE: &str = "--image=localhost/test";
const PASSWD: &str = "root:x:0:0::/root:/bin/sh\ndb:x:70:71::/var/db:/bin/sh\n";

/// A shell, and the user `db`.
fn usual() -> Image {
    let applets = ["chown", "grep", "mknod", "tar", "wget"];
    let layer = Layer::new().file("etc/passwd", PASSWD).file("etc/group", "staff:x:50:\n");
    let layer = applets.iter().fold(layer, |it, name| it.link(&format!("bin/{name}"), "busybox"));
    let path = serde_json::json!(["PATH=/usr/local/bin:/bin"]);
    Image::with_shell([layer.file("etc/motd", "hello")]).set("Env", path)
}

fn load(world: &World, image: Image) {
    image.load(world, "localhost/test");
}
