//! `--disk`. Each flood is bounded, in case the limit does not hold.

use serde_json::{Value, json};

use crate::support::images::Image;
use crate::support::{Run, World};

for_each_user!(
    every_place_that_a_sandbox_writes_counts,
    a_full_sandbox_reads_and_deletes_but_writes_nothing_until_there_is_room,
    deleted_open_files_and_closed_folders_count,
    an_allocation_that_cannot_fit_is_refused_before_it_is_made,
    an_images_root_counts_and_the_image_does_not,
);

fn fill(path: &str, mebibytes: u32) -> String {
    format!("head -c {} /dev/urandom >{path}", mebibytes << 20)
}

#[track_caller]
fn assert_limited(run: Run) {
    let outcome = run.json();
    assert_eq!(
        (&outcome["state"], &outcome["limit"]),
        (&json!("resource_exhausted"), &json!("disk")),
        "{run:?}"
    );
    assert_ne!(run.status, 0);
}

fn used(world: &World) -> u64 {
    world.belljar(&["inspect", "dev", "--json"]).json()["usage"]["disk_bytes"].as_u64().unwrap()
}

fn every_place_that_a_sandbox_writes_counts(world: World) {
    let more = world.mkdir(world.outside("more")).display().to_string();
    let places = [
        ("--name=a", "file"),
        ("--name=b", "~/file"),
        ("--name=c", "/dev/shm/file"),
        ("--overlay", "file"),
        ("--no-workspace", "file"),
        ("--no-workspace", "/tmp/file"),
        (&format!("--write={more}"), &format!("{more}/file")),
    ];
    for (option, path) in places {
        let run = |script: String| world.run(&[option, "--disk=4M", "--json"], &script);
        run(format!("{} && rm {path}", fill(path, 2))).ok();
        assert_limited(run(fill(path, 8)));
        world.host("rm -f file").ok();
    }
}

fn a_full_sandbox_reads_and_deletes_but_writes_nothing_until_there_is_room(world: World) {
    world.create(&["--no-workspace", "--disk=4M"]);
    let bystander = world.spawn(&[], &world.unique_sleep());
    world.sh("echo kept >small").ok();
    assert_limited(world.exec(&["--json"], &fill("large", 8)));
    world.write("upload", "text");
    for _ in ["running", "started again"] {
        assert!(used(&world) > 4 << 20);
        assert_eq!(world.sh("cat small").ok(), "kept");
        assert_limited(world.exec(&["--json", "--file-size=1G"], "echo more >other"));
        world.belljar(&["cp", "upload", "dev:upload"]).fails_with("disk limit");
        if world.belljar(&["ps", "dev", "--json"]).json()[0]["state"] == "running" {
            world.belljar(&["kill", "dev", &bystander]).ok();
            world.belljar(&["stop", "dev"]).ok();
            world.belljar(&["start", "dev"]).ok();
        }
    }
    assert_eq!(world.belljar(&["wait", "dev", &bystander, "--json"]).json()["state"], "cancelled");
    world.sh("rm large").ok();
    assert_eq!(world.sh("echo more >other; cat other").ok(), "more");
    world.belljar(&["cp", "upload", "dev:upload"]).ok();
    assert!(used(&world) < 1 << 20);
}

fn deleted_open_files_and_closed_folders_count(world: World) {
    world.create(&["--no-workspace", "--disk=4M"]);
    let deleted = |size| format!("exec 3>gone; rm gone; {}", fill("&3", size));
    world.sh(&deleted(2)).ok();
    assert_limited(world.exec(&["--json"], &format!("{}; {}", deleted(8), world.unique_sleep())));
    let closed = |size| format!("exec 3>shut/file; chmod 0 shut; {}", fill("&3", size));
    world.sh(&format!("mkdir shut; {}; chmod 700 shut", closed(2))).ok();
    assert_limited(world.exec(&["--json"], &closed(8)));
}

fn an_allocation_that_cannot_fit_is_refused_before_it_is_made(world: World) {
    world.create(&["--no-workspace", "--disk=8M"]);
    world.sh("fallocate -l 5M first; truncate -s 1T sparse").ok();
    assert_limited(world.exec(&["--json"], "fallocate -l 5M second"));
    assert_limited(world.exec(&["--json"], "fallocate --keep-size -l 64M second"));
    assert!((5 << 20..6 << 20).contains(&used(&world)));
    world.sh("fallocate --punch-hole -l 64M first && fallocate -l 5M second").ok();
}

fn an_images_root_counts_and_the_image_does_not(world: World) {
    let large = crate::support::images::Layer::new().file("large", vec![1; 5 << 20]);
    Image::with_shell([large]).load(&world, "localhost/large");
    for kept in ["--name=dev", "--no-workspace"] {
        let options = [kept, "--image=localhost/large", "--disk=4M", "--json"];
        world.run(&options, "cp /bin/busybox /small").ok();
        assert_limited(world.run(&options, "cat /large /large >/copy"));
    }
}

#[test]
fn a_writer_is_killed_long_before_it_is_done() {
    let world = World::new();
    world.create(&["--no-workspace", "--disk=4M"]);
    let slowly = "for _ in $(seq 1000); do head -c 1M /dev/urandom; sleep .05; done >file";
    let run = world.exec(&["--json"], slowly);
    assert_eq!(run.json()["signal"], "SIGKILL");
    assert_limited(run);
}

#[test]
fn what_the_workspace_had_before_does_not_count() {
    let world = World::new();
    let old = world.write("old", vec![1; 8 << 20]);
    let is_old = || old.metadata().unwrap().modified().unwrap().elapsed().unwrap().as_millis() > 50;
    crate::support::eventually("the file is old", is_old);
    let run = world.run(&["--disk=4M", "--json"], &fill("new", 2));
    assert_eq!((run.status, &run.json()["limit"]), (0, &Value::Null));
}

#[test]
fn a_write_counts_though_the_filesystem_gets_no_fuller() {
    let world = World::new();
    let old: Vec<_> =
        (0..64).map(|it| world.write(format!("old/{it}"), vec![1; 512 << 10])).collect();
    let age = || old[63].metadata().unwrap().modified().unwrap().elapsed().unwrap();
    crate::support::eventually("the files are old", || age().as_millis() > 50);
    let swap = r#"perl -e 'for (<old/*>) { unlink; syswrite STDOUT, "x" x (128 << 10) }' >new"#;
    assert_limited(world.run(&["--disk=4M", "--json"], swap));
}

#[test]
fn logs_cannot_fill_it() {
    let world = World::new();
    world.create(&["--no-workspace", "--disk=4M"]);
    let id = world.spawn(&[], "head -c 16M /dev/urandom");
    world.belljar(&["wait", "dev", &id]).ok();
    world.sh(&fill("file", 2)).ok();
}
