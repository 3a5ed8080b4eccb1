//! `belljar agent`. Where a model is needed, the test has a network in which only `model.py` exists.

mod home;
mod logins;
mod real_agents;
mod sandboxes;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::thread::UnshareFlags;
use serde_json::Value;

use crate::support::{Background, Run, World, skip};

const GATEWAY: &str = "http://127.0.0.1:8800";
const KEY: &str = "made-up-key-0451";

struct Model(PathBuf);

/// Everything that `test` starts is in the namespaces.
fn with_model(mut world: World, test: impl FnOnce(&mut World, &Model) + Send) {
    if !rustix::process::geteuid().is_root() {
        return skip("a network of the test's own needs root");
    }
    let model = Model(world.mkdir(world.outside("model")));
    set(&mut world, "SSL_CERT_FILE", model.0.join("ca.pem").to_str().unwrap());
    let enter = || {
        #[allow(deprecated, reason = "it is unsafe only with another flag")]
        rustix::thread::unshare(UnshareFlags::NEWNET | UnshareFlags::NEWNS).unwrap();
        Run::of(Command::new("sh").args(["-c", include_str!("model.sh")]).current_dir(&model.0))
            .ok();
        let mut server = Command::new("python3");
        server.args(["-c", include_str!("model.py")]).arg(&world.workspace).current_dir(&model.0);
        let mut server = Background::start(server.stdin(Stdio::piped()));
        assert_eq!(server.line(), "ready");
        test(&mut world, &model);
    };
    std::thread::scope(|scope| drop(scope.spawn(enter)));
}

impl Model {
    /// Each has `host`, `path`, `key` and `body`.
    fn requests(&self) -> Vec<Value> {
        let lines = std::fs::read_to_string(self.0.join("requests")).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn last_key(&self) -> Value {
        self.requests().pop().unwrap()["key"].take()
    }
}

fn set(world: &mut World, name: &str, value: &str) {
    world.variables.push((name.to_owned(), value.to_owned()));
}

fn write_home(world: &World, path: &str, contents: impl ToString) -> PathBuf {
    world.write(world.home.join(path), contents.to_string())
}

/// A world whose agents run their last argument as shell text, under the real presets.
fn with_stand_ins(mut world: World) -> World {
    for agent in ["claude", "codex", "gemini", "opencode", "aider"] {
        world.write(
            world.outside(&format!("bin/{agent}")),
            "#!/bin/sh\nfor text; do :; done; eval \"$text\"",
        );
    }
    world.host("chmod +x ../bin/*").ok();
    let path = format!("{}:/usr/bin:/bin", world.outside("bin"));
    set(&mut world, "PATH", &path);
    world
}

/// With a key that is never used.
fn offline_world() -> World {
    let mut world = with_stand_ins(World::new());
    set(&mut world, "ANTHROPIC_API_KEY", KEY);
    set(&mut world, "OPENAI_API_KEY", KEY);
    world
}

fn agent(world: &World, arguments: &[&str], script: &str) -> Run {
    world.belljar(&[&["agent"], arguments, &["--", script]].concat())
}

/// In any file of any sandbox, or in any record.
#[track_caller]
fn assert_never_stored(world: &World, secret: &str) {
    let found = Run::of(
        Command::new("grep")
            .args(["-rlF", "-D", "skip", secret])
            .args([&world.state, &world.workspace]),
    );
    assert_eq!((found.status, found.stdout.as_str()), (1, ""));
}
