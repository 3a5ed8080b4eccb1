use std::sync::mpsc;

use belljar::deploy::{AppSpec, AppState, Health, Phase, Progress, Source, WorkerSpec};
use belljar::{Command, LogOptions, SandboxSpec};

use super::*;
use crate::support::block_on;

#[test]
fn the_library_deploys_a_worker_and_tells_of_each_phase() {
    let world = World::new();
    world.write("src/file", "12345");
    let (sender, heard) = mpsc::channel();
    let source = Source::new(world.workspace.join("src")).install("cp file made");
    let source = source.on_progress(move |progress| sender.send(progress).unwrap());
    let worker =
        WorkerSpec::new("w", Command::new("cat").args(["made", "-"]).open_files(64)).input("6");
    let belljar = world.library();
    block_on(async {
        // Spawned, so that the future must be `Send`.
        let deployer = belljar.clone();
        let deploy =
            async move { deployer.deploy_worker("dev", SandboxSpec::new(), source, worker).await };
        tokio::spawn(deploy).await.unwrap().unwrap();
        let workers = belljar.open("dev").unwrap().workers().unwrap();
        assert!(workers.wait("w").await.unwrap().outcome.success());
        let mut log = workers.logs("w", LogOptions::new()).await.unwrap();
        assert_eq!(log.next().await.unwrap().unwrap().bytes, b"123456");
    });
    let mut heard: Vec<_> = heard.try_iter().collect();
    assert!(matches!(heard.remove(2), Progress::Sent { bytes: 5, total_bytes: 5, .. }));
    assert_eq!(
        heard,
        [Phase::Preflight, Phase::Upload, Phase::Install, Phase::Launch].map(Progress::Began)
    );
}

#[test]
fn the_library_deploys_an_app() {
    let world = World::new();
    world.write("src/server.py", PYTHON_SERVER);
    world.write("src/version", "one");
    let (belljar, source) = (world.library(), Source::new(world.workspace.join("src")));
    let spec = AppSpec::new(Command::new("/usr/bin/python3").arg("server.py")).health("/");
    block_on(async {
        let deployer = belljar.clone();
        let deploy =
            async move { deployer.deploy_app("dev", SandboxSpec::new(), source, spec).await };
        assert_eq!(http::get(&tokio::spawn(deploy).await.unwrap().unwrap().url), "one");
        let app = belljar.open("dev").unwrap().app().unwrap();
        assert_eq!(app.status().await.unwrap().health, Health::Healthy);
        assert_eq!(app.stop().await.unwrap().state, AppState::Stopped);
    });
}
