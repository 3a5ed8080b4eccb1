use belljar::{Capability, Command, ErrorCode, Origin, Provider, SandboxSpec};

use crate::support::{World, block_on, eventually, processes_with};

#[test]
fn get_or_create_says_which_it_did() {
    let world = World::new();
    let (belljar, spec) = (world.library(), SandboxSpec::new().no_workspace().label("a", "1"));
    block_on(async {
        let attempts = (0..4).map(|_| belljar.get_or_create("dev", spec.clone()));
        let results = futures_util::future::try_join_all(attempts).await.unwrap();
        assert_eq!(results.iter().filter(|(_, origin)| *origin == Origin::Created).count(), 1);

        let differing = belljar.get_or_create("dev", SandboxSpec::new().label("a", "2")).await;
        assert_eq!(differing.unwrap_err().code(), ErrorCode::Conflict);
    });
}

#[test]
fn a_temporary_sandbox_ends_with_its_last_handle() {
    let world = World::new();
    let (belljar, sleep) = (world.library(), world.unique_sleep());
    block_on(async {
        let spec = SandboxSpec::new().no_workspace();
        let on_disk = belljar.temporary(spec.clone()).await.unwrap();
        for sandbox in [belljar.in_memory(spec).await.unwrap(), on_disk] {
            let processes = sandbox.processes().unwrap();
            drop(sandbox);
            let id =
                processes.spawn(Command::shell(format!("echo up; {sleep}; :"))).await.unwrap().id;
            processes.wait_for_text(&id, "up").await.unwrap();
            assert!(!processes_with(&sleep).is_empty());
            drop(processes);
            eventually("its processes have gone", || processes_with(&sleep).is_empty());
        }
    });
    eventually("its folder has gone", || belljar.list().unwrap().is_empty());
}

#[test]
fn a_missing_capability_is_a_typed_error() {
    let world = World::new();
    let spec = SandboxSpec::new().provider(Provider::Files).workspace(&world.workspace);
    let sandbox = block_on(world.library().create("dev", spec)).unwrap();
    let error = sandbox.exec().unwrap_err();
    assert_eq!(error.code(), ErrorCode::FeatureNotSupported);
    assert_eq!((error.provider(), error.capability()), (Some("files"), Some(Capability::Exec)));
    assert!(sandbox.files().is_ok());
}

#[test]
fn work_can_move_between_threads() {
    let world = World::new();
    let belljar = world.library();
    let work = async move {
        let sandbox = belljar.create("dev", SandboxSpec::new().no_workspace()).await?;
        sandbox.files()?.write("a", "text").await?;
        let output = sandbox.exec()?.run(Command::new("cat").arg("a")).await?;
        sandbox.remove().await.map(|()| output.stdout)
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    assert_eq!(runtime.block_on(runtime.spawn(work)).unwrap().unwrap(), b"text");
}
