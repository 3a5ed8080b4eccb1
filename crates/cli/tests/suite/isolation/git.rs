use super::{assert_refused, assert_stays_inside, named, repository, settle};
use crate::support::{World, eventually};

for_each_user!(
    hooks_and_configuration_stay_as_they_are_unless_named,
    a_submodules_hooks_and_configuration_stay_as_they_are_too,
    a_clean_repository_stays_clean,
    the_first_commit_has_the_users_identity_or_the_default,
    a_linked_worktree_commits,
    a_git_file_that_nothing_points_back_to_opens_nothing,
    every_include_and_every_hooks_folder_stays_as_it_is,
    a_repository_above_the_workspace_keeps_its_hooks_in_it,
    a_nested_repository_is_sealed_if_it_was_there_and_named_if_not,
    a_repository_among_packages_is_named_once_the_index_leads_to_it,
    a_planted_commondir_is_set_aside,
    planting_a_commondir_again_and_again_ends_the_sandbox,
    pruning_spares_the_hosts_worktrees,
    ordinary_work_with_git_is_not_remarked_on,
);

fn hooks_and_configuration_stay_as_they_are_unless_named(world: World) {
    repository(&world, ".");
    world.host("rm -r .git/hooks; mkdir .husky; git config core.hooksPath .husky").ok();
    world.create(&[]);
    world.sh("touch n; git add n; git commit -qm n; git switch -qc other").ok();
    let attempts =
        ["touch .git/hooks/pre-commit", "rm .git/config", "mv .git g", "mv .git/hooks .git/h"];
    assert_refused(&world, &attempts);
    assert_stays_inside(&world, ".git/config", "git config core.pager x; echo '[a]' >>.git/config");
    assert_stays_inside(&world, ".husky", "touch .husky/a");

    world.run(&["--write", ".git/hooks"], "touch .git/hooks/a; git config a.b c").ok();
    assert!(!world.read(".git/config").contains("b = c"));
    world.run(&["--write", ".git/config"], "git config d.e f; ! touch .git/hooks/b").ok();
    assert_eq!(world.host("git config d.e").ok(), "f");
    world.run(&["--write", ".git"], "git config a.b c").ok();
    assert!(world.exists(".git/hooks/a") && world.read(".git/config").contains("b = c"));
}

fn a_submodules_hooks_and_configuration_stay_as_they_are_too(world: World) {
    repository(&world, ".");
    repository(&world, "../library");
    world.host("git -c protocol.file.allow=always submodule -q add ../library lib/one").ok();
    world.create(&[]);
    world.sh("cd lib/one; touch n; git add n; git commit -qm n").ok();
    let attempts = [
        "touch .git/modules/lib/one/hooks/pre-commit",
        "mv .git/modules/lib .git/modules/other",
        "echo gitdir: /tmp >lib/one/.git",
    ];
    assert_refused(&world, &attempts);
    assert_stays_inside(
        &world,
        ".git/modules/lib/one/config",
        "git -C lib/one config core.pager x",
    );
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

fn every_include_and_every_hooks_folder_stays_as_it_is(world: World) {
    repository(&world, ".");
    world.write("conf/first", "[includeIf \"onbranch:later\"]\npath = deeper/second\n");
    world.write("conf/deeper/second", "[core]\nhooksPath = included\n[include]\npath = absent\n");
    world.write("dotfiles/git", "[core]\nhooksPath = global\n");
    world.write("scripts/check", "");
    let script = "mkdir included global own; git config include.path ../conf/first
        git config extensions.worktreeConfig true; git config --worktree core.hooksPath own
        git config --global include.path '~/../work/dotfiles/git'
        ln -s ../../scripts/check .git/hooks/pre-push";
    world.host(script).ok();
    world.create(&[]);
    world.sh("touch conf/deeper/other dotfiles/other scripts/other").ok();
    let files = ["conf/first", "conf/deeper/second", "dotfiles/git", "scripts/check"];
    for path in files {
        world.sh(&format!("echo >>{path}")).fails_with("Read-only");
    }
    assert_stays_inside(&world, "included global own", "touch included/a global/a own/a");
    assert_refused(&world, &["mv conf/deeper conf/d", "mv conf c", "mv own o"]);
    assert_eq!(named(&world.sh("echo >conf/deeper/absent"), "may run"), ["conf/deeper/absent"]);

    world.host("mkdir late; touch late/a; git config core.hooksPath late").ok();
    assert_eq!(settle(&world).stderr, "");
    assert_stays_inside(&world, "late", "touch late/b");
}

fn a_repository_above_the_workspace_keeps_its_hooks_in_it(world: World) {
    repository(&world, ".");
    world.host("mkdir -p web/hooks; git config core.hooksPath web/hooks").ok();
    world.run(&["--workspace", "web"], "touch a hooks/a").ok();
    assert!(world.exists("web/a") && !world.exists("web/hooks/a"));
}

fn a_nested_repository_is_sealed_if_it_was_there_and_named_if_not(world: World) {
    repository(&world, "vendor/old");
    world.create(&[]);
    world.sh("cd vendor/old; touch n; git add n; git commit -qm n").ok();
    assert_refused(&world, &["mv vendor v"]);
    assert_stays_inside(&world, "vendor/old/.git/config", "git -C vendor/old config a.b c");

    let made = world
        .sh("git init -q a/new; git -C a/new config a.b c; touch a/new/.git/hooks/pre-commit
        git init -q --bare plain; exit 7");
    assert_eq!(made.status, 7);
    let paths = ["a/new/.git/config", "a/new/.git/hooks/pre-commit", "plain/config"];
    assert_eq!(named(&made, "may run"), paths);
    assert_eq!(world.sh("git -C a/new commit -qn --allow-empty -m a").stderr, "");
    assert_eq!(named(&world.sh("git -C a/new config d.e f"), "may run"), paths[..1]);
    assert_eq!(named(&world.sh("mv a b"), "may run").len(), 2);
    world.sh("rm -r b plain").ok();
}

fn a_repository_among_packages_is_named_once_the_index_leads_to_it(world: World) {
    repository(&world, ".");
    repository(&world, "node_modules/planted");
    assert_eq!(world.run(&[], "touch a node_modules/.envrc; git add a").stderr, "");
    for version in [2, 4] {
        let script =
            format!("git add node_modules/planted; git update-index --index-version {version}");
        assert_eq!(
            named(&world.run(&[], &script), "may run"),
            ["node_modules/planted/.git/config"]
        );
    }
    world.run(&[], "rm -rf node_modules").ok();
}

fn a_planted_commondir_is_set_aside(world: World) {
    repository(&world, ".");
    let common = || world.host("git rev-parse --git-common-dir").ok();
    let planted = world.run(&[], "mkdir e; cp -r .git/[Hor]* e; echo ../e >.git/commondir");
    assert!(named(&planted, "commondir")[0].starts_with(".git/commondir.refused-"), "{planted:?}");
    assert_eq!((planted.status, common().as_str()), (0, ".git"));

    // It does not wait for the command to end, and a closed folder does not stop it.
    world.create(&[]);
    world.spawn(&[], "echo ../e >.git/commondir; chmod a-w .git; touch done; sleep 300");
    eventually("it was set aside", || world.exists("done") && !world.exists(".git/commondir"));
    assert_eq!(common(), ".git");
    world.host("chmod u+w .git").ok();
}

fn planting_a_commondir_again_and_again_ends_the_sandbox(world: World) {
    repository(&world, ".");
    // With no pause, it can be back before the look that set it aside has ended.
    let script = "timeout 60 sh -c 'while :; do echo ../e >.git/commondir; done'; true";
    for _ in 0..5 {
        world.run(&[], script).fails_with("was planted 3 times");
        assert!(!world.exists(".git/commondir"));
    }
}

fn pruning_spares_the_hosts_worktrees(world: World) {
    repository(&world, ".");
    world.host("git worktree add -q ../early").ok();
    world.create(&[]);
    world.host("git worktree add -q ../late").ok();
    assert_eq!(settle(&world).stderr, "");
    world.sh("git worktree add -q /tmp/own; rm -r /tmp/own; git worktree prune && git gc -q").ok();
    assert_eq!(world.host("ls .git/worktrees").ok(), "early\nlate");
    for name in ["early", "late"] {
        assert_eq!(world.host(&format!("git -C ../{name} status -sb")).ok(), format!("## {name}"));
        world.sh(&format!("echo >.git/worktrees/{name}/commondir")).fails_with("Read-only");
    }
    world.host("git worktree remove ../late").ok();
}

fn ordinary_work_with_git_is_not_remarked_on(world: World) {
    world.write(".vscode/settings.json", "{}");
    world.host("git init -q -b main; git add .").ok();
    repository(&world, ".");
    let script = "set -e; git switch -qc other; touch n .vscode/extensions.json; git add .
        git commit -qm n; git switch -q main; git merge -q other; git stash -q; git gc -q
        ln n .git/linked";
    let run = world.run(&[], script);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
}
