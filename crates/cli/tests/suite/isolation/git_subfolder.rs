//! A workspace that is a subfolder of a checkout.

use super::{assert_refused, repository, settle};
use crate::support::World;

for_each_user!(
    git_works_from_a_subfolder_which_alone_is_writable,
    no_commit_from_a_subfolder_changes_what_is_outside_it,
    a_checkout_that_only_lies_above_the_workspace_is_not_shown,
);

fn git_works_from_a_subfolder_which_alone_is_writable(world: World) {
    for path in ["README", "apps/web/page", "apps/api/main"] {
        world.write(path, "shown");
    }
    world.write(".gitignore", ".env");
    world.host("git init -q; git add .").ok();
    repository(&world, ".");
    for path in [".env", "apps/api/key", "notes/a"] {
        world.write(path, "hush");
    }
    world.host("git remote add origin https://me:hush@example.com/a").ok();
    world.create(&["--workspace", "apps/web"]);
    assert_eq!(world.sh("git status --porcelain; cat ../api/main").ok(), "shown");
    world.sh("echo new >new; git add -A; git commit -qm new; git config user.name Inside").ok();
    assert_eq!(world.host("git show --format= --name-only").ok(), "apps/web/new");
    let kept = world.host("git config user.name; git config remote.origin.url").ok();
    assert_eq!(kept, "Inside\nhttps://me:hush@example.com/a");
    assert_refused(&world, &["touch ../api/main", "touch ../../new", "touch ../../.git/hooks/a"]);

    world.host("echo hush >n; mv n .env; echo hush >apps/late").ok();
    settle(&world);
    let search = "git update-index --add --cacheinfo 100644,$(git rev-parse :README),.env; grep -Rs hush ../..";
    assert_eq!(world.sh(search).stdout, "");
    for more in ["--read-only", "--overlay"] {
        let run = world
            .run(&["--workspace", "apps/web", more], "git log -1 --format=%s; grep -Rs hush ../..");
        assert_eq!(run.stdout, "new\n");
    }
    assert_eq!(
        world.run(&["--workspace", "apps/web", "--read", "notes"], "cat ../../notes/a").ok(),
        "hush"
    );
}

fn no_commit_from_a_subfolder_changes_what_is_outside_it(world: World) {
    super::identified_repository(&world);
    let set_up = "git switch -qc one; mkdir sub; echo 1 | tee a >sub/s; git add .; git commit -qm a
        git switch -qc near; echo 2 >sub/s; git commit -qam b
        git switch -qc far; echo 2 | tee a >b; git add .; git commit -qm c; git switch -q one";
    world.host(set_up).ok();
    world.create(&["--workspace", "sub"]);
    world.sh("git checkout far").fails_with("start the sandbox from");
    assert_eq!(world.host("git status -sb").ok(), "## one");
    assert_eq!(world.sh("git checkout -q near; cat s").ok(), "2");
    for work in ["git rm -rq --cached ..", "git -c alias.go=checkout go far"] {
        world.sh(&format!("{work}; echo n >>n; git add -A; git commit -qam n")).ok();
        assert_eq!(world.host("git show --format= --name-only").ok(), "sub/n", "{work}");
        world.sh("git reset -q --hard HEAD~").ok();
    }
    world.sh("echo x >../a").fails_with("--write");
}

fn a_checkout_that_only_lies_above_the_workspace_is_not_shown(world: World) {
    for top in [".", "../home"] {
        repository(&world, top);
        world.mkdir(format!("{top}/sub"));
    }
    world.write(".gitignore", "scratch");
    world.mkdir("scratch/a");
    world.run(&["--workspace", "sub"], "git log").ok();
    for options in [
        &["--workspace", "../home/sub"][..],
        &["--workspace", "scratch/a"],
        &["--workspace", "sub", "--label", "belljar.confined=true"],
    ] {
        world.run(options, "git log").fails_with("not a git repository");
    }
}
