//! `commit`, `push`, `sync` and `status`.

use serde_json::{Value, json};

use super::origin::{Answer, Origin, Sessions, served};
use crate::support::World;

for_each_provider!(work_goes_from_an_edit_to_the_remote);
for_each_user!(work_goes_from_an_edit_to_a_local_repository);

fn counts(world: &World, options: &[&str]) -> Value {
    let status = world.session("status", options).value();
    json!([status["ahead"], status["behind"], status["dirty"]])
}

fn work_goes_from_an_edit_to_the_remote(world: World) {
    let (world, server) = served(world);
    edit_commit_and_push(&world, &Origin::new(&world).served_by(&server));
}

fn work_goes_from_an_edit_to_a_local_repository(world: World) {
    edit_commit_and_push(&world, &Origin::new(&world));
}

fn edit_commit_and_push(world: &World, origin: &Origin) {
    origin.start(&["--author", "Ann O'Neil <ann@example.com>", "--setup", "touch built"]).ok();
    world.sh("rm a.txt; mkdir 'my dir'; head -c 2000000 /dev/urandom >\"my dir/it's é\"").ok();
    assert_eq!(counts(world, &[]), json!([0, 0, ["a.txt", "my dir/it's é"]]));

    let message = "-$(touch x) \"é\"\n\n# not a comment";
    let committed = world.session("commit", &["-m", message]).value();
    assert_eq!(committed["committed"], true);
    let again = world.session("commit", &["-m", message]).value();
    assert_eq!(again, json!({ "committed": false, "commit": null }));
    assert_eq!(counts(world, &[]), json!([1, 0, []]));

    assert_eq!(world.session("push", &[]).value()["pushed"], true);
    assert_eq!(world.session("push", &[]).value()["pushed"], false);
    assert_eq!(counts(world, &[]), json!([0, 0, []]));
    assert_eq!(origin.git("rev-parse belljar/dev"), committed["commit"]);
    let shown = origin.git("log -1 --format='%an|%ce|%B' belljar/dev");
    assert_eq!(shown.trim_end(), format!("Ann O'Neil|ann@example.com|{message}"));
    assert_eq!(origin.git("ls-tree --name-only belljar/dev"), ".gitignore\nmy dir\nyarn.lock");
}

#[test]
fn a_diverged_remote_rejects_the_push_until_it_is_synced() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    origin.start(&[]).ok();
    world.commit("echo mine >b.txt");
    let theirs = origin.change("belljar/dev", "echo theirs >c.txt");
    world.session("push", &[]).refused("PUSH_FAILED", "session sync");
    assert_eq!(origin.git("rev-parse belljar/dev"), theirs);
    assert_eq!(counts(&world, &["--fetch"]), json!([1, 1, []]));

    world.sh("echo edit >a.txt").ok();
    assert_eq!(world.session("sync", &[]).value()["commits"], 1);
    assert_eq!(world.sh("cat a.txt b.txt c.txt").ok(), "edit\nmine\ntheirs");
    world.session("push", &[]).ok();
    origin.git(&format!("merge-base --is-ancestor {theirs} belljar/dev"));
}

#[test]
fn a_rewritten_branch_is_pushed_unless_that_drops_a_commit_that_the_session_never_had() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&[]).ok();
    world.commit("echo mine >b.txt");
    world.session("push", &[]).ok();
    let amended = world.sh("git commit -q --amend -m amended; git rev-parse HEAD").ok();
    assert_eq!(world.session("push", &[]).value()["pushed"], true);
    assert_eq!(origin.git("rev-parse belljar/dev"), amended);

    let theirs = origin.change("belljar/dev", "echo theirs >c.txt");
    origin.change("trunk", "echo newer >a.txt");
    world.session("status", &["--fetch"]).ok();
    world.sh("git rebase -q origin/trunk").ok();
    world.session("push", &[]).refused("PUSH_FAILED", "non-fast-forward");
    assert_eq!(origin.git("rev-parse belljar/dev"), theirs);

    world.session("sync", &[]).ok();
    world.sh("git rebase -q origin/trunk").ok();
    world.session("push", &[]).ok();
    assert_eq!(origin.git("show belljar/dev:a.txt belljar/dev:c.txt"), "newer\ntheirs");
}

#[test]
fn on_a_shared_branch_a_session_rewrites_only_what_it_pushed() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("trunk", "echo two >a.txt");
    origin.start(&["--branch", "trunk"]).ok();
    world.commit("echo mine >b.txt");
    for message in ["amended", "again"] {
        world.session("push", &[]).ok();
        world.sh(&format!("git commit -q --amend -m {message}")).ok();
    }
    let own = world.session("push", &[]).value()["commit"].take();
    world.sh("git reset -q --hard HEAD~2").ok();
    world.session("push", &[]).refused("PUSH_FAILED", "non-fast-forward");
    assert_eq!(origin.git("rev-parse trunk"), own);
}

#[test]
fn sync_does_not_bring_back_a_commit_that_was_amended() {
    for branch in ["belljar/dev", "trunk"] {
        let world = World::new();
        let origin = Origin::new(&world);
        origin.start(&["--branch", branch]).ok();
        world.commit("touch good bad");
        world.session("push", &[]).ok();
        world.sh("git rm -q bad; git commit -q --amend -m amended").ok();
        for options in [&[][..], &["--with-base"]] {
            assert_eq!(world.session("sync", options).value()["commits"], 0);
        }
        world.session("push", &[]).ok();
        origin.change(branch, "touch theirs");
        assert_eq!(world.session("sync", &[]).value()["commits"], 1);
        assert_eq!(world.sh("ls").ok(), "a.txt\ngood\ntheirs\nyarn.lock");
    }
}

#[test]
fn commits_of_a_deleted_branch_are_unpushed_unless_the_base_has_them() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&[]).ok();
    let commit = world.commit("echo mine >b.txt");
    world.session("push", &[]).ok();
    origin.git("branch -D belljar/dev");
    assert_eq!(counts(&world, &["--fetch"]), json!([1, 0, []]));
    world.belljar(&["rm", "dev", "--json"]).refused("CONFLICT", "has deleted belljar/dev");

    origin.git(&format!("update-ref refs/heads/trunk {commit}"));
    assert_eq!(counts(&world, &["--fetch"]), json!([0, 0, []]));
    world.belljar(&["rm", "dev"]).ok();
}

#[test]
fn sync_follows_the_base_until_the_branch_is_pushed() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&[]).ok();
    let second = origin.change("trunk", "echo two >a.txt");
    assert_eq!(world.session("sync", &[]).value()["commit"], second);
    world.session("push", &[]).ok();

    let third = origin.change("trunk", "echo three >a.txt");
    assert_eq!(world.session("sync", &[]).value()["updated"], false);
    assert_eq!(world.sh("git rev-parse origin/trunk").ok(), third);
    assert_eq!(world.session("sync", &["--with-base"]).value()["commit"], third);
}

#[test]
fn a_sync_that_conflicts_changes_nothing() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&[]).ok();
    origin.change("trunk", "echo theirs >a.txt");
    world.sh("echo mine >a.txt; git config merge.autoStash true").ok();
    world.session("sync", &[]).refused("PULL_FAILED", "overwritten");
    assert_eq!(world.sh("cat a.txt; git stash list").ok(), "mine");

    let commit = world.commit("true");
    world.sh("echo edit >yarn.lock").ok();
    world.session("sync", &[]).refused("PULL_FAILED", "a.txt");
    let state = world.sh("git rev-parse HEAD; cat a.txt yarn.lock").ok();
    assert_eq!(state, format!("{commit}\nmine\nedit"));

    world.sh("! git merge origin/trunk").ok();
    world.session("sync", &[]).refused("PULL_FAILED", "under way");
    world.session("commit", &["-m", "Merge"]).refused("COMMIT_FAILED", "not resolved");
    world.commit("echo both >a.txt");
    assert_eq!(world.session("sync", &[]).value()["updated"], false);
}

#[test]
fn sync_overwrites_no_file_that_git_ignores_or_overlooks() {
    sync_keeps_hidden_files(World::new());
}

#[test]
fn sync_is_as_careful_with_a_git_that_cannot_merge_without_files() {
    let mut world = World::new();
    let bin = world.outside("bin");
    let old = "#!/bin/sh\ncase $* in *' merge-tree '*) exit 129 ;; esac\nexec /usr/bin/git \"$@\"";
    world.write(format!("{bin}/git"), old);
    world.host(&format!("chmod +x {bin}/git")).ok();
    world.variables.push(("PATH".into(), format!("{bin}:/usr/bin:/bin")));
    sync_keeps_hidden_files(world);
}

fn sync_keeps_hidden_files(world: World) {
    let origin = Origin::new(&world);
    origin.start(&["--read", world.mkdir(world.outside("bin")).to_str().unwrap()]).ok();
    let commit = world.commit("echo mine >b.txt");
    origin.change("trunk", "echo theirs | tee built >yarn.lock; git add -f built");
    for (hide, file, undo) in [
        ("true", "built", "rm built"),
        ("mkdir built", "built/deep", "rm -r built"),
        ("git update-index --assume-unchanged yarn.lock", "yarn.lock", "git checkout yarn.lock"),
    ] {
        world.sh(&format!("{hide}; echo precious >{file}")).ok();
        world.session("sync", &[]).refused("PULL_FAILED", "");
        let state = world.sh(&format!("git rev-parse HEAD; cat {file}; {undo}")).ok();
        assert_eq!(state, format!("{commit}\nprecious"));
    }
    assert_eq!(world.session("sync", &[]).value()["commits"], 1);
    let state = world.sh("cat built b.txt; git rev-parse HEAD^1; git status --porcelain").ok();
    assert_eq!(state, format!("theirs\nmine\n{commit}"));

    world.commit("echo mine >a.txt; echo .env >>.gitignore; echo precious >.env");
    origin.change("trunk", "echo theirs | tee .env >a.txt");
    world.session("sync", &[]).refused("PULL_FAILED", "commits in a.txt");
    assert_eq!(world.sh("cat .env a.txt").ok(), "precious\nmine");
}

#[test]
fn another_branch_is_not_checked_out_over_an_ignored_file() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.change("other", "echo theirs >built; git add -f built");
    origin.start(&[]).ok();
    world.sh("echo precious >built").ok();
    origin.start(&["--branch", "other"]).refused("CONFLICT", "overwritten");
    assert_eq!(world.sh("cat built; rm built").ok(), "precious");
    origin.start(&["--branch", "other"]).ok();
    assert_eq!(world.sh("cat built").ok(), "theirs");
}

#[test]
fn a_failed_commit_or_a_declined_push_says_why() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&[]).ok();
    let hook = "printf '#!/bin/sh\\necho not today >&2; exit 1' >$hook; chmod +x $hook";
    world.sh(&format!("echo work >b.txt; hook=.git/hooks/pre-commit; {hook}")).ok();
    world.session("commit", &["-m", "Work"]).refused("COMMIT_FAILED", "not today");
    world.session("commit", &["-m", " "]).error("INVALID_ARGUMENT");
    world.sh("rm .git/hooks/pre-commit; git switch -qc elsewhere").ok();
    world.session("commit", &["-m", "Work"]).refused("COMMIT_FAILED", "belljar/dev");
    assert_eq!(world.session("status", &[]).value()["checked_out"], "elsewhere");

    world.commit("git switch -q belljar/dev");
    world.host(&format!("hook={}/hooks/pre-receive; {hook}", origin.path)).ok();
    world.session("push", &[]).refused("PUSH_FAILED", "not today");
}

#[test]
fn status_never_starts_the_sandbox() {
    let world = World::new();
    Origin::new(&world).start(&[]).ok();
    world.sh("printf x >\"$(printf 'a\\033[2Jb')\"").ok();
    let shown = world.belljar(&["session", "status", "dev"]).ok();
    assert!(shown.contains("dirty: 1\n  a\\u{1b}[2Jb"), "{shown}");
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(counts(&world, &[]), json!([null, null, null]));
    assert_eq!(world.session("status", &[]).value()["state"], "stopped");
}

#[test]
fn a_record_from_a_newer_belljar_is_refused() {
    let world = World::new();
    Origin::new(&world).start(&[]).ok();
    world.write(world.state.join("sandboxes/dev/session.json"), r#"{"version": 2}"#);
    world.session("status", &[]).refused("CONFLICT", "newer Belljar");
}
