use crate::support::World;

#[test]
fn a_diff_of_paths_shows_and_vouches_for_only_those() {
    let world = World::new();
    world.write(".gitignore", "build\n");
    world.create(&["--overlay"]);
    world.sh_in("dev", "mkdir src build; echo 1 | tee src/a src/b srcs build/out");
    assert_eq!(world.changes(&["src"]), ["added src/a", "added src/b"]);
    assert_eq!(world.changes(&["./src/a", "build"]), ["added build/out", "added src/a"]);
    world.refused(&["diff", "dev", "typo"], "NOT_FOUND");
    world.refused(&["diff", "dev", "../outside"], "INVALID_ARGUMENT");

    let digest = world.belljar(&["diff", "dev", "src/a", "--digest"]).ok();
    world.sh_in("dev", "echo 2 >src/b");
    world.refused(&["apply", "dev", "src", "--expect", &digest], "CONFLICT");
    world.apply(&["src/a", "--expect", &digest]);

    world.belljar(&["diff", "dev", "src"]).ok();
    world.belljar(&["diff", "dev", "build"]).ok();
    let (status, shown) = world.at_terminal("n\n", &["apply", "dev"]);
    assert!(status == 125 && shown.contains("showed:\n  added    srcs\nApply"), "{shown}");
    assert_eq!(world.at_terminal("n\n", &["apply", "dev", "src", "build"]).0, 0);
    assert_eq!(world.host("cat src/a src/b build/out").ok(), "1\n2\n1");
}

#[test]
fn a_dry_run_answers_as_apply_does_and_changes_nothing() {
    let world = World::new();
    world.write(".gitignore", "*.log\n");
    world.write("both", "old\n");
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch a a.log; echo theirs >both");
    world.write("both", "mine\n");
    world.refused(&["apply", "dev", "--dry-run"], "CONFLICT");
    let planned = world.belljar(&["apply", "dev", "--force", "--dry-run", "--json"]).json();
    assert!(world.belljar(&["apply", "dev", "a", "--dry-run"]).ok().starts_with("Would apply:"));
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["state"], "running");
    assert_eq!(world.host("ls; cat both").ok(), "both\nmine");
    assert_eq!(world.belljar(&["apply", "dev", "--force", "--json"]).json(), planned);
    assert_eq!(world.read("both"), "theirs\n");
}

#[test]
fn a_dry_run_names_the_branches_that_would_move() {
    let world = World::new();
    world.commit_all();
    world.create(&["--overlay"]);
    world.sh_in("dev", "touch a; git add a; git commit -qm second");
    let planned = world.belljar(&["apply", "dev", "--all", "--dry-run", "--json"]).json();
    assert_eq!(planned["merged"][0]["name"], "refs/heads/main");
    assert_eq!(world.host("git log --all --format=%s").ok(), "first");
    assert_eq!(world.belljar(&["apply", "dev", "--all", "--json"]).json(), planned);
}

#[test]
fn only_a_terminal_gets_the_pager_which_may_leave_early() {
    let mut world = World::new();
    world.create(&["--overlay"]);
    world.sh_in("dev", "seq 30000 >long");
    world.variables.push(("PAGER".into(), "sed 's/^/paged /;q'".into()));
    let (status, shown) = world.at_terminal("", &["diff", "dev"]);
    assert!(status == 0 && shown.starts_with("paged ") && shown.lines().count() == 1, "{shown}");
    assert!(world.at_terminal("", &["diff", "dev", "--no-pager"]).1.contains("+30000"));
    assert!(world.belljar(&["diff", "dev"]).ok().ends_with("+30000"));

    world.variables.push(("BELLJAR_PAGER".into(), "no-such-pager".into()));
    let (status, shown) = world.at_terminal("", &["diff", "dev"]);
    assert!(status == 125 && shown.contains("--no-pager"), "{shown}");
}
