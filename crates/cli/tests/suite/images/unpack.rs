//! What a layer's archive can and cannot do to the host.

use std::fs;
use std::os::unix::fs::MetadataExt;

use tar::EntryType;

use super::{NAME, count, top_layer};
use crate::support::images::{Image, Layer};
use crate::support::{Run, World};

for_each_user!(
    links_in_an_archive_lead_nowhere_on_the_host,
    modes_are_kept_but_for_set_id_bits_and_stop_nothing,
);

fn load(world: &World, image: &Image, options: &[&str]) -> Run {
    let layout = image.layout(world);
    world.belljar(&[&["image", "load", layout.to_str().unwrap(), "-t", NAME], options].concat())
}

fn links_in_an_archive_lead_nowhere_on_the_host(world: World) {
    let victim = world.write("victim", "mine");
    let (victim, folder) = (victim.to_str().unwrap(), world.workspace.to_str().unwrap());
    let climb = "../".repeat(10) + folder;
    for (layer, refusal) in [
        (Layer::new().file(&format!("{climb}/victim"), "theirs"), "its path has `..` in it"),
        (Layer::new().link("out", folder).file("out/victim", "theirs"), "cannot unpack out/victim"),
        (Layer::new().link("out", &climb).file("out/.wh.victim", ""), "cannot unpack out/.wh."),
        (Layer::new().hard_link("twin", victim), "a hard link to a file that its layer lacks"),
    ] {
        load(&world, &Image::of([layer]), &[]).fails_with(refusal);
    }
    // The same link is good where the layer has that folder itself.
    let layer = Layer::new().folder(folder).link("out", folder).file("out/victim", "theirs");
    load(&world, &Image::of([layer.link("last", victim).file("last", "theirs")]), &[]).ok();
    assert_eq!(world.read(top_layer(&world, NAME).join(&victim[1..])), "theirs");
    assert_eq!(world.read("victim"), "mine");
    assert_eq!(fs::metadata(victim).unwrap().nlink(), 1);
}

fn modes_are_kept_but_for_set_id_bits_and_stop_nothing(world: World) {
    let layer = Layer::new()
        .entry(EntryType::Regular, "su", 0o6755, "", b"program")
        .hard_link("twin", "su")
        .entry(EntryType::Directory, "closed", 0o2555, "", b"")
        .entry(EntryType::Regular, "closed/shadow", 0o000, "", b"secret")
        .entry(EntryType::Char, "null", 0o666, "", b"");
    Image::of([layer]).load(&world, NAME);
    let files = top_layer(&world, NAME);
    let found = |path| fs::symlink_metadata(files.join(path)).unwrap();
    let modes = ["su", "closed", "closed/shadow"].map(|path| found(path).mode() & 0o7777);
    assert_eq!(modes, [0o755, 0o555, 0o000]);
    assert_eq!(found("twin").ino(), found("su").ino());
    assert_eq!([found("su").mtime(), found("closed").mtime()], [1_000_000_000; 2]);
    assert!(!world.exists(files.join("null")));
    world.belljar(&["image", "rm", NAME]).ok();
    assert_eq!(count(&world, "layers"), 0);
}

#[test]
fn an_image_past_its_size_is_refused_and_leaves_nothing() {
    let world = World::new();
    let zeros = |name| Layer::new().file(name, vec![0; 600 << 10]);
    world.host("truncate -s 2M hole; tar -cSf sparse.tar hole").ok();
    let [mut compressed, mut sparse] = [Image::of([zeros("a"), zeros("b")]), Image::of([])];
    let digests: Vec<_> =
        compressed.layers.iter().map(|it| crate::support::images::digest(it)).collect();
    compressed.config["rootfs"] = serde_json::json!({ "diff_ids": digests });
    compressed.layers.iter_mut().for_each(|it| *it = zstd::encode_all(&it[..], 1).unwrap());
    sparse.layers.push(fs::read(world.workspace.join("sparse.tar")).unwrap());
    let deep = |layer: Layer, top| layer.file(&format!("{top}/{}file", "d/".repeat(40)), "");
    let folders = Image::of([(0..10).fold(Layer::new(), deep)]);
    for image in [compressed, sparse, folders] {
        let error = load(&world, &image, &["--max-size", "1M", "--json"]).error("LIMIT_EXCEEDED");
        assert!(error["message"].as_str().unwrap().contains("more than 1M"), "{error}");
        assert_eq!((count(&world, "layers"), count(&world, "scratch")), (0, 0));
        load(&world, &image, &["--max-size", "3M"]).ok();
        world.belljar(&["image", "rm", NAME]).ok();
    }
}
