//! What is uploaded, and what a program finds in its folder.

use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::*;

/// Describes every entry beneath the current folder, on the host or inside.
const DESCRIBE: &str = "export LC_ALL=C; find . -type f -printf '%p %m %T@\\n' -o -printf '%p %y %l\\n' | sort; \
    find . -type f -exec cksum {} + | sort";
const LIST: &str = "find . ! -type d | LC_ALL=C sort | tr '\\n' ' '";

for_each_provider!(a_folder_arrives_exactly, only_what_has_changed_is_sent);

fn a_folder_arrives_exactly(world: World) {
    world.write("src/my dir/it's é.txt", "text");
    world.write(std::ffi::OsStr::from_bytes(b"src/caf\xe9"), vec![7; 600_000]);
    world.write("secret", "not for the sandbox");
    world.host("cd src; mkdir empty; touch none; echo x >run; chmod 750 run; ln -s run in; ln -s ../secret out").ok();
    let on_the_host = world.host(&format!("cd src; {DESCRIBE}")).ok();
    world.host("mkfifo src/pipe").ok();
    assert_eq!(run_worker(&world, "w", &[], DESCRIBE).1, on_the_host);
}

fn only_what_has_changed_is_sent(world: World) {
    (0..100).for_each(|number| {
        drop(world.write(format!("src/{}/{number}", number % 7), number.to_string()))
    });
    let sent = |id| {
        let (mut status, printed) = run_worker(&world, id, &[], "cat 0/0; ls 1");
        (status["uploaded"].take(), printed)
    };
    assert_eq!(sent("all").0, json!({ "files": 100, "bytes": 190 }));
    world.host("find src -exec touch {} +").ok();
    assert_eq!(sent("none").0["files"], 0);
    // Neither its size nor its time gives this change away.
    world.host("cp -p src/0/0 old; printf X >src/0/0; touch -r old src/0/0; rm -r src/1/*; mv src/2/2 src/1/moved").ok();
    assert_eq!(sent("one"), (json!({ "files": 1, "bytes": 1 }), "Xmoved".into()));
}

#[test]
fn a_deleted_file_is_gone_from_the_new_release() {
    let world = World::new();
    let script = ["sh", "-c", "ls >version; exec python3 server.py"];
    for round in 0..5 {
        world.host(&format!("rm -rf src; mkdir -p src; touch src/only-{round}")).ok();
        let listed = http::get(&serve(&world, "", &[], &script));
        assert_eq!(listed, format!("only-{round}\nserver.mjs\nserver.py\nversion\n"));
    }
}

#[test]
fn a_folder_made_of_an_earlier_one_is_exact_and_that_ones_outputs_stay() {
    let world = World::new();
    world.host("mkdir src; cd src; for it in a b c d; do mkdir -p $it/inner; seq 20 | split -l1 - $it/inner/; done").ok();
    let changes = [
        "true",
        "echo new >a/inner/aa; chmod 755 b/inner/aa; touch -d 2001-01-01 c/inner/ac",
        "rm -r a; echo file >a; rm b/inner/ab; mkdir b/inner/ab; ln -s b link",
        "rm a link; mv c a; ln -s d link; mkdir -p made/here",
        "rm -r d; ln -s b d",
        "true",
    ];
    let write =
        "echo $BELLJAR_WORKER_ID | tee b/output >b/inner/ad; chmod 700 b/inner/ae; rm b/inner/af";
    for (round, change) in changes.iter().enumerate() {
        let expected = world.host(&format!("cd src; {change}; {DESCRIBE}")).ok();
        let script = format!("{DESCRIBE}; [ {round} = 3 ] || {{ {write}; }}");
        assert_eq!(run_worker(&world, &format!("w{round}"), &[], &script).1, expected, "{change}");
    }
    let left =
        world.sh(&format!("cd ~/.belljar-deploy/workers/w1; cat b/output b/inner/ad; {LIST}")).ok();
    assert_eq!(left, "w1\nw1\n./b/inner/ad ./b/inner/ae ./b/output ");
}

#[test]
fn a_large_app_has_a_folder_ready_for_each_redeploy() {
    let world = World::new();
    world.host("mkdir src; seq 100 | split -l1 - src/").ok();
    let inode = |folder: &str| world.sh(&format!("stat -c %i ~/.belljar-deploy/app/{folder}/dv"));
    let mut ready = None;
    for (release, spare) in [("r1", "spare"), ("r2", "spare"), ("r3", "r1"), ("r4", "r2")] {
        assert_eq!(http::get(&serve(&world, release, &[], PYTHON)), release);
        assert!(ready.is_none_or(|ready| ready == inode(release).ok()), "{release} is a copy");
        eventually("there is a spare", || inode(spare).status == 0);
        ready = Some(inode(spare).ok());
    }
    assert_eq!(world.sh("ls ~/.belljar-deploy/app").ok(), "r2\nr3\nr4");
}

#[test]
fn nothing_is_taken_from_a_worker_that_runs_or_has_left_a_process() {
    let world = World::new();
    world.host("mkdir src; seq 100 | split -l1 - src/").ok();
    deploy_worker(&world, "runs", &[], "sleep 300").ok();
    run_worker(&world, "left", &[], "setsid sleep 300 &");
    run_worker(&world, "next", &[], "true");
    assert_eq!(
        world.sh("cd ~/.belljar-deploy/workers; find runs left next -type f | wc -l").ok(),
        "300"
    );
}

#[test]
fn secrets_dependencies_and_ignored_files_are_left_out() {
    let world = World::new();
    for path in ".git/HEAD a/node_modules/x .venv/x .env a/.env.local .env.example a/x.log build/x a/build/x kept".split(' ') {
        world.write(format!("src/{path}"), "");
    }
    assert_eq!(run_worker(&world, "plain", &[], LIST).1, "./a/build/x ./a/x.log ./build/x ./kept ");
    world.write(
        "src/.belljarignore",
        "\u{feff}*.log \r\n# a comment\r\n/build/\r\n\r\n!.env.example\r\n.belljarignore",
    );
    assert_eq!(run_worker(&world, "ignoring", &[], LIST).1, "./.env.example ./a/build/x ./kept ");
    world.write("src/.belljarignore", "fine\n[z-a]\n");
    assert_has(
        &deploy_worker(&world, "bad", &[], "true").error("INVALID_ARGUMENT")["message"],
        ".belljarignore:2",
    );
}

#[test]
fn what_the_project_hides_is_never_deployed() {
    let world = World::new();
    for file in ["src/kept", "src/a/id.key", "src/private/notes"] {
        world.write(file, "");
    }
    world.write("belljar.toml", "hide = ['*.key', 'src/private']");
    world.write("src/.belljarignore", "!*.key\n.belljarignore");
    assert_eq!(run_worker(&world, "w", &[], LIST).1, "./kept ");
}

#[test]
fn belljars_own_state_is_never_deployed() {
    let mut world = World::new();
    world.state = world.mkdir("src").join("state");
    world.write("src/kept", "");
    world.create(&["--no-workspace"]);
    assert_eq!(run_worker(&world, "w", &[], LIST).1, "./kept ");
}

#[test]
fn old_releases_are_pruned_with_the_files_that_only_they_had() {
    let world = World::new();
    world.write("src/same", "in every release");
    for round in 0..16 {
        world.write("src/changing", round.to_string());
        run_worker(&world, &format!("w{round}"), &[], "cat changing");
    }
    assert_eq!(
        world.sh("cd ~/.belljar-deploy; ls releases | wc -l; ls objects | wc -l").ok(),
        "10\n11"
    );
    assert_has(
        &worker(&world, "relaunch", &["w0", "--id", "a"]).error("NOT_FOUND")["message"],
        "no longer stored",
    );
    worker(&world, "relaunch", &["w8", "--id", "b"]).ok();
    worker(&world, "wait", &["b"]).ok();
    assert_eq!(stdout_of(&world, "b"), "8");
}

#[test]
fn a_damaged_store_is_filled_again() {
    let world = World::new();
    world.host("mkdir src; echo 1 >src/a; echo 2 >src/b; echo 3 >src/c").ok();
    run_worker(
        &world,
        "first",
        &[],
        "cd ~/.belljar-deploy/objects; set -- *; rm -f $1 $2; touch $2",
    );
    assert_eq!(
        run_worker(&world, "second", &[], "cat a b c; rm -rf ~/.belljar-deploy").1,
        "1\n2\n3"
    );
    assert_eq!(run_worker(&world, "third", &[], "cat a b c").1, "1\n2\n3");
}

#[test]
fn an_upload_that_fails_names_its_phase_and_leaves_a_host_workspace_alone() {
    let world = World::new();
    world.create(&[]);
    world.sh("touch ~/.belljar-deploy").ok();
    deploy_worker(&world, "w", &[], "true").error("UPLOAD_FAILED");
    assert_eq!(worker(&world, "status", &["w"]).json()["phase"], "upload");
    world.sh("rm ~/.belljar-deploy").ok();
    run_worker(&world, "w", &[], "touch made");
    assert_eq!(world.host("find .").ok(), ".\n./src");
}
