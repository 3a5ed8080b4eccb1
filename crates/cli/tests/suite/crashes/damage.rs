//! Each kind of stored file, emptied, cut short and filled with garbage.

use std::fs;

use super::fixtures::Fixtures;
use crate::support::World;

/// What a command does about a damaged file.
enum Remedy {
    /// It fails, and names the file.
    Reports(&'static str),
    /// It does without the file, or makes it anew.
    Works(&'static str),
}
use Remedy::{Reports, Works};

const SESSION: &str = "session start new --repo ../origin --setup true";
const WORKER: &str = "worker deploy hurt ../v1 --id new --wait --install true -- cat large";

/// Damages the file that `pattern` names in each way, starting each time from the same state.
fn try_each_damage(world: &World, pattern: &str, remedies: &[Remedy]) {
    for name in ["hurt", "sound"] {
        world.call(&format!("stop {name}")).ok();
    }
    world.host("cp -a ../state ../whole").ok();
    let file =
        world.state.join(world.host(&format!("cd ../state; ls -d {pattern} | head -1")).ok());
    let (whole, name) = (fs::read(&file).unwrap(), file.file_name().unwrap().to_str().unwrap());
    for damaged in
        [&[][..], &whole[..whole.len() / 2], b"\x1b[2J\xff\0{\"version\":[".repeat(9).as_slice()]
    {
        eprintln!(
            "{pattern} holds {:?}",
            String::from_utf8_lossy(&damaged[..damaged.len().min(40)])
        );
        fs::remove_file(&file).unwrap();
        world.write(&file, damaged);
        assert!(world.call("ls").ok().contains("sound"));
        world.call("exec sound -- true").ok();
        for remedy in remedies {
            match remedy {
                Reports(line) => {
                    let run = world.call(line);
                    run.fails_with(&format!("{name} is damaged"));
                    assert!(
                        run.stderr.lines().count() == 1 && run.stderr.ends_with(")\n"),
                        "{run:?}"
                    );
                }
                Works(line) => drop(world.call(line).ok()),
            }
        }
        world.call("prune").ok();
        world.call("rm --force hurt").ok();
        for name in world.listed("ls") {
            world.call(&format!("rm --force {name}")).ok();
        }
        world.host("rm -r ../state; cp -a ../whole ../state").ok();
    }
    world.host("rm -r ../whole").ok();
}

fn world() -> World {
    let world = World::new();
    world.write_versions();
    world.call("create sound --no-workspace").ok();
    world
}

#[test]
fn a_sandboxs_own_files() {
    let world = world();
    world.call("create hurt --no-workspace").ok();
    world.call("spawn hurt -- seq 100").ok();
    world.call("wait hurt p1").ok();
    world.call("checkpoint create hurt first").ok();
    let starts = [Works("ps hurt"), Works("spawn hurt -- true")];
    for (pattern, remedies) in [
        ("sandboxes/hurt/sandbox.json", &[Reports("exec hurt -- true"), Reports("rm hurt")][..]),
        ("sandboxes/hurt/data/processes/p1.json", &starts),
        ("sandboxes/hurt/data/processes/p1.stdout", &[Works("logs hurt p1")]),
        (
            "checkpoints/first.json",
            &[
                Reports("create new --from first"),
                Works("checkpoint ls"),
                Works("checkpoint rm first"),
            ],
        ),
    ] {
        try_each_damage(&world, pattern, remedies);
    }
}

#[test]
fn the_files_of_an_app() {
    let world = world();
    world.deploy_app("hurt", "../v1").ok();
    // Its keeper would stay, to listen at the URL.
    world.call("stop hurt").ok();
    crate::deploy::kill_keeper_and_standby(&world, "hurt");
    for (pattern, command) in
        [("deploy/app.json", "app status hurt"), ("ports.json", "port hurt 80")]
    {
        let remedies = [Reports(command), Works("exec hurt -- true")];
        try_each_damage(&world, &format!("sandboxes/hurt/{pattern}"), &remedies);
    }
}

#[test]
fn the_files_of_a_worker() {
    let world = world();
    for id in ["first", "second"] {
        world.call(&WORKER.replace("new", id)).ok();
    }
    let store = "data/home/.belljar-deploy";
    let record =
        [Reports("worker ls hurt"), Works(WORKER), Works("worker status hurt second --wake")];
    for (pattern, remedies) in [
        ("deploy/workers/first.json".to_owned(), &record[..]),
        ("deploy/digests".to_owned(), &[Works(WORKER)]),
        (format!("{store}/releases/*"), &[Works(WORKER)]),
        (format!("{store}/installed/*"), &[Works(WORKER)]),
    ] {
        try_each_damage(&world, &format!("sandboxes/hurt/{pattern}"), remedies);
    }
}

#[test]
fn the_files_of_a_session() {
    let world = world();
    world.write_repository();
    world.call(&SESSION.replace("new", "hurt")).ok();
    let record = [Reports("session status hurt"), Works("exec hurt -- true"), Works(SESSION)];
    for (pattern, remedies) in [
        ("sandboxes/hurt/session.json", &record[..]),
        ("repositories/*/bases/*.json", &[Works(SESSION)]),
        ("checkpoints/internal/*.json", &[Works(SESSION)]),
        (
            "repositories/*/mirror.git/refs/heads/trunk",
            &[Works("prune"), Works("session sync hurt")],
        ),
    ] {
        try_each_damage(&world, pattern, remedies);
    }
}
