//! The work that is interrupted, and what must hold afterwards.

use serde_json::{Value, json};

use super::fixtures::{Fixtures, SERVER};
use super::processes;
use crate::support::{World, eventually};

/// A method and a path, and a body, which may be `@FILE`.
pub type Request = (&'static str, Value);

pub struct Operation {
    pub name: &'static str,
    /// Does earlier work, which must survive.
    pub prepare: fn(&World),
    /// A command line without quotes, and then single arguments.
    pub command: (&'static str, &'static [&'static str]),
    /// The same for the server, where it has a route for it.
    pub request: Option<fn(&World) -> Request>,
    /// Its second argument says whether the work was acknowledged.
    pub check: fn(&World, bool),
}

const WRITER: &str = "setsid sleep 300 & trap 'kill -9 $!' EXIT; cp -r tree copy && echo >done";
const SET_UP: &str = "cp tree/version built";
const JOB: &str = "echo ran >>/workspace/runs; cat version";

pub const OPERATIONS: [Operation; 12] = [
    Operation {
        name: "create",
        prepare: |_| {},
        command: ("create dev --config ../limits --no-workspace --copy ../v1:/workspace/tree", &[]),
        request: Some(|world| {
            let copy = [format!("{}:/workspace/tree", world.outside("v1"))];
            ("POST /v1/sandboxes", json!({ "name": "dev", "options": { "copy": copy } }))
        }),
        check: |world, is_done| {
            if world.listed("ls").is_empty() {
                assert!(!is_done, "the sandbox is lost");
                repeat(world, "create");
            }
            assert_eq!(world.versions_inside("dev"), "1");
        },
    },
    Operation {
        name: "run",
        prepare: |_| {},
        command: ("run --config ../limits --overlay -- sh -c", &["echo held >new"]),
        request: None,
        check: |world, is_done| {
            processes::await_none();
            world.call("prune").ok();
            let kept = world.listed("ls");
            assert!(kept.len() == 1 || kept.is_empty() && !is_done, "{kept:?}");
            for name in kept {
                let patch = world.call(&format!("diff {name}")).ok();
                assert!(patch.contains(if is_done { "+held" } else { "b/new" }), "{patch}");
                world.call(&format!("rm --force {name}")).ok();
            }
            assert!(!world.exists("new"));
        },
    },
    Operation {
        name: "exec",
        prepare: |world| {
            create_with_tree(world);
            world.call(&format!("wait dev {}", world.spawn(&[], "echo logged"))).ok();
        },
        command: ("exec dev -- sh -c", &[WRITER]),
        request: Some(|_| ("POST /v1/sandboxes/dev/exec", json!({ "command": WRITER }))),
        check: |world, is_done| {
            eventually("its processes ended", || processes::running("sleep").is_empty());
            assert_eq!(world.call("logs dev p1").ok(), "logged");
            assert_eq!(world.versions_inside("dev"), "1");
            if is_done {
                world.sh("diff -r tree copy && cat done").ok();
            }
        },
    },
    Operation {
        name: "copy in",
        prepare: create_with_tree,
        command: ("cp ../v2/. dev:tree", &[]),
        request: None,
        check: |world, is_done| finish(world, "copy in", is_done, || world.versions_inside("dev")),
    },
    Operation {
        name: "write a file",
        prepare: create_with_tree,
        command: ("cp ../v2/large dev:tree/large", &[]),
        request: Some(|_| ("PUT /v1/sandboxes/dev/files?path=tree/large", json!("@../v2/large"))),
        check: |world, is_done| assert!(world.versions_inside("dev") == "12" || !is_done),
    },
    Operation {
        name: "copy out",
        prepare: |world| {
            world.host("cp -r ../v1 tree").ok();
            world
                .call("create dev --config ../limits --no-workspace --copy ../v2:/workspace/tree")
                .ok();
        },
        command: ("cp dev:tree/. tree", &[]),
        request: None,
        check: |world, is_done| finish(world, "copy out", is_done, || world.versions_in("tree")),
    },
    Operation {
        name: "checkpoint",
        prepare: change_after_checkpoint,
        command: ("checkpoint create dev second", &[]),
        request: Some(|_| ("POST /v1/sandboxes/dev/checkpoints", json!({ "name": "second" }))),
        check: |world, is_done| {
            eventually("all go on", || processes::all().iter().all(|it| !it.is_stopped));
            if world.listed("checkpoint ls") == ["first"] {
                assert!(!is_done, "the checkpoint is lost");
                repeat(world, "checkpoint");
            }
            assert_eq!(world.versions_inside("dev"), "2");
            for (checkpoint, version) in [("first", "1"), ("second", "2")] {
                world.call(&format!("checkpoint restore dev {checkpoint}")).ok();
                assert_eq!(world.versions_inside("dev"), version);
            }
        },
    },
    Operation {
        name: "restore",
        prepare: change_after_checkpoint,
        command: ("checkpoint restore dev first", &[]),
        request: Some(|_| ("POST /v1/sandboxes/dev/restore", json!({ "checkpoint": "first" }))),
        check: |world, is_done| {
            let found = world.versions_inside("dev");
            assert!(found == "1" || found == "2" && !is_done, "{found}");
            world.call("prune").ok();
            let volumes = world.host("ls $BELLJAR_HOME/sandboxes/dev/data/volumes 2>&- | wc -l");
            assert_eq!(volumes.ok(), if found == "1" { "2" } else { "0" });
            if found == "1" {
                let kept = &world.listed("checkpoint ls")[1];
                world.call(&format!("checkpoint restore dev {kept}")).ok();
                assert_eq!(world.versions_inside("dev"), "2");
            }
        },
    },
    Operation {
        name: "apply",
        prepare: |world| {
            world.host("cp -r ../v1 tree; echo >tree/gone").ok();
            world.call("create dev --config ../limits --overlay --read ../v2:/v2").ok();
            world.sh("cp -r /v2/. tree; rm tree/gone; echo held >rest").ok();
        },
        command: ("apply dev tree", &[]),
        request: Some(|_| ("POST /v1/sandboxes/dev/changes/apply", json!({ "paths": ["tree"] }))),
        check: |world, is_done| {
            assert_eq!(world.versions_inside("dev"), "2");
            assert!(world.versions_in("tree") == "2" || !is_done);
            if world.call("diff dev --json").json().as_array().unwrap().len() > 1 {
                assert!(!is_done, "applied changes are still held");
            }
            if !is_done {
                repeat(world, "apply");
            }
            assert_eq!(world.host("diff -r tree ../v2; ls -A").ok(), "tree");
            assert_eq!(world.sh("cat rest").ok(), "held");
        },
    },
    Operation {
        name: "session start",
        prepare: |_| {},
        command: ("session start dev --repo ../origin --fresh --setup", &[SET_UP]),
        request: Some(|world| {
            let session =
                json!({ "repo": world.outside("origin"), "fresh": true, "setup": SET_UP });
            ("PUT /v1/sandboxes/dev/session", session)
        }),
        check: |world, is_done| check_session(world, "session start", is_done),
    },
    Operation {
        name: "app deploy",
        prepare: |world| drop(world.deploy_app("dev", "../v1").ok()),
        command: (
            "app deploy dev ../v2 --install",
            &["echo again >built", "--", "perl", "-e", SERVER],
        ),
        request: Some(|world| {
            let (folder, command) = (world.outside("v2"), ["perl", "-e", SERVER]);
            let app =
                json!({ "folder": folder, "install": "echo again >built", "command": command });
            ("PUT /v1/sandboxes/dev/app", app)
        }),
        check: |world, is_done| {
            world.call("start dev").ok();
            finish(world, "app deploy", is_done, || world.served("dev"));
            eventually("one release runs", || processes::running("perl").len() == 1);
        },
    },
    Operation {
        name: "worker deploy",
        prepare: |world| {
            world.call("worker deploy dev ../v1 --id earlier --wait -- cat version").ok();
        },
        command: ("worker deploy dev ../v2 --id job -- sh -c", &[JOB]),
        request: Some(|world| {
            let worker = json!({ "folder": world.outside("v2"), "command": ["sh", "-c", JOB] });
            ("PUT /v1/sandboxes/dev/workers/job", worker)
        }),
        check: |world, is_done| {
            assert!(world.listed("worker ls dev") == ["earlier", "job"] || !is_done);
            repeat(world, "worker deploy");
            let state = world.call("worker wait dev job --json").json()["state"].take();
            assert!(state == "exited" || state == "lost" || state == "signaled", "{state}");
            assert!(["", "ran"].contains(&&*world.sh("touch runs; cat runs").ok()), "it ran twice");
            world.call("worker relaunch dev job --id again").ok();
            world.call("worker wait dev again").ok();
            assert_eq!(world.call("worker logs dev again").ok(), "2");
            assert_eq!(world.call("worker logs dev earlier").ok(), "1");
        },
    },
];

/// Building its base takes a second of waiting, so only long runs have it.
pub const WARM_START: Operation = Operation {
    name: "warm session start",
    prepare: |_| {},
    command: ("session start dev --repo ../origin --setup", &[SET_UP]),
    request: Some(|world| {
        (
            "PUT /v1/sandboxes/dev/session",
            json!({ "repo": world.outside("origin"), "setup": SET_UP }),
        )
    }),
    check: |world, is_done| check_session(world, "warm session start", is_done),
};

impl Operation {
    pub fn words(&self) -> Vec<&'static str> {
        self.command.0.split(' ').chain(self.command.1.iter().copied()).collect()
    }
}

#[track_caller]
fn repeat(world: &World, name: &str) {
    let operation = OPERATIONS.iter().chain([&WARM_START]).find(|it| it.name == name).unwrap();
    world.belljar(&operation.words()).ok();
}

/// For work that turns version 1 into version 2, piece by piece.
#[track_caller]
fn finish(world: &World, name: &str, is_done: bool, versions: impl Fn() -> String) {
    let found = versions();
    assert!(found == "2" || !is_done && ["1", "12"].contains(&&*found), "{found}");
    repeat(world, name);
    assert_eq!(versions(), "2");
}

fn create_with_tree(world: &World) {
    repeat(world, "create");
}

fn change_after_checkpoint(world: &World) {
    create_with_tree(world);
    world.call("checkpoint create dev first").ok();
    world.call("cp ../v2/. dev:tree").ok();
    world.call("spawn dev -- sleep 300").ok();
}

fn check_session(world: &World, name: &str, is_done: bool) {
    if !is_done {
        repeat(world, name);
        // It saves what a half-made checkout held, in case someone has worked there since.
        world.host("rm -rf $BELLJAR_HOME/saved").ok();
    }
    let facts =
        world.sh("git fsck 2>&1 >/dev/null; git status --porcelain --branch; cat built").ok();
    assert!(facts.starts_with("## belljar/dev") && facts.lines().skip(1).eq(["1"]), "{facts}");
    assert_eq!(world.versions_inside("dev"), "1");
}
