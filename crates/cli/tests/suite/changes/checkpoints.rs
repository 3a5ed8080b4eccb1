use belljar::{Command, SandboxSpec};

use crate::support::{World, block_on, eventually};

for_each_user!(
    restoring_brings_back_the_workspace_and_the_home_and_ends_processes,
    forks_are_apart_and_outlive_their_checkpoint,
    a_checkpoint_keeps_modes_links_times_holes_and_attributes,
    what_was_deleted_stays_deleted,
    restoring_keeps_the_files_that_it_replaces,
    taking_one_pauses_writers_and_lets_them_go_on,
);
on_engines!(
    [command, docker, ssh, kubernetes],
    (what_was_deleted_stays_deleted, restoring_keeps_the_files_that_it_replaces)
);

fn restoring_brings_back_the_workspace_and_the_home_and_ends_processes(world: World) {
    world.create(&["--no-workspace"]);
    world.sh_in("dev", "echo 1 >a; echo 1 >~/h; echo 1 >/tmp/t");
    world.checkpoint("create", "dev", "one");
    world.sh_in("dev", "echo 2 >a; echo 2 >~/h; echo 2 >/tmp/t; touch b ~/b");
    let sleep = world.unique_sleep();
    world.spawn(&[], &sleep);

    for _ in 0..2 {
        world.checkpoint("restore", "dev", "one");
        assert_eq!(world.sh_in("dev", "cat a ~/h /tmp/t; ls; ls ~"), "1\n1\n2\na\nh");
        world.sh_in("dev", "echo 3 >a; rm ~/h");
    }
    assert!(crate::support::processes_with(&sleep).is_empty());
    assert_eq!(world.count_in_state("sandboxes/dev/data/volumes"), 2);
}

fn restoring_keeps_the_files_that_it_replaces(world: World) {
    world.write("gone", "");
    world.create(&["--overlay"]);
    world.checkpoint("create", "dev", "one");
    world.sh_in("dev", "echo work | tee a ~/h; rm gone");
    let restored = world.belljar(&["checkpoint", "restore", "dev", "one", "--json"]).json();
    assert_eq!(world.sh_in("dev", "ls; test ! -e ~/h; echo more >b"), "gone");

    let kept = restored["kept_as"].as_str().unwrap();
    let said = world.belljar(&["checkpoint", "restore", "dev", kept]).ok();
    assert_eq!(world.sh_in("dev", "ls; cat a ~/h"), "a\nwork\nwork");
    world.checkpoint("restore", "dev", said.rsplit(' ').next().unwrap());
    assert_eq!(world.sh_in("dev", "cat b"), "more");
}

#[test]
fn replacing_one_frees_the_files_that_nothing_is_built_on() {
    let world = World::new();
    world.create(&["--no-workspace"]);
    let checkpoints = world.library().open("dev").unwrap().checkpoints().unwrap();
    let save = |text: &str| {
        world.sh_in("dev", &format!("echo {text} >a"));
        block_on(checkpoints.replace("latest")).unwrap();
        world.count_in_state("layers")
    };
    assert_eq!(save("1"), save("2"));
    world.belljar(&["create", "fork", "--from", "latest"]).ok();
    save("3");
    assert_eq!(world.sh_in("fork", "cat a"), "2");
    world.checkpoint("restore", "fork", "latest");
    assert_eq!(world.sh_in("fork", "cat a"), "3");
}

fn forks_are_apart_and_outlive_their_checkpoint(world: World) {
    world.write("host", "host\n");
    world.write("secret", "secret\n");
    world.create(&["--overlay", "--hide", "secret"]);
    world.sh_in("dev", "echo base >a; echo base >~/h");
    world.checkpoint("create", "dev", "base");
    world.belljar(&["rm", "--force", "dev"]).ok();
    for fork in ["x", "y"] {
        crate::support::Run::of(
            world.command(&["create", fork, "--from", "base"]).current_dir("/"),
        )
        .ok();
        world.sh_in(fork, &format!("echo {fork} >>a; test ! -s secret"));
    }
    world.checkpoint("create", "y", "later");
    world.belljar(&["checkpoint", "rm", "base"]).ok();
    world.belljar(&["rm", "--force", "y"]).ok();
    world.belljar(&["stop", "x"]).ok();
    world.belljar(&["prune"]).ok();

    assert_eq!(world.sh_in("x", "cat host a ~/h"), "host\nbase\nx\nbase");
    world.belljar(&["create", "z", "--from", "later"]).ok();
    assert_eq!(world.sh_in("z", "cat a"), "base\ny");
    assert!(!world.exists("a"));

    world.belljar(&["checkpoint", "rm", "later"]).ok();
    world.belljar(&["rm", "--force", "x", "z"]).ok();
    assert_eq!(world.count_in_state("layers"), 0);
}

fn a_checkpoint_keeps_modes_links_times_holes_and_attributes(world: World) {
    world.create(&["--no-workspace"]);
    world.sh_in(
        "dev",
        r#"mkdir -p shut/in; echo x >shut/in/f; echo y >f; ln f twin; ln -s nowhere link; mkfifo pipe
        truncate -s 100G holes; echo end >>holes; touch -d 2001-02-03 f shut
        python3 -c 'import os; os.setxattr("f", "user.k", b"v")'; chmod 0 shut/in/f shut; chmod 444 f"#,
    );
    let look = r#"stat -c '%n %a %F %h %y' f twin pipe shut; readlink link; tail -c 4 holes
        python3 -c 'import os; print(os.getxattr("f", "user.k"))'"#;
    let before = world.sh_in("dev", look);
    let taken = world.belljar(&["checkpoint", "create", "dev", "one", "--json"]).json();
    assert!(taken["bytes"].as_u64().unwrap() < 1 << 20, "{taken}");

    world.belljar(&["create", "fork", "--from", "one"]).ok();
    for sandbox in ["dev", "fork"] {
        assert_eq!(world.sh_in(sandbox, look), before);
        let open = "chmod 700 shut; stat -c %a shut/in/f; chmod 400 shut/in/f; cat shut/in/f";
        assert_eq!(world.sh_in(sandbox, open), "0\nx");
    }
    world.belljar(&["checkpoint", "rm", "one"]).ok();
}

fn what_was_deleted_stays_deleted(world: World) {
    for path in ["gone", "renewed/old", "thinned/a", "thinned/b"] {
        world.write(path, "");
    }
    world.create(&["--overlay"]);
    world.sh_in("dev", "rm -r gone renewed thinned/a; mkdir renewed; touch renewed/new");
    world.checkpoint("create", "dev", "one");
    world.checkpoint("restore", "dev", "one");
    assert_eq!(world.sh_in("dev", "find * | sort"), "renewed\nrenewed/new\nthinned\nthinned/b");
}

fn taking_one_pauses_writers_and_lets_them_go_on(world: World) {
    world.create(&["--no-workspace"]);
    // Copied in order of their names, with much between them, `z` would run ahead of `a`.
    world.sh_in("dev", "mkdir m; cd m; seq 300 | xargs touch");
    let writer = world.spawn(&[], "until [ -e stop ]; do echo >>a; echo >>z; done");
    world.sh_in("dev", "setsid sleep 300 >/dev/null 2>&1 & echo $! >pid; kill -STOP $!");
    eventually("it writes", || world.sh("test -s z").status == 0);
    world.checkpoint("create", "dev", "one");

    world.sh_in("dev", "grep -q '^State:.T' /proc/$(cat pid)/status; touch stop");
    world.belljar(&["wait", "dev", &writer]).ok();
    world.belljar(&["create", "fork", "--from", "one"]).ok();
    let lead = world.sh_in("fork", "echo $(( $(wc -c <a) - $(wc -c <z) ))");
    assert!(lead == "0" || lead == "1", "{lead}");
}

#[test]
fn a_chain_of_two_hundred_keeps_working() {
    let world = World::new();
    world.write("n0", "");
    block_on(async {
        let spec = SandboxSpec::new().workspace(&world.workspace).overlay(true);
        let sandbox = world.library().create("dev", spec).await.unwrap();
        let (exec, checkpoints) = (sandbox.exec().unwrap(), sandbox.checkpoints().unwrap());
        for step in 1..=200 {
            // Starts are what takes the time, so most links of the chain change nothing.
            if step % 10 == 0 {
                let script = format!("rm n{} && touch n{step} && echo {step} >>log", step - 10);
                assert_eq!(
                    exec.run(Command::shell(script)).await.unwrap().outcome.exit_code,
                    Some(0)
                );
                sandbox.stop().await.unwrap();
            }
            checkpoints.create(&format!("c{step}")).await.unwrap();
            checkpoints.restore(&format!("c{step}")).await.unwrap();
        }
    });
    assert_eq!(world.sh_in("dev", "echo *; wc -l <log"), "log n200\n20");
    let layers = world.sh_in("dev", r#"grep " $PWD " /proc/mounts | tr -cd : | wc -c"#);
    assert!((1..=16).contains(&layers.parse::<u32>().unwrap()), "{layers}");
    world.checkpoint("restore", "dev", "c105");
    assert_eq!(world.sh_in("dev", "echo *; tail -n 1 log"), "log n100\n100");
}

#[test]
fn mistakes_are_refused_by_name() {
    let world = World::new();
    world.create(&[]);
    let direct = world.refused(&["checkpoint", "create", "dev", "one"], "FEATURE_NOT_SUPPORTED");
    assert!(direct.contains("--overlay") && direct.contains(r#""capability":"checkpoints""#));
    world.belljar(&["create", "none", "--overlay", "--without", "checkpoints"]).ok();
    world.refused(&["checkpoint", "create", "none", "one"], "FEATURE_NOT_SUPPORTED");

    world.belljar(&["create", "private", "--no-workspace"]).ok();
    world.belljar(&["create", "held", "--overlay"]).ok();
    world.checkpoint("create", "private", "one");
    world.refused(&["checkpoint", "create", "held", "one"], "ALREADY_EXISTS");
    world.refused(&["checkpoint", "create", "held", "../one"], "INVALID_ARGUMENT");
    world.refused(&["checkpoint", "restore", "held", "one"], "CONFLICT");
    world.refused(&["checkpoint", "restore", "held", "two"], "NOT_FOUND");
    world.refused(&["checkpoint", "rm", "two"], "NOT_FOUND");
    world.refused(&["create", "fork", "--from", "two"], "NOT_FOUND");
    world.refused(&["create", "fork", "--from", "one", "--workspace", "."], "CONFLICT");
    world.refused(
        &["create", "fork", "--from", "one", "--provider", "local"],
        "FEATURE_NOT_SUPPORTED",
    );
    world.refused(&["inspect", "fork"], "NOT_FOUND");
}

#[test]
fn a_checkpoint_that_cannot_be_read_keeps_its_files_and_hides_no_other() {
    let world = World::new();
    world.create(&["--no-workspace"]);
    world.sh_in("dev", "echo kept >a");
    world.checkpoint("create", "dev", "newer");
    world.checkpoint("create", "dev", "plain");
    let record = world.state.join("checkpoints/newer.json");
    let text = world.read(&record);
    world.write(&record, text.replace("\"version\": 2", "\"version\": 3"));

    let listed = world.belljar(&["checkpoint", "ls", "--json"]);
    assert_eq!(listed.json()[0]["name"], "plain");
    assert!(listed.stderr.contains("newer.json was written by a newer Belljar"), "{listed:?}");
    world.belljar(&["prune"]).ok();
    world.write(&record, text);
    world.checkpoint("restore", "dev", "newer");
    assert_eq!(world.sh_in("dev", "cat a"), "kept");
}
