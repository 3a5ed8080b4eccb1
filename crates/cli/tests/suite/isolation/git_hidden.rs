//! A hidden file reads as empty, and Git is none the wiser.

use super::settle;
use crate::support::World;

for_each_user!(
    git_never_sees_a_hidden_file_as_changed_or_commits_it,
    no_commit_deletes_a_hidden_file
);

const HIDE: [&str; 6] = ["--hide", ".env*", "--hide", "keys", "--hide", "/my key"];

fn git_never_sees_a_hidden_file_as_changed_or_commits_it(world: World) {
    for path in [".env", "keys/deep/a", "my key", "text"] {
        world.write(path, "one");
    }
    let set_up = "git init -q -b main; git config user.name t; git config user.email t@example.com
        git add .; git commit -qm a; echo two >.env; echo new >.env.local";
    world.host(set_up).ok();
    let on_host =
        || world.host("git status --porcelain; git ls-tree -r HEAD .env keys 'my key'").ok();
    let before = on_host();
    let read_only = [&HIDE[..], &["--read-only"]].concat();
    assert_eq!(world.run(&read_only, "git status --porcelain").ok(), "");

    world.create(&HIDE);
    assert_eq!(
        world.sh("cat .env .env.local keys/deep/a && git status -s && git diff HEAD").ok(),
        ""
    );
    let work = "set -e; echo 2 >text; git status --porcelain; git stash -qu; git stash pop -q
        git add -A; git commit -qm b .; git switch -qc other HEAD~; git reset -q --hard
        git add --renormalize .; git commit -q --allow-empty -am c; git rebase -q main; git clean -qfd";
    assert_eq!(world.sh(work).ok().trim(), "M text");
    assert_eq!(on_host(), before);

    // The host's Git has rewritten the index, and this one goes round the wrapper.
    settle(&world);
    world.sh("/run/belljar/git/0/git commit -q --allow-empty -am d").ok();
    assert_eq!(on_host(), before);
    let elsewhere =
        "git clone -q . /tmp/c; cd /tmp/c; echo own >.env; git commit -qam e; git show :.env";
    assert_eq!(world.sh(elsewhere).ok(), "own");
}

fn no_commit_deletes_a_hidden_file(world: World) {
    super::identified_repository(&world);
    for path in [".env", "sub/.env", "sub/a/.env", "sub/keys/k", "sub/text"] {
        world.write(path, path);
    }
    world
        .host("git add .; git commit -qm a; mkdir sub/own; echo hush | tee .env >sub/own/.env")
        .ok();
    let tree = || world.host("git ls-tree -r HEAD").ok();
    let before = tree();
    let commit = "git commit -q --allow-empty -am b";
    for (work, folder) in [
        ("git rm -rq --cached .; git add -A", "sub/"),
        ("mv sub lib; git add -A", "lib/"),
        ("git mv lib src", "src/"),
    ] {
        world.run(&HIDE, &format!("set -e; {work}; {commit}")).ok();
        assert_eq!(tree(), before.replace("sub/", folder), "{work}");
    }
    world.host("rm src/.env").ok();
    world.run(&HIDE, commit).ok();
    assert_eq!(world.host("git show --format= --name-status").ok(), "D\tsrc/.env");
}
