use crate::support::World;

for_each_user!(
    hooks_and_configuration_are_applied_only_by_name,
    settings_and_all_that_git_includes_are_applied_only_by_name,
    a_linked_worktrees_git_folder_is_held_back_too,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (hooks_and_configuration_are_applied_only_by_name,)
);

fn hooks_and_configuration_are_applied_only_by_name(world: World) {
    world.commit_all();
    world
        .host(
            "rm -r .git/hooks; git config core.hooksPath .husky; git config include.path ../shared",
        )
        .ok();
    let config = world.read(".git/config");
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "touch a; git add a; git commit -qm second; git branch config; git config alias.x status
        mkdir -p .git/hooks .husky sub .git/modules; touch .git/hooks/pre-push .husky/pre-push shared
        echo 'gitdir: ../elsewhere' >sub/.git; ln -s ../../sub .git/modules/m",
    );
    let guarded = [
        "modified .git/config",
        "added .git/hooks",
        "added .git/modules/m",
        "added .husky",
        "added shared",
        "added sub/.git",
    ];
    assert_eq!(world.apply(&["--all"]), guarded);
    assert_eq!(world.apply(&[".", ".git", "sub", "--all", "--force"]), guarded);
    assert_eq!(world.host("git log --format=%s config").ok(), "second\nfirst");
    assert!(world.read(".git/config") == config && !world.exists(".git/hooks"));

    assert_eq!(world.apply(&[".git/config", ".git/hooks/pre-push", "--all"]), guarded[2..]);
    assert!(world.read(".git/config").contains("[alias]") && world.exists(".git/hooks/pre-push"));
}

fn settings_and_all_that_git_includes_are_applied_only_by_name(world: World) {
    world.write("first", "[includeIf \"onbranch:later\"]\npath = second\n");
    world.write("second", "[core]\nhooksPath = included\n");
    world.write(".mcp.json", "{}");
    world.commit_all();
    world.host("git config include.path ../first; git config --global core.hooksPath global").ok();
    world.create(&["--overlay"]);
    world.sh_in(
        "dev",
        "mkdir included global sub .vscode; ln -s sub .cursor; echo | tee -a second .mcp.json
        touch included/a global/a sub/.envrc sub/plain .vscode/tasks.json .vscode/plain",
    );
    let guarded = [
        "added .cursor",
        "modified .mcp.json",
        "added .vscode/tasks.json",
        "added global",
        "added included",
        "modified second",
        "added sub/.envrc",
    ];
    assert_eq!(world.apply(&["--all"]), guarded);
    assert!(world.exists("sub/plain") && world.exists(".vscode/plain"));
    assert_eq!(world.apply(&["sub/.envrc"]), guarded[..6]);
}

fn a_linked_worktrees_git_folder_is_held_back_too(world: World) {
    world.commit_all();
    world.host("git worktree add -q ../linked").ok();
    world.create(&["--overlay", "--workspace", "../linked"]);
    world.sh_in("dev", "touch n; git add n; git commit -qm second; git config alias.x status");
    world.checkpoint("create", "dev", "one");
    world.belljar(&["create", "fork", "--from", "one"]).ok();
    assert_eq!(world.sh_in("fork", "git log --format=%s"), "second\nfirst");
    let repository = world.workspace.join(".git").display().to_string();
    assert_eq!(world.changes(&[]), ["added n".to_owned(), format!("modified {repository}")]);

    world.apply(&[]);
    assert_eq!(world.host("git log --format=%s linked").ok(), "first");
    assert_eq!(world.host("git log --format=%s belljar/dev").ok(), "second\nfirst");
    assert_eq!(world.apply(&["--all"]), [format!("modified {repository}/config")]);
    assert_eq!(
        world.host("cd ../linked; git fsck; git status -s; git log --format=%s").ok(),
        "second\nfirst"
    );
}

#[test]
fn the_folder_that_the_hosts_hooks_link_to_is_guarded() {
    let world = World::new();
    world.commit_all();
    world.host("mkdir githooks; rm -r .git/hooks; ln -s ../githooks .git/hooks").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch a .git/hooks/pre-push");
    assert_eq!(world.apply(&[]), ["modified githooks"]);
    assert!(world.exists("a") && !world.exists("githooks/pre-push"));
}
