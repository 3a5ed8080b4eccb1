use crate::support::World;

for_each_user!(
    hooks_and_configuration_are_read_only_unless_named,
    a_submodules_hooks_and_configuration_are_read_only_too,
    a_clean_repository_stays_clean,
    the_first_commit_has_the_users_identity_or_the_default,
    a_linked_worktree_commits,
    a_git_file_that_nothing_points_back_to_opens_nothing,
);

const COMMIT: &str =
    "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first";

fn repository(world: &World, folder: &str) {
    world.host(&format!("git init -q {folder}; cd {folder}; {COMMIT}")).ok();
}

fn assert_refused(world: &World, attempts: &[&str]) {
    for attempt in attempts {
        assert_ne!(world.sh(attempt).status, 0, "{attempt}");
    }
}

fn hooks_and_configuration_are_read_only_unless_named(world: World) {
    repository(&world, ".");
    world.host("rm -r .git/hooks; mkdir .husky; git config core.hooksPath .husky").ok();
    world.create(&[]);
    world.sh("touch n; git add n; git commit -qm n; git switch -qc other").ok();
    let attempts = [
        "touch .git/hooks/pre-commit",
        "git config core.pager x",
        "touch .husky/a",
        "mv .git g",
        "mv .git/hooks .git/h",
    ];
    assert_refused(&world, &attempts);

    world.run(&["--write", ".git/hooks"], "touch .git/hooks/a; ! git config a.b c").ok();
    world.run(&["--write", ".git"], "git config a.b c").ok();
    assert!(world.exists(".git/hooks/a") && world.read(".git/config").contains("b = c"));
}

fn a_submodules_hooks_and_configuration_are_read_only_too(world: World) {
    repository(&world, ".");
    repository(&world, "../library");
    world.host("git -c protocol.file.allow=always submodule -q add ../library lib/one").ok();
    world.create(&[]);
    world.sh("cd lib/one; touch n; git add n; git commit -qm n").ok();
    let attempts = [
        "touch .git/modules/lib/one/hooks/pre-commit",
        "git -C lib/one config core.pager x",
        "mv .git/modules/lib .git/modules/other",
        "echo gitdir: /tmp >lib/one/.git",
    ];
    assert_refused(&world, &attempts);
}

fn a_clean_repository_stays_clean(world: World) {
    repository(&world, ".");
    world.create(&["--hide", ".env"]);
    assert_eq!(world.sh("git status --porcelain --ignored").ok(), "");
    assert_eq!(world.host("git status --porcelain --ignored").ok(), "");
}

fn the_first_commit_has_the_users_identity_or_the_default(world: World) {
    let script = "git init -q; git commit -q --allow-empty -m a; git log --format='%an <%ae>'";
    assert_eq!(world.run(&["--no-workspace"], script).ok(), "Belljar <belljar@localhost>");
    world.host("git config --global user.name 'Tester É'; git config --global user.email t@example.com").ok();
    assert_eq!(world.run(&["--no-workspace"], script).ok(), "Tester É <t@example.com>");
}

fn a_linked_worktree_commits(world: World) {
    repository(&world, "../main");
    world.write("../main/private", "not in the worktree");
    world.host("git -C ../main worktree add -q -b topic \"$PWD\"").ok();
    world.create(&[]);
    world.sh("touch n; git add n; git commit -qm inside").ok();
    assert_eq!(world.host("git -C ../main log -1 --format=%s topic").ok(), "inside");
    let attempts = [
        "cat ../main/private",
        "touch ../main/.git/hooks/a",
        "echo >.git",
        "echo >../main/.git/worktrees/work/commondir",
    ];
    assert_refused(&world, &attempts);
}

fn a_git_file_that_nothing_points_back_to_opens_nothing(world: World) {
    repository(&world, "../main");
    world.host("git -C ../main worktree add -q -b topic ../real").ok();
    for target in ["main/.git", "main/.git/worktrees/real"] {
        world.write(".git", format!("gitdir: {}\n", world.outside(target)));
        world.run(&[], "ls ../main/.git").fails_with("No such file");
    }
    world.run(&["--workspace", "../real"], "ls ../main/.git").ok();
}
