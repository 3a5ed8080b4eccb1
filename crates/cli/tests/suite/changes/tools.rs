use belljar::tools::{CallOptions, ToolOutput, Tools};
use belljar::{ErrorCode, Result};
use serde_json::{Value, json};

use crate::support::{User, World, block_on};

fn call(world: &World, sandbox: &str, tool: &str, arguments: Value) -> Result<ToolOutput> {
    let tools = Tools::for_sandbox(world.library().open(sandbox).unwrap());
    block_on(tools.call(tool, arguments, CallOptions::new()))
}

#[test]
fn each_sandbox_is_offered_the_tools_that_work_in_it() {
    let world = World::new();
    let offered = |name: &str, option: &str| {
        world.belljar(&["create", name, option]).ok();
        let tools = Tools::for_sandbox(world.library().open(name).unwrap());
        ["show_changes", "checkpoint", "restore_checkpoint"].map(|tool| tools.get(tool).is_ok())
    };
    assert_eq!(offered("held", "--overlay"), [true; 3]);
    assert_eq!(offered("private", "--no-workspace"), [false, true, true]);
    assert_eq!(offered("direct", "--workspace=."), [false; 3]);
}

#[test]
fn an_agent_sees_only_its_own_checkpoints() {
    let world = World::new();
    let named = |name| json!({ "name": name });
    for sandbox in ["a", "b"] {
        world.belljar(&["create", sandbox, "--overlay"]).ok();
        world.sh_in(sandbox, &format!("echo {sandbox} >f"));
        call(&world, sandbox, "checkpoint", named("safe")).unwrap();
        world.sh_in(sandbox, "rm f");
    }
    world.checkpoint("create", "a", "secret");
    let missing = call(&world, "b", "restore_checkpoint", named("secret")).unwrap_err();
    assert_eq!((missing.code(), missing.hint()), (ErrorCode::NotFound, Some("it has safe")));
    assert_eq!(
        call(&world, "b", "checkpoint", named("safe")).unwrap_err().code(),
        ErrorCode::AlreadyExists
    );
    for sandbox in ["a", "b"] {
        let restored = call(&world, sandbox, "restore_checkpoint", named("safe")).unwrap();
        assert_eq!(world.sh_in(sandbox, "cat f"), sandbox);
        let kept = restored.structured["kept_as"].as_str().unwrap();
        assert!(restored.text.contains(kept));
        call(&world, sandbox, "restore_checkpoint", json!({ "name": kept })).unwrap();
        assert_eq!(world.sh_in(sandbox, "ls"), "");
    }
    world.belljar(&["rm", "--force", "a"]).ok();
    world.belljar(&["create", "a", "--overlay"]).ok();
    assert_eq!(
        call(&world, "a", "restore_checkpoint", named("safe")).unwrap_err().code(),
        ErrorCode::NotFound
    );
}

#[test]
fn of_checkpoints_that_an_agent_takes_at_once_one_gets_the_name() {
    let world = World::new();
    world.create(&["--no-workspace"]);
    let take = || call(&world, "dev", "checkpoint", json!({ "name": "safe" })).is_ok();
    let taken = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(take)).map(|it| it.join()));
    assert_eq!(taken.into_iter().filter(|taken| matches!(taken, Ok(true))).count(), 1);
}

#[test]
fn show_changes_gives_the_patch_and_cuts_a_long_one() {
    let world = World::new();
    world.write("a", "old\n");
    world.create(&["--overlay"]);
    let show = || call(&world, "dev", "show_changes", json!({})).unwrap();
    assert_eq!(show().text, "Nothing has changed.");
    world.sh_in("dev", "echo new >a");
    assert!(show().text.contains("-old\n+new\n"));
    assert_eq!(show().structured["changes"], json!([{ "path": "a", "change": "modified" }]));
    world.sh_in("dev", "seq 300000 >b");
    let long = show();
    assert!(long.structured["truncated"] == true && long.text.len() <= 16_000);
}

#[test]
fn show_changes_reveals_no_file_that_the_agent_cannot_read() {
    let Some(world) = World::of(User::Root) else { return };
    world.host("for f in open foreign hidden; do echo in-$f >$f; done; chown 1234 foreign; chmod 600 foreign").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "! cat foreign; rm -f open foreign hidden");
    world.belljar(&["update", "dev", "--hide", "hidden"]).ok();
    let shown = call(&world, "dev", "show_changes", json!({})).unwrap().text;
    assert_eq!(shown.matches("-in-").count(), 1, "{shown}");
    assert!(shown.contains("-in-open") && shown.contains("deleted  foreign: not shown"), "{shown}");
    assert_eq!(world.belljar(&["diff", "dev"]).ok().matches("-in-").count(), 3);
}
