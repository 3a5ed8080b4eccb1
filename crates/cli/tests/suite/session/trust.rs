//! What must not cross between the host and a session's sandbox.

use super::origin::{Answer, Origin, Sessions, served};
use super::server::{BASIC, TOKEN};
use crate::support::World;

#[test]
fn the_token_is_nowhere_in_the_sandbox_or_the_state_folder() {
    let (world, server) = served(World::new());
    let origin = Origin::new(&world).served_by(&server);
    world.host("git config --global credential.helper store").ok();
    let dump = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline >>~/seen 2>/dev/null; env >>~/seen";
    let api = format!("{}/api/v3", server.url());
    let options = ["--setup", dump, "--teardown", dump, "--github-api", &api, "-e", "A=marker"];
    let mut runs = vec![origin.start(&options)];
    world.commit(&format!("{dump}; echo work >b.txt"));
    runs.extend([world.session("sync", &[]), world.session("pr", &["--title", "Work"])]);
    world.sh("touch unsaved").ok();
    runs.push(world.session("retire", &[]));
    assert!(runs.iter().all(|run| !(run.ok() + &run.stderr).contains(TOKEN)));

    let search =
        |text: &str| world.host(&format!("grep -rlF -D skip {text} $BELLJAR_HOME ~ || true")).ok();
    assert_eq!((search(TOKEN), search(BASIC)), (String::new(), String::new()));
    assert!(search("A=marker").contains("seen"));
}

#[test]
fn a_token_in_the_wrong_place_is_refused_and_not_repeated() {
    let (world, server) = served(World::new());
    let url = server.url().replace("//", &format!("//user:{TOKEN}@")) + "/acme/shop.git";
    let refused = world.session("start", &["--repo", &url]);
    refused.refused("INVALID_ARGUMENT", "--token-env");
    assert!(!refused.stdout.contains(TOKEN));

    let origin = Origin::new(&world).served_by(&server);
    origin.start(&["-e", "GIT_TOKEN"]).refused("INVALID_ARGUMENT", "--secret");
    origin.start(&[]).ok();
    let mistaken = origin.start(&["--token-env", TOKEN]);
    mistaken.error("INVALID_ARGUMENT");
    assert!(!mistaken.stdout.contains(TOKEN));
}

#[test]
fn hooks_and_configuration_in_the_checkout_never_run_on_the_host() {
    let world = World::new();
    let (origin, decoy) = (Origin::new(&world), Origin::empty(&world, "decoy"));
    origin.start(&[]).ok();
    // The path is in a private folder inside, so the host sees the file only if it ran the program.
    let marker = world.outside("ran");
    let program = format!("mkdir -p $(dirname {marker}); echo $0 >>{marker}");
    let plant = format!(
        "printf '#!/bin/sh\\n%s\\n' '{program}' >.git/planted; chmod +x .git/planted
         for hook in pre-commit pre-push post-merge post-checkout reference-transaction pre-auto-gc
         do cp .git/planted .git/hooks/$hook; done
         for key in core.fsmonitor core.sshCommand core.askPass credential.helper \
             uploadpack.packObjectsHook remote.origin.receivepack remote.origin.uploadpack
         do git config $key '{program}; false'; done
         git config remote.origin.pushurl {0}; git config url.{0}.insteadOf {1}
         git config remote.origin.push +HEAD:refs/heads/trunk; git config push.followTags true
         git tag -a planted -m planted; git branch trunk; echo work >b.txt",
        decoy.path, origin.path,
    );
    world.commit(&plant);
    let trunk = origin.change("trunk", "echo two >a.txt");
    for action in ["sync", "status", "push"] {
        world.session(action, &[]).ok();
    }
    origin.start(&[]).ok();
    assert!(world.sh(&format!("touch unsaved; cat {marker}")).ok().contains("pre-commit"));
    world.session("retire", &["--delete"]).ok();

    assert!(!world.exists(&marker));
    assert_eq!(origin.git("for-each-ref --format='%(refname:short)'"), "belljar/dev\ntrunk");
    assert_eq!((origin.git("rev-parse trunk"), decoy.git("for-each-ref")), (trunk, String::new()));
}

#[test]
fn malformed_objects_do_not_leave_the_sandbox() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&[]).ok();
    let commit_file = |name: &str| {
        let script = format!(
            "tree=$(printf '100644 blob %s\\t{name}' $(git rev-parse origin/trunk:a.txt) | git mktree)
             git update-ref HEAD $(git commit-tree -p origin/trunk -m odd $tree)"
        );
        world.sh(&script).ok();
    };
    commit_file(".git");
    world.session("push", &[]).refused("PUSH_FAILED", "hasDotgit");
    assert_eq!(origin.git("branch --list 'belljar/*'"), "");
    commit_file("git");
    world.session("push", &[]).ok();
}

#[test]
fn a_repository_that_the_sandbox_could_write_is_refused() {
    let world = World::new();
    let origin = Origin::new(&world);
    origin.start(&["--write", &world.outside("remotes")]).error("PERMISSION_DENIED");
    origin.start(&["--read", &world.outside("remotes")]).ok();
    let checkout = world.state.join("sandboxes/dev/data/workspace");
    let words = ["session", "start", "other", "--json", "--repo", checkout.to_str().unwrap()];
    world.belljar(&words).error("PERMISSION_DENIED");
}
