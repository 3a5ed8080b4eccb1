use serde_json::json;

use super::*;

for_each_provider!(
    a_worker_has_its_input_its_folder_and_its_outcome,
    a_repeated_deploy_is_the_same_execution_and_a_different_one_a_conflict,
    cancel_ends_the_whole_tree_and_never_overwrites_an_exit,
    restarts_read_the_input_from_its_start,
);
for_each_host_provider!(a_killed_sandbox_leaves_its_worker_lost,);
for_each_user!(the_example_worker_counts_words);

fn the_example_worker_counts_words(world: World) {
    world
        .write("src/count_words.py", include_str!("../../../../../examples/worker/count_words.py"));
    world.write("text", "b a B");
    let (status, printed) = run_worker(&world, "w", &["--input", "text"], "python3 count_words.py");
    assert_eq!(printed, "2 b\n1 a");
    world.belljar(&["cp", &format!("dev:{}/counts.json", text(&status["folder"])), "."]).ok();
    assert_eq!(world.read("counts.json"), r#"{"b": 2, "a": 1}"#);
}

fn a_worker_has_its_input_its_folder_and_its_outcome(world: World) {
    world.write("src/inner/file", "shipped ");
    let script =
        "until [ -e ~/go ]; do sleep .02; done; cat file -; echo $A $BELLJAR_WORKER_ID >&2; exit 7";
    let words = worker_words(&world, "w", &["--input", "-", "--cwd", "inner", "-e", "A=1"], script);
    assert_eq!(
        Run::with_input(&mut world.command(&words), b"a\0b\xffc").json()["state"],
        "running"
    );
    worker(&world, "wait", &["w", "--timeout", "10ms"]).error("TIMEOUT");
    world.sh("touch ~/go").ok();
    let waited = worker(&world, "wait", &["w"]);
    assert_eq!((waited.status, &waited.json()["state"]), (7, &json!("exited")));
    let logs = world.belljar(&["worker", "logs", "dev", "w"]);
    assert_eq!((&logs.bytes.0[..], &*logs.stderr), (&b"shipped a\0b\xffc"[..], "1 w\n"));
    assert_eq!(world.belljar(&["worker", "logs", "dev", "w", "--offset", "12"]).ok(), "c");
    let listed = worker(&world, "ls", &[]).json();
    assert_eq!((&listed[0]["id"], &listed[0]["command"][2]), (&json!("w"), &json!(script)));
    worker(&world, "status", &["other"]).error("NOT_FOUND");
}

fn a_repeated_deploy_is_the_same_execution_and_a_different_one_a_conflict(world: World) {
    let script = "echo ran >>~/runs";
    world.write("src/file", "1");
    world.write("input", "x");
    let words = worker_words(&world, "w", &["--wait"], script);
    let at_once = [(); 4].map(|()| world.background(&words)).map(|deploy| deploy.finish().ok());
    assert!(at_once.iter().all(|status| *status == at_once[0]), "{at_once:#?}");
    // The same contents, at another time.
    world.write("src/file", "1");
    assert_eq!(world.belljar(&words).ok(), at_once[0]);

    let differs = |options: &[&str], script, what| {
        assert_has(&deploy_worker(&world, "w", options, script).error("CONFLICT")["message"], what);
    };
    differs(&[], "true", "arguments");
    differs(&["--input", "input"], script, "input");
    differs(&["-e", "A=1"], script, "environment");
    differs(&["--timeout", "1h"], script, "options");
    world.write("src/file", "2");
    differs(&[], script, "files");
    assert_eq!(world.sh("cat ~/runs").ok(), "ran");
    deploy_worker(&world, &world.spawn(&[], "true"), &[], "true").error("CONFLICT");
}

fn cancel_ends_the_whole_tree_and_never_overwrites_an_exit(world: World) {
    let sleep = world.unique_sleep();
    let script = format!(
        "setsid sh -c 'trap \"\" TERM; echo up; {sleep}' & trap 'echo term' TERM; wait; wait"
    );
    deploy_worker(&world, "w", &["--grace", "500ms", "--restart", "always"], &script).ok();
    world.belljar(&["wait", "dev", "w", "--for-text", "up"]).ok();
    assert_eq!(worker(&world, "cancel", &["w"]).json()["state"], "cancelled");
    assert_eq!((stdout_of(&world, "w"), processes_with(&sleep)), ("up\nterm".into(), vec![]));

    assert_eq!(deploy_worker(&world, "done", &["--wait"], "exit 3").status, 3);
    let cancelled = worker(&world, "cancel", &["done"]).json();
    assert_eq!((&cancelled["state"], &cancelled["exit_code"]), (&json!("exited"), &json!(3)));
}

fn restarts_read_the_input_from_its_start(world: World) {
    world.write("input", "x");
    let script = "cat; echo >>tries; [ $(wc -l <tries) = 3 ]";
    let (status, printed) =
        run_worker(&world, "w", &["--restart", "on-failure", "--input", "input"], script);
    assert_eq!((&status["restarts"], &*printed), (&json!(2), "xxx"));

    deploy_worker(&world, "again", &["--restart", "always"], "true").ok();
    eventually("it has run again", || worker(&world, "status", &["again"]).json()["restarts"] != 0);
    assert_eq!(worker(&world, "cancel", &["again"]).json()["state"], "cancelled");
}

fn a_killed_sandbox_leaves_its_worker_lost(world: World) {
    deploy_worker(&world, "w", &[], &format!("echo up; {}", world.unique_sleep())).ok();
    world.belljar(&["wait", "dev", "w", "--for-text", "up"]).ok();
    kill_sandbox(&world);
    assert_eq!(worker(&world, "status", &["w"]).json()["state"], "provider_unavailable");
    assert_eq!(worker(&world, "ls", &[]).json()[0]["state"], "lost");
    assert_eq!(world.belljar(&["ls", "--json"]).json()[0]["state"], "stopped");
    assert_eq!(worker(&world, "status", &["w", "--wake"]).json()["state"], "lost");
    assert_eq!(
        (worker(&world, "status", &["w"]).json()["state"].take(), stdout_of(&world, "w")),
        (json!("lost"), "up".into())
    );
}

#[test]
fn the_timeout_covers_every_restart_with_no_client_attached() {
    let world = World::new();
    for (id, script) in [("hangs", "sleep 300"), ("crashes", "false")] {
        deploy_worker(&world, id, &["--timeout", "500ms", "--restart", "always"], script).ok();
        eventually("its time is up", || {
            worker(&world, "status", &[id]).json()["state"] == "timed_out"
        });
        assert_eq!(worker(&world, "wait", &[id]).status, 124);
    }
}

#[test]
fn the_last_bytes_are_readable_before_the_end_is_reported() {
    let world = World::new();
    deploy_worker(&world, "w", &[], "sleep .1; head -c 300000 /dev/zero | tr '\\0' x; printf END")
        .ok();
    let mut read = Value::Null;
    eventually("it has ended", || {
        read = worker(&world, "logs", &["w", "--stream", "stdout"]).json();
        read["state"] == "exited"
    });
    assert_eq!(text(&read["stdout"]), "x".repeat(300_000) + "END");
}

#[test]
fn fifty_workers_at_once_keep_their_inputs_and_outputs_apart() {
    let world = World::new();
    world.write("src/out/shipped", "");
    // None goes on until all have written.
    let script = "cat >>out/shipped; cp out/shipped new; echo >>~/written; read _ <~/gate; cat out/shipped new";
    world.create(&[]);
    world.sh("mkfifo ~/gate").ok();
    let ids: Vec<_> = (0..50).map(|number| format!("w{number}")).collect();
    let deploy = |id: &String| {
        world.write(id, id);
        world.background(&worker_words(&world, id, &["--input", id], script))
    };
    ids.iter().map(deploy).collect::<Vec<_>>().into_iter().for_each(|it| drop(it.finish().ok()));
    eventually("all have written", || world.sh("wc -l <~/written").stdout == "50\n");
    assert_eq!(running(&world), 50);
    world.spawn(&[], "exec 3<>~/gate; yes '' | head -50 >&3; sleep 300");
    for id in &ids {
        worker(&world, "wait", &[id]).ok();
        assert_eq!(stdout_of(&world, id), id.repeat(2));
    }
}

#[test]
fn a_relaunch_has_the_release_and_the_input_as_they_were_deployed() {
    let world = World::new();
    world.write("src/file", "shipped ");
    world.write("input", "input ");
    let script = "cat file -; echo $A; echo changed >file";
    let (first, _) = run_worker(&world, "one", &["--input", "input", "-e", "A=1"], script);
    world.host("rm -r src input").ok();
    world.belljar(&["stop", "dev"]).ok();
    let second = worker(&world, "relaunch", &["one", "--id", "two"]).json();
    assert_eq!((&second["release"], &second["uploaded"]["files"]), (&first["release"], &json!(0)));
    worker(&world, "wait", &["two"]).ok();
    assert_eq!(stdout_of(&world, "two"), "shipped input 1");
    assert_eq!(worker(&world, "relaunch", &["one", "--id", "two"]).json()["state"], "exited");
    worker(&world, "relaunch", &["one", "--id", "one"]).error("CONFLICT");
    worker(&world, "relaunch", &["none", "--id", "three"]).error("NOT_FOUND");
}

#[test]
fn a_program_that_cannot_start_fails_in_its_launch_and_frees_its_id() {
    let world = World::new();
    world.write("src/script", "echo fine");
    let deploy = |program| {
        world.belljar(&[
            "worker",
            "deploy",
            "dev",
            "src",
            "--json",
            "--id",
            "w",
            "--restart",
            "on-failure",
            "--",
            program,
        ])
    };
    assert_eq!(deploy("nothing").error("LAUNCH_FAILED")["exit_code"], 127);
    assert_eq!(deploy("./script").error("LAUNCH_FAILED")["exit_code"], 126);
    let status = worker(&world, "status", &["w"]).json();
    assert_eq!([&status["state"], &status["phase"]], ["failed", "launch"]);
    world.belljar(&["worker", "wait", "dev", "w"]).fails_with("./script");
    world.host("chmod +x src/script").ok();
    deploy("./script").ok();
    worker(&world, "wait", &["w"]).ok();
    assert_eq!(stdout_of(&world, "w"), "fine");
}

#[test]
fn a_worker_can_change_its_files_but_not_its_record() {
    let world = World::new();
    let folder = world.state.join("sandboxes/dev");
    let records = ["deploy/workers/w.json", "data/processes/w.json"].map(|path| folder.join(path));
    let script = format!(
        "echo x >own && echo wrote; for it in {:?} {:?}; do echo x >$it && echo forged; done; exit 5",
        records[0], records[1]
    );
    assert_eq!(deploy_worker(&world, "w", &["--wait"], &script).status, 5);
    assert!(records.iter().all(|record| record.exists()));
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(
        (worker(&world, "wait", &["w"]).status, stdout_of(&world, "w")),
        (5, "wrote".into())
    );

    world.write(&records[0], r#"{ "version": 2 }"#);
    assert_has(&worker(&world, "status", &["w"]).error("CONFLICT")["message"], "newer Belljar");
}

#[test]
fn bad_input_is_refused_before_a_sandbox_is_made() {
    let world = World::new();
    let refused =
        |id, options: &[&str], code| deploy_worker(&world, id, options, "true").error(code);
    refused("../w", &[], "INVALID_ARGUMENT");
    refused("w", &["--tty"], "INVALID_ARGUMENT");
    refused("w", &["--input", "missing"], "NOT_FOUND");
    refused("w", &["--input", "src"], "INVALID_ARGUMENT");
    refused("w", &["--input", "/dev/zero"], "LIMIT_EXCEEDED");
    refused("w", &["--without", "processes"], "FEATURE_NOT_SUPPORTED");
    deploy_worker(&World::on("files"), "w", &[], "true").error("FEATURE_NOT_SUPPORTED");
    let deploy = |folder| {
        world.belljar(&["worker", "deploy", "dev", folder, "--json", "--id", "w", "--", "true"])
    };
    deploy("missing").error("NOT_FOUND");
    deploy(world.write("file", "").to_str().unwrap()).error("INVALID_ARGUMENT");
    world
        .belljar(&["worker", "deploy", "dev", "../home", "--id", "w", "--", "true"])
        .fails_with("home folder");
    assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));

    world.write("largest", vec![b'x'; 16 << 20]);
    assert_eq!(
        run_worker(&world, "w", &["--input", "largest", "--without", "ports"], "wc -c").1,
        "16777216"
    );
    refused("other", &["--idle-timeout", "1h"], "CONFLICT");
}
