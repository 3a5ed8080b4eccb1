//! Callers that are cancelled or suspended half way.

use std::time::Duration;

use belljar::{Command, ErrorCode, SandboxSpec};
use rustix::process::Signal;

use super::keepers;
use crate::support::{World, block_on, eventually, signal};

/// From before a keeper is started until well after it listens, on a quick machine or a slow one.
fn moments() -> impl Iterator<Item = Duration> {
    (0..12).map(Duration::from_millis).chain([16, 24, 32, 48, 64].map(Duration::from_millis))
}

#[test]
fn a_cancelled_start_leaves_one_keeper_and_a_sandbox_that_works() {
    let world = World::new();
    world.create(&[]);
    let sandbox = world.library().open("dev").unwrap();
    for moment in moments() {
        block_on(async {
            sandbox.stop().await.unwrap();
            eventually("no keeper is left", || keepers(&world).is_empty());
            let _ = tokio::time::timeout(moment, sandbox.start()).await;
            let output = sandbox.exec().unwrap().run(Command::new("true")).await.unwrap();
            assert!(output.outcome.success());
        });
        eventually("it has one keeper", || keepers(&world).len() == 1);
    }
}

#[test]
fn a_cancelled_start_does_not_undo_the_stop_after_it() {
    let world = World::new();
    world.create(&[]);
    let sandbox = world.library().open("dev").unwrap();
    block_on(sandbox.stop()).unwrap();
    for moment in moments() {
        block_on(async {
            let _ = tokio::time::timeout(moment, sandbox.start()).await;
            sandbox.stop().await.unwrap();
        });
        eventually("no keeper is left", || keepers(&world).is_empty());
    }
}

#[test]
fn a_cancelled_create_can_be_finished_and_removed() {
    let world = World::new();
    let (belljar, spec) = (world.library(), SandboxSpec::new().no_workspace());
    for moment in moments() {
        block_on(async {
            let _ = tokio::time::timeout(moment, belljar.create("dev", spec.clone())).await;
            belljar.get_or_create("dev", spec.clone()).await.unwrap();
            belljar.force_remove("dev").await.unwrap();
        });
        eventually("no keeper is left", || keepers(&world).is_empty());
    }
}

#[test]
fn a_suspended_holder_is_named_and_not_waited_for() {
    let world = World::new();
    world.create(&[]);
    let keeper = keepers(&world)[0];
    signal(keeper, Signal::STOP);
    let refused = world.belljar(&["rm", "--force", "dev", "--json"]);
    signal(keeper, Signal::CONT);
    let message = refused.error("TIMEOUT")["message"].to_string();
    assert!(message.contains(&format!("process {keeper}")), "{message}");
    world.belljar(&["rm", "--force", "dev"]).ok();
}

#[test]
fn a_temporary_handle_does_not_remove_the_next_of_its_name() {
    let world = World::new();
    let (belljar, spec) = (world.library(), SandboxSpec::new().no_workspace());
    block_on(async {
        let first = belljar.temporary(spec.clone()).await.unwrap();
        belljar.force_remove(first.name()).await.unwrap();
        let second = belljar.create(first.name(), spec).await.unwrap();
        first.remove().await.unwrap();
        belljar.open(first.name()).unwrap();
        second.remove().await.unwrap();
        assert_eq!(belljar.open(first.name()).unwrap_err().code(), ErrorCode::NotFound);
    });
}
