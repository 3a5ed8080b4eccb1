//! Files in the workspace that start programs on the host.

use belljar::{Command, SandboxSpec};

use super::{assert_refused, named};
use crate::support::{World, block_on, eventually};

for_each_user!(
    settings_are_read_only_unless_named,
    what_a_linked_setting_leads_to_is_read_only,
    a_new_setting_is_named_and_the_exit_code_stays,
    what_a_background_process_left_is_named_by_stop_and_rm,
    a_large_tree_is_searched_to_its_end,
    a_private_or_held_workspace_has_no_seals,
);

fn settings_are_read_only_unless_named(world: World) {
    let paths =
        [".mcp.json", "belljar.toml", ".vscode/tasks.json", "a/b/.envrc", ".claude/hooks/x"];
    paths.iter().for_each(|path| drop(world.write(path, "")));
    world.create(&[]);
    world.sh("cat .mcp.json; touch .vscode/other a/b/other .claude/notes").ok();
    for path in paths {
        world.sh(&format!("echo x >{path}")).fails_with("Read-only");
        assert_refused(&world, &[&format!("rm {path}"), &format!("touch n; mv n {path}")]);
    }
    assert_refused(&world, &["mv .vscode v", "mv a z", "mv a/b a/z", "ln .mcp.json l"]);

    let opened = world.run(&["--write", ".mcp.json"], "echo x >n; mv n .mcp.json; ! rm a/b/.envrc");
    assert_eq!((opened.status, named(&opened, "may run").len()), (0, 0));
    assert_eq!(world.read(".mcp.json"), "x\n");
    world.run(&["--write", ".vscode"], "echo x >.vscode/tasks.json").ok();
    let narrowed = world.run(&["--read-only", "--write", "a"], "touch a/c; echo >a/b/.envrc");
    narrowed.fails_with("a/b/.envrc: Read-only");
}

fn what_a_linked_setting_leads_to_is_read_only(world: World) {
    world.write("shared/env", "");
    world.write("editor/tasks.json", "");
    world.host("ln -s shared/env .envrc; ln -s editor .vscode").ok();
    world.create(&[]);
    world.sh("touch shared/other .vscode/other").ok();
    let attempts = ["echo >shared/env", "rm .envrc", "rm .vscode", "echo >editor/tasks.json"];
    assert_refused(&world, &attempts);
}

fn a_new_setting_is_named_and_the_exit_code_stays(world: World) {
    world.mkdir("old/deep");
    let script = "mkdir .vscode; touch .mcp.json .vscode/tasks.json old/deep/.envrc plain; exit 3";
    let made = world.run(&[], script);
    assert_eq!(made.status, 3);
    assert_eq!(named(&made, "may run"), [".mcp.json", ".vscode/tasks.json", "old/deep/.envrc"]);

    world.create(&[]);
    assert_eq!(world.sh("touch other").stderr, "");
    assert_eq!(named(&world.sh("echo a >.envrc"), "may run"), [".envrc"]);
    assert_eq!(world.sh("cat .envrc").stderr, "");
    assert_eq!(named(&world.exec(&["--json"], "echo b >>.envrc"), "may run"), [".envrc"]);
    let closed = world.sh("mkdir c; touch c/.envrc; chmod 100 c");
    assert!(named(&closed, "may run")[0].starts_with('c'), "{closed:?}");
    world.host("chmod 700 c").ok();

    let cut_short =
        format!("{} run -- sh -c 'touch old/.envrc; yes' | head -n 1", world.binary.display());
    assert_eq!(named(&world.host(&cut_short), "may run"), ["old/.envrc"]);

    let ended = world.run(&["--ttl", "2s"], "touch .exrc; sleep 300");
    assert_eq!(named(&ended, "may run").len(), usize::from(world.exists(".exrc")));
}

fn what_a_background_process_left_is_named_by_stop_and_rm(world: World) {
    world.create(&[]);
    world.spawn(&[], "touch .envrc");
    eventually("the file was made", || world.exists(".envrc"));
    assert_eq!(named(&world.belljar(&["stop", "dev"]), "may run"), [".envrc"]);
    assert_eq!(world.sh("true").stderr, "");
    world.spawn(&[], "touch .exrc");
    eventually("the file was made", || world.exists(".exrc"));
    assert_eq!(named(&world.belljar(&["rm", "dev"]), "may run"), [".exrc"]);
    world.create(&[]);
    world.spawn(&[], "touch .mcp.json");
    eventually("the file was made", || world.exists(".mcp.json"));
    assert_eq!(named(&world.belljar(&["rm", "--force", "dev"]), "may run"), [".mcp.json"]);
}

fn a_large_tree_is_searched_to_its_end(world: World) {
    world.host("seq 400 | xargs mkdir; mkdir -p 7/a 8/a; touch 7/a/.envrc").ok();
    // Fewer descriptors than folders, so that some get no watch.
    let create = format!("ulimit -n 200; {} create dev", world.binary.display());
    world.host(&create).ok();
    super::settle(&world);
    let made = world.sh("touch 8/a/.envrc; echo x >7/a/.envrc");
    let paths = named(&made, "may run");
    assert!(paths.contains(&"8/a/.envrc"), "{made:?}");
    // One that is as young as the sandbox cannot be told from the workload's own.
    assert!(made.stderr.contains("Read-only") || paths.contains(&"7/a/.envrc"), "{made:?}");
}

fn a_private_or_held_workspace_has_no_seals(world: World) {
    let private = world.run(&["--no-workspace"], "echo a >.envrc; git init -q; git config a.b c");
    assert_eq!((private.status, private.stderr.as_str()), (0, ""));
    world.write(".envrc", "");
    world.create(&["--overlay"]);
    let held = world.sh("echo a >.envrc");
    assert_eq!((held.status, held.stderr.as_str(), world.read(".envrc").as_str()), (0, "", ""));
}

#[test]
fn notices_that_nobody_asks_for_do_not_hold_a_stop_up() {
    let world = World::new();
    // Each control character takes seven bytes of a notice.
    let script = "n=$(head -c 250 /dev/zero | tr '\\0' '\\1'); d=$n/$n/$n/$n/$n/$n/$n/$n
        for i in $(seq 50); do mkdir -p $d/$i; touch $d/$i/.envrc; done";
    block_on(async {
        let spec = SandboxSpec::new().workspace(&world.workspace);
        let sandbox = world.library().in_memory(spec).await.unwrap();
        assert!(
            sandbox.exec().unwrap().run(Command::shell(script)).await.unwrap().outcome.success()
        );
        sandbox.stop().await.unwrap();
        assert!(sandbox.exec().unwrap().run(Command::shell("true")).await.is_err());
    });
}
