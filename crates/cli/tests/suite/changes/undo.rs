use super::TREE;
use crate::support::{Background, World, eventually};

for_each_user!(
    a_direct_workspace_comes_back_with_its_history_and_the_undo_can_be_undone,
    an_undo_takes_back_one_apply_and_keeps_what_came_later,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (an_undo_takes_back_one_apply_and_keeps_what_came_later,)
);

/// All that a user would miss.
const STATE: &str = "git fsck --strict --no-dangling; git for-each-ref; git reflog; git stash list
    git status -s; find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort; cat .env";

fn project(world: &World) {
    world.host("mkdir -p d modules; seq 20 >a; echo b >d/b; ln -s a link; touch modules/m").ok();
    world.host("printf 'modules\\n.env\\n' >.gitignore; echo secret >.env").ok();
    world.commit_all();
}

fn a_direct_workspace_comes_back_with_its_history_and_the_undo_can_be_undone(world: World) {
    project(&world);
    world.host("rm -r modules; git gc -q; git branch old; echo s >>a; git stash -q").ok();
    let before = world.host(&format!("echo staged >>a; git add a; touch loose; {STATE}")).ok();
    let harm = "chmod u+w .git/objects/pack/*; for it in .git/objects/pack/*; do echo >$it; done
        rm -rf .git * .env 2>/dev/null; mkdir new; echo agent >new/f; chmod 0 new";
    world.belljar(&["run", "--name", "dev", "--", "sh", "-c", harm]).ok();
    let listed = [
        "deleted .env",
        "modified .git",
        "deleted a",
        "deleted d/b",
        "deleted link",
        "deleted loose",
        "added new/f",
    ];
    assert_eq!(world.changes(&[]), listed);
    world.refused(&["apply", "dev"], "FEATURE_NOT_SUPPORTED");
    // A start that finds no repository takes no snapshot over the good one.
    world.belljar(&["stop", "dev"]).ok();
    world.sh_in("dev", "true");
    world.belljar(&["undo", "dev", "--dry-run"]).ok();
    assert!(!world.exists("a"));

    world.belljar(&["undo", "dev"]).ok();
    assert_eq!(world.host(STATE).ok(), before);
    world.belljar(&["rm", "dev"]).ok();
    world.belljar(&["prune"]).ok();
    world.belljar(&["undo", "dev", "--redo"]).ok();
    assert_eq!(world.host("ls; chmod 700 new; cat new/f").ok(), "new\nagent");
    world.belljar(&["undo", "dev"]).ok();
    assert_eq!(world.host(STATE).ok(), before);
}

fn an_undo_takes_back_one_apply_and_keeps_what_came_later(world: World) {
    project(&world);
    world.create(&["--overlay"]);
    world.sh_in("dev", "sed -i '1c agent' a; git rm -qr d; git commit -qam agent; touch loose");
    world.host("git commit -q --allow-empty -m mine").ok();
    world.apply(&["--all"]);
    world.host("sed -i '20c later' a").ok();

    world.belljar(&["undo", "dev"]).ok();
    let look = "git log --no-merges --format=%s | sort; git status -s; sed -n '1p;$p' a";
    assert_eq!(world.host(look).ok(), "first\nmine\n M a\n1\nlater");
    assert_eq!(world.changes(&[]), ["modified .git", "modified a", "deleted d/b", "added loose"]);
    world.refused(&["undo", "dev"], "NOT_FOUND");
    world.belljar(&["undo", "dev", "--redo"]).ok();
    assert_eq!(world.host(look).ok(), "agent\nfirst\nmine\n M a\n?? loose\nagent\nlater");
    world.belljar(&["rm", "dev"]).ok();

    world.host("git commit -qam later").ok();
    assert!(world.refused(&["undo", "dev"], "CONFLICT").contains("moved or left main"));
    world.belljar(&["undo", "dev", "--force"]).ok();
    assert_eq!(world.host("git status -s; git log -1 --format=%s").ok(), " M a\n?? d/\nlater");
}

#[test]
fn what_force_overwrote_comes_back_also_where_it_is_ignored() {
    let world = World::new();
    project(&world);
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo agent | tee a modules/m");
    let before = world.host(&format!("echo mine | tee a >modules/m; {TREE}")).ok();
    world.apply(&["a", "modules", "--force"]);
    world.write("a", "later\n");
    assert!(world.refused(&["undo", "dev"], "CONFLICT").contains("lines in: a"));
    world.belljar(&["undo", "dev", "--force"]).ok();
    assert_eq!(world.host(TREE).ok(), before);
    world.belljar(&["undo", "dev", "--redo"]).ok();
    assert_eq!(world.host("cat a modules/m").ok(), "later\nagent");
}

#[test]
fn only_a_named_sandbox_in_a_repository_takes_a_snapshot_unasked() {
    let world = World::new();
    world.belljar(&["create", "outside"]).ok();
    project(&world);
    assert_eq!(world.run(&[], "true").stderr, "");
    world.belljar(&["create", "off", "--undo=false"]).ok();
    world.belljar(&["create", "reader", "--read-only"]).ok();
    assert_eq!(world.count_in_state("layers"), 0);
    world.refused(&["diff", "off"], "FEATURE_NOT_SUPPORTED");
    world.refused(&["undo", "off"], "NOT_FOUND");

    let run = world.run(&["--undo"], "rm -r a modules");
    let points = world.belljar(&["undo", "--list", "--json"]).json();
    let name = points[0]["sandbox"].as_str().unwrap();
    assert!(run.stderr.contains(&format!("`belljar undo {name}`")), "{run:?}");
    assert!(world.belljar(&["diff", name]).ok().contains("\n-19\n"));
    let undone = world.belljar(&["undo", name, "--json"]).json();
    assert_eq!(undone["missing"], serde_json::json!(["modules"]));
    assert_eq!(world.host("git status -s").ok(), "");

    world.host("touch -d '8 days ago' ../state/undo/*").ok();
    world.belljar(&["prune"]).ok();
    assert_eq!((world.count_in_state("layers"), world.count_in_state("undo")), (0, 0));
}

#[test]
fn mcp_takes_a_snapshot_that_outlasts_it() {
    let world = World::new();
    project(&world);
    let mut server = Background::start(world.command(&["mcp"]).stdin(std::process::Stdio::piped()));
    let points = || world.belljar(&["undo", "--list", "--json"]).json();
    eventually("it has a snapshot", || points()[0].is_object());
    let name = points()[0]["sandbox"].as_str().unwrap().to_owned();
    world.sh_in(&name, "git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now");
    drop(server.child.stdin.take());
    server.finish();
    world.belljar(&["undo", &name]).ok();
    assert_eq!(world.host("git fsck --no-dangling; git log --all --format=%s").ok(), "first");
}

#[test]
fn an_earlier_start_can_be_gone_back_to_and_ten_are_kept() {
    let world = World::new();
    project(&world);
    for round in 0..12 {
        world
            .belljar(&["run", "--name", "dev", "--", "sh", "-c", &format!("echo {round} >a")])
            .ok();
        world.belljar(&["stop", "dev"]).ok();
    }
    world.refused(&["undo", "dev", "--skip", "10"], "NOT_FOUND");
    world.belljar(&["undo", "dev", "--skip", "9"]).ok();
    assert_eq!(world.read("a"), "1\n");
}

#[test]
fn an_undo_runs_nothing_and_spares_what_the_sandbox_could_not_reach() {
    let world = World::new();
    project(&world);
    world.host("git worktree add -q ../linked").ok();
    world.create(&["--hide", ".env", "--write", ".git"]);
    let mark = world.outside("ran");
    world.sh_in(
        "dev",
        &format!(
            "git config core.fsmonitor 'touch {mark}'; rm .gitignore; echo d >.git/info/exclude
            git -c core.fsmonitor= rm -q --cached d/b; echo agent >d/b"
        ),
    );
    world.host("echo changed >.env; git -c core.fsmonitor= -C ../linked commit -q --allow-empty -m aside").ok();
    let patch = world.belljar(&["diff", "dev", "--all"]).ok();
    assert!(patch.contains("+agent") && !patch.contains(".env b/"), "{patch}");
    world.belljar(&["undo", "dev"]).ok();
    let look = "git status -s; cat .env d/b; ls modules; git -C ../linked log -1 --format=%s";
    assert_eq!(world.host(look).ok(), "changed\nb\nm\naside");
    assert!(!world.exists(&mark));
}

#[test]
fn from_a_subfolder_the_repository_comes_back_too() {
    let world = World::new();
    project(&world);
    let before = world.host(&format!("git branch precious; {STATE}")).ok();
    let belljar = |words: &str| world.host(&format!("cd d; {} {words}", world.binary.display()));
    belljar("run --name dev -- true").ok();
    assert_eq!(world.changes(&[]), [""; 0]);
    let tidy =
        "echo agent >b; git commit -qam agent; git branch -qD precious; git switch -qc other";
    for harm in [tidy, "rm -rf ../.git b 2>/dev/null; true"] {
        belljar(&format!("exec dev -- sh -c '{harm}'")).ok();
        assert_ne!(world.host(STATE).stdout.trim_end(), before);
        belljar("undo dev").ok();
        assert_eq!(world.host(STATE).ok(), before);
    }
}

#[test]
fn the_packed_branch_of_another_checkout_stays_where_it_is() {
    let world = World::new();
    project(&world);
    world.host("git worktree add -q ../old; git worktree add -q ../new").ok();
    world.create(&[]);
    world.sh_in("dev", "git commit -q --allow-empty -m agent");
    world.host("git -C ../old commit -q --allow-empty -m old; cd ../new; git switch -qc a/b").ok();
    world.host("git -C ../new commit -q --allow-empty -m new; git gc -q").ok();
    world.belljar(&["undo", "dev"]).ok();
    let look =
        "git fsck --no-dangling; for it in . ../old ../new; do git -C $it log -1 --format=%s; done";
    assert_eq!(world.host(look).ok(), "first\nold\nnew");
}

#[test]
fn what_was_moved_out_of_an_ignored_folder_is_not_deleted() {
    let world = World::new();
    world.host("mkdir modules; echo only >modules/one; echo only >modules/two").ok();
    project(&world);
    world.create(&[]);
    world.sh_in("dev", "mv modules/one .; mv modules/m d/b; mv modules data; touch data/new; mv a z; echo more >>z");
    let undone = world.belljar(&["undo", "dev", "--json"]).json();
    assert_eq!(undone["kept"], serde_json::json!(["d/b", "data", "one"]));
    assert_eq!(world.host("git status -suall").ok(), " M d/b\n?? data/two\n?? one");
}

#[test]
fn prune_removes_the_lock_of_a_snapshot_that_was_cut_short() {
    let world = World::new();
    world.create(&["--overlay"]);
    world.belljar(&["rm", "dev"]).ok();
    world.host("rm $BELLJAR_HOME/snapshots/*.json").ok();
    assert_eq!(world.count_in_state("snapshots"), 1);
    world.belljar(&["prune"]).ok();
    assert_eq!(world.count_in_state("snapshots"), 0);
}

#[test]
fn applies_go_back_in_order_while_the_sandbox_holds_them() {
    let world = World::new();
    project(&world);
    world.create(&["--overlay"]);
    for name in ["one", "two"] {
        world.sh_in("dev", &format!("touch {name}"));
        world.apply(&[]);
    }
    assert!(world.refused(&["undo", "dev", "--skip", "1"], "CONFLICT").contains("in order"));
    world.belljar(&["rm", "dev"]).ok();
    world.belljar(&["undo", "dev", "--skip", "1"]).ok();
    assert_eq!(world.host("git status -s").ok(), "?? two");
}

#[test]
fn a_folder_that_only_the_sandbox_ignores_is_shown_and_goes() {
    let world = World::new();
    project(&world);
    world.create(&[]);
    world.sh_in(
        "dev",
        "mkdir gen too d/modules node_modules; touch gen/x too/x d/modules/y
        printf 'gen\\nnode_modules\\n' >.gitignore; echo too >.git/info/exclude",
    );
    assert!(world.belljar(&["diff", "dev", "--stat"]).ok().contains("gen"));
    world.belljar(&["undo", "dev"]).ok();
    assert_eq!(
        world.host("git status -s; ls d/modules node_modules -d").ok(),
        "d/modules\nnode_modules"
    );
}

#[test]
fn from_a_linked_worktree_the_main_checkouts_rebase_goes_on() {
    let world = World::new();
    project(&world);
    world.host("git config core.splitIndex true; git worktree add -q ../linked").ok();
    let belljar = |words| world.host(&format!("cd ../linked; {} {words}", world.binary.display()));
    belljar("run --name dev -- git commit -q --allow-empty -m agent").ok();
    world.host("touch 1 2 3 4 5; git add .; git commit -qm more; echo loose >>a").ok();
    world.host("git rebase -q --autostash --exec false HEAD~ || true").ok();
    belljar("undo dev").ok();
    world.host("git rebase --continue").ok();
    let look = "git status -s; git log -1 --format=%s; git -C ../linked log -1 --format=%s";
    assert_eq!(world.host(look).ok(), " M a\nmore\nfirst");
}
