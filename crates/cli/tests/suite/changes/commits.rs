use crate::support::{User, World};

for_each_user!(
    both_sides_commits_are_merged_and_the_reflog_stays,
    fetch_leaves_the_working_tree_alone_and_lets_rm_go_ahead,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (fetch_leaves_the_working_tree_alone_and_lets_rm_go_ahead,)
);

/// All that a refusal must leave as it is.
const EVERYTHING: &str = "find . -type f -exec cksum {} + | sort";

fn project(world: &World) {
    world.host("seq 20 >a; echo b >b").ok();
    world.commit_all();
    world.create(&["--overlay"]);
}

fn subjects(world: &World, revision: &str) -> String {
    world.host(&format!("git log --format=%s {revision} -- | sort | paste -sd,")).ok()
}

fn both_sides_commits_are_merged_and_the_reflog_stays(world: World) {
    project(&world);
    world.sh_in("dev", "sed -i 1s/1/agent/ a; git commit -qam agent; echo loose >c");
    world
        .host("sed -i 20s/20/mine/ a; git commit -qam mine; git gc -q; echo s >>b; git add b")
        .ok();
    assert!(world.apply(&["--all"]).is_empty());
    assert_eq!(subjects(&world, "main"), "Merge branch 'belljar/dev',agent,first,mine");
    assert_eq!(world.host("sed -n '1p;$p' a").ok(), "agent\nmine");
    assert_eq!(world.host("git fsck --strict; git status -s").ok(), "M  b\n?? c");
    assert!(world.host("git reflog main").ok().contains("commit: mine"));
    world.belljar(&["sync", "dev"]).ok();
    assert_eq!(world.sh_in("dev", "git rev-parse HEAD"), world.host("git rev-parse HEAD").ok());
    world.belljar(&["rm", "dev"]).ok();
}

fn fetch_leaves_the_working_tree_alone_and_lets_rm_go_ahead(world: World) {
    project(&world);
    world.sh_in("dev", "mkdir d; echo >d/n; rm b; git add -A; git commit -qm 'Add n'; echo >loose");
    let listed = world.belljar(&["diff", "dev", "--commits", "--json"]).json();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["subject"]), (1, &"Add n".into()));
    let line = format!("# commit {} Add n\n", &listed[0]["id"].as_str().unwrap()[..12]);
    assert!(world.belljar(&["diff", "dev"]).ok().starts_with(&line));

    assert!(world.belljar(&["fetch", "dev"]).ok().ends_with(" belljar/dev"));
    assert_eq!(subjects(&world, "belljar/dev"), "Add n,first");
    assert_eq!(world.host("git status -s; git log --format=%s").ok(), "first");
    world.refused(&["rm", "dev"], "CONFLICT");
    world.sh_in("dev", "git add loose; git commit -qm more");
    world.refused(&["rm", "dev"], "CONFLICT");
    world.belljar(&["fetch", "dev"]).ok();
    world.belljar(&["rm", "dev"]).ok();
}

#[test]
fn a_real_conflict_writes_nothing_even_with_force() {
    let world = World::new();
    project(&world);
    world.sh_in("dev", "echo agent >>b; echo >n; git add .; git commit -qm agent");
    world.host("echo mine >>b; git commit -qam mine").ok();
    let before = world.host(EVERYTHING).ok();
    for force in [&[][..], &["--force"]] {
        let said = world.refused(&[&["apply", "dev", "--all"], force].concat(), "CONFLICT");
        assert!(said.contains("conflict in: b"), "{said}");
    }
    assert_eq!(world.host(EVERYTHING).ok(), before);

    world.belljar(&["fetch", "dev"]).ok();
    world.host("! git merge -q belljar/dev; echo both >b; git commit -qam joined").ok();
    world.apply(&["--all"]);
    assert_eq!(world.host("git status -s; cat b; git log -1 --format=%s").ok(), "both\njoined");
}

#[test]
fn what_the_host_has_not_committed_is_never_merged_away() {
    let world = World::new();
    project(&world);
    world.sh_in("dev", "echo agent >>b; git commit -qam agent");
    for (edit, cause) in [("", "host too: b"), ("git add b; echo b >b", "staged")] {
        world.host(&format!("echo mine >>b; {edit}")).ok();
        let before = world.host(EVERYTHING).ok();
        let said = world.refused(&["apply", "dev", "--all"], "CONFLICT");
        assert!(said.contains(cause), "{said}");
        assert_eq!(world.host(EVERYTHING).ok(), before);
    }
    world.host("git reset -q --hard").ok();
    world.apply(&["--all"]);
    assert_eq!(world.host("git status -s; git log --format=%s").ok(), "agent\nfirst");
}

#[test]
fn an_edit_follows_a_rename_on_either_side() {
    let world = World::new();
    project(&world);
    world.belljar(&["create", "other", "--overlay"]).ok();
    world.sh_in("other", "sed -i 9s/9/other/ a; git commit -qam other");
    world.sh_in("dev", "git mv a moved; git commit -qm agent");
    world.host("echo mine >>a; git commit -qam mine").ok();
    world.apply(&["--all"]);
    assert_eq!(world.host("git status -s; ls; tail -n1 moved").ok(), "b\nmoved\nmine");
    world.belljar(&["apply", "other", "--all"]).ok();
    assert_eq!(world.host("git status -s; ls; grep '[a-z]' moved").ok(), "b\nmoved\nother\nmine");
}

#[test]
fn flattening_keeps_every_branch_tag_and_stash_and_moves_none_of_the_hosts() {
    let world = World::new();
    project(&world);
    world.host("git branch old; git tag v0").ok();
    world.belljar(&["sync", "dev"]).ok();
    world.sh_in(
        "dev",
        "git checkout -q old; git commit -q --allow-empty -m aside; git tag -f v0; git tag -am t v1
        git checkout -q main; echo 1 >b; git stash -q; echo 2 >b; git stash -q
        echo agent >b; git commit -qam agent; git gc -q",
    );
    world.host("git commit -q --allow-empty -m mine; git pack-refs --all").ok();
    world.apply(&[".", ".git", ".git/refs", ".git/packed-refs", "--force"]);
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!(world.host("git gc -q --prune=now; git status -s").ok(), " M b");
    assert_eq!(subjects(&world, "main old v0"), "first,mine");
    assert_eq!(subjects(&world, "belljar/dev"), "agent,first");
    for name in ["heads/old", "tags/v0", "tags/v1"] {
        assert_eq!(subjects(&world, &format!("belljar/dev/{name}")), "aside,first");
    }
    let stashes = "git for-each-ref --format='%(refname):b' refs/belljar/dev/stash";
    assert_eq!(world.host(&format!("git show $({stashes}) | sort")).ok(), "1\n2");
}

#[test]
fn a_name_that_is_used_again_loses_no_commit() {
    let world = World::new();
    project(&world);
    world.sh_in("dev", "git commit -q --allow-empty -m one");
    world.belljar(&["fetch", "dev"]).ok();
    world.belljar(&["rm", "dev"]).ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "git commit -q --allow-empty -m two");
    world.host("git worktree add -q ../look belljar/dev").ok();
    assert!(world.refused(&["fetch", "dev"], "CONFLICT").contains("checked out"));
    world.host("git worktree remove ../look").ok();
    world.belljar(&["fetch", "dev"]).ok();
    assert_eq!(subjects(&world, "belljar/dev"), "first,two");
    assert_eq!(subjects(&world, "--all"), "first,one,two");
}

#[test]
fn no_program_that_either_repository_names_is_run() {
    let world = World::new();
    project(&world);
    let mark = world.root.join("ran").display().to_string();
    let arm = format!(
        "mkdir -p .git/hooks .git/info; printf '#!/bin/sh\\ntouch {mark}\\n' >.git/run
        chmod +x .git/run; echo '* filter=x merge=x' >.git/info/attributes
        for it in reference-transaction post-index-change; do cp .git/run .git/hooks/$it; done
        for it in core.fsmonitor filter.x.clean merge.x.driver; do git config $it $PWD/.git/run; done"
    );
    world.sh_in("dev", &format!("sed -i 1d a; git commit -qam agent; {arm}"));
    // A time in the future makes Git read the file again whenever it writes the index.
    world.host(&format!("touch -d tomorrow b; echo >>a; git commit -qam mine; {arm}")).ok();
    world.apply(&["--all"]);
    assert!(!world.exists(&mark));
    world.host("git status -s").ok();
    assert!(world.exists(&mark));
}

#[test]
fn an_object_that_is_not_what_its_name_says_stays_out() {
    let world = World::new();
    project(&world);
    world.sh_in(
        "dev",
        "echo agent >b; git commit -qam agent; at() { echo .git/objects/$1 | sed 's|s/..|&/|'; }
        cp -f $(at $(echo other | git hash-object -w --stdin)) $(at $(git rev-parse HEAD:b))",
    );
    let before = world.host(EVERYTHING).ok();
    assert!(world.refused(&["fetch", "dev"], "IO_ERROR").contains("sandbox's commits"));
    assert_eq!(world.host(EVERYTHING).ok(), before);
    assert!(world.belljar(&["diff", "dev"]).ok().contains("+agent"));
    world.belljar(&["discard", "dev", ".git"]).ok();
    world.apply(&[]);
    assert_eq!(world.read("b"), "agent\n");
}

#[test]
fn a_nested_repository_is_merged_and_a_new_one_is_files() {
    let world = World::new();
    world.commit_all();
    let start = "git -C $it commit -q --allow-empty -m start";
    world.host(&format!("it=old; git init -q --object-format=sha256 $it; {start}")).ok();
    world.create(&["--overlay"]);
    let work = "cd old; echo >n; git add n; git commit -qm agent";
    world.sh_in("dev", &format!("it=new; git init -q --template= $it; {start}; {work}"));
    world.host("git -C old commit -q --allow-empty -m mine").ok();
    assert_eq!(world.apply(&["--all"]), ["added new/.git/config"]);
    assert_eq!(world.host("cd old; git status -s; git rev-list --count HEAD").ok(), "4");
    assert_eq!(world.host("git -C new log --format=%s").ok(), "start");
}

#[test]
fn a_git_folder_of_another_name_is_merged_too() {
    let world = World::new();
    world.commit_all();
    world.host("git init -q --separate-git-dir .store; echo .store >.store/info/exclude").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "git commit -q --allow-empty -m agent");
    world.host("git commit -q --allow-empty -m mine").ok();
    world.apply(&["--all", "--force"]);
    assert_eq!(subjects(&world, "main"), "Merge branch 'belljar/dev',agent,first,mine");
}

#[test]
fn a_branch_gets_its_first_commit_and_what_is_staged_stays() {
    let world = World::new();
    world.host("git init -q; git config user.name T; git config user.email t@example.com").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo agent >a; git add a; git commit -qm agent");
    world.host("echo mine >m; git add m").ok();
    world.apply(&["--all"]);
    assert_eq!(world.host("git status -s; git log --format=%s").ok(), "A  m\nagent");
}

#[test]
fn a_deleted_git_folder_takes_none_of_the_hosts_history() {
    let world = World::new();
    project(&world);
    world.sh_in("dev", "rm -r .git b");
    world.apply(&["--all", "--force"]);
    assert_eq!(world.host("git status -s; git log --format=%s").ok(), " D b\nfirst");
}

#[test]
fn what_root_merges_belongs_to_the_repositorys_owner() {
    let Some(world) = World::of(User::Root) else { return };
    world.host("echo b >b").ok();
    world.commit_all();
    world.host("git config --global safe.directory '*'; chmod 755 ..; chown -R 4321:4321 .").ok();
    world.create(&["--overlay"]);
    world.sh_in("dev", "echo agent >b; git -c safe.directory='*' commit -qam agent");
    world.apply(&["--all"]);
    assert_eq!(world.host("find . ! -uid 4321; git log --format=%s").ok(), "agent\nfirst");
}
