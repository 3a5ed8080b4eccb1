//! Each place where work can be that `git status` at the top does not show.

use super::origin::{Answer, Origin, Sessions, text};
use crate::support::World;

for_each_user!(files_that_git_cannot_read_stop_a_deletion);

/// After `script`, `rm` is refused, and a clone of one of the bundles has "precious" at `object`.
#[track_caller]
fn is_rescued(script: &str, object: &str) {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("trunk", "mkdir src; echo code >src/main");
    origin.start(&[]).ok();
    let identity = "export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com \
        GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com";
    let commit = "commit() { echo precious >work; git add work; git commit -qm work; }";
    world.inside("dev", &format!("{identity}; {commit}; {script}")).ok();
    world.belljar(&["rm", "dev", "--json"]).refused("CONFLICT", "uncommitted or unpushed");
    let retired = world.session("retire", &["--delete"]).value();
    let read = |bundle| {
        let clone = format!("cd $(mktemp -d -p .); git clone -q --mirror {} .", text(bundle));
        world.host(&format!("{clone}; git show {object} || true")).ok()
    };
    let found: Vec<_> = retired["bundles"].as_array().unwrap().iter().map(read).collect();
    assert!(found.contains(&"precious".to_owned()), "{script}: {found:?}");
}

#[test]
fn edits_that_git_was_told_to_overlook_are_saved() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        is_rescued(&format!("git update-index {flag} a.txt; echo precious >a.txt"), "HEAD:a.txt");
    }
}

#[test]
fn a_linked_worktrees_files_and_commits_are_saved_wherever_it_is() {
    is_rescued("git worktree add -q built; echo precious >built/new", "HEAD:new");
    is_rescued("git worktree add -q --detach ~/side; cd ~/side; commit", "HEAD:work");
    is_rescued("git worktree add -q --detach side; (cd side; commit); rm -r side", "HEAD:work");
}

#[test]
fn a_nested_repository_is_saved_with_or_without_commits() {
    is_rescued("git init -q 'n\né'; echo precious >'n\né/new'", "HEAD:new");
    is_rescued("git init -q new; echo precious >a.txt", "HEAD:a.txt");
    is_rescued("git init -q new; cd new; commit", "HEAD:work");
    is_rescued("cd src; git init -q; commit; rm work", "HEAD^:work");
}

#[test]
fn a_nested_shallow_clone_is_saved_with_its_tags_and_stashes() {
    let work = "git clone -q --depth 1 file://$PWD cut; cd cut; commit; git tag -am tag v1";
    is_rescued(work, "v1:work");
    let stash = "git clone -q --depth 1 file://$PWD cut; cd cut; echo precious >new; git stash -qu";
    is_rescued(stash, "belljar-stash-0^3:new");
}

#[test]
fn a_submodule_is_saved_when_it_has_no_folder_or_no_repository() {
    let removed = "git clone -q --bare . ~/library
        git -c protocol.file.allow=always submodule -q add ~/library deps/library
        (cd deps/library; commit); git reset -q --hard; rm -rf deps";
    is_rescued(removed, "HEAD:work");
    let left_out = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),library
        git commit -qm link; mkdir library; echo precious >library/new";
    is_rescued(left_out, "HEAD:library/new");
}

#[test]
fn work_that_is_on_no_branch_or_under_a_name_of_belljars_is_saved() {
    let rebase = "echo precious >a.txt; ! git rebase -q --autostash --exec false HEAD^";
    is_rescued(rebase, "belljar-autostash:a.txt");
    is_rescued(
        "commit; git update-ref refs/kept/it HEAD; git reset -q --hard HEAD^",
        "kept/it:work",
    );
    let clash = "git switch -qc belljar-uncommitted; commit; git switch -q -; touch new";
    is_rescued(clash, "belljar-uncommitted:work");
}

#[test]
fn clean_worktrees_clones_and_sparse_checkouts_are_no_work() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("trunk", "mkdir src; echo code >src/main");
    origin.start(&[]).ok();
    let script = "git worktree add -q side; git worktree add -q --detach ~/far; git clone -q . copy
        git init -q empty; git update-index --assume-unchanged a.txt
        git sparse-checkout set --cone nothing; ! test -e src";
    world.inside("dev", script).ok();
    world.belljar(&["rm", "dev"]).ok();
}

#[test]
fn a_bundle_that_cannot_be_cloned_does_not_count_and_is_written_again() {
    let world = World::new();
    Origin::new(&world).start(&[]).ok();
    world.sh("echo precious >new").ok();
    let bundle = text(&world.session("retire", &[]).value()["bundle"]);
    world.host(&format!("truncate -s -30 {bundle}")).ok();
    world.belljar(&["rm", "dev", "--json"]).refused("CONFLICT", "uncommitted");
    assert_eq!(world.session("retire", &["--delete"]).value()["bundle"], bundle);
    assert_eq!(world.host(&format!("git clone -q {bundle} saved; cat saved/new")).ok(), "precious");
}

fn files_that_git_cannot_read_stop_a_deletion(world: World) {
    Origin::new(&world).start(&[]).ok();
    world.sh("mkdir closed; echo precious >closed/new; chmod 0 closed").ok();
    world.belljar(&["rm", "dev", "--json"]).refused("CONFLICT", "closed");
    world.session("retire", &["--delete"]).refused("CONFLICT", "closed");
    world.sh("chmod 700 closed").ok();
    assert!(world.session("retire", &["--delete"]).value()["bundle"].is_string());
}
