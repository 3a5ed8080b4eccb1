//! A workspace that is a subfolder of a checkout.

use super::{assert_refused, repository, settle};
use crate::support::World;

for_each_user!(
    git_works_from_a_subfolder_which_alone_is_writable,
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
