//! One release replaces another.

use rustix::process::Signal;

use super::http::{Client, get, under_load};
use super::*;

const FIXED: &[&str] = &["--port", "8123", "-e", "FIXED_PORT=8123"];

for_each_provider!(a_release_that_crashes_fails_at_once_and_the_old_one_serves_on);

fn a_release_that_crashes_fails_at_once_and_the_old_one_serves_on(world: World) {
    let url = serve(&world, "one", &[], NODE);
    let answers = under_load(&url, || {
        // Were the crash not noticed, this would outlast the test's patience.
        let crash = ["sh", "-c", "echo out; echo boom >&2; exit 3"];
        let error = deploy_app(&world, "two", &["--health-timeout", "1h"], &crash)
            .error("HEALTH_CHECK_FAILED");
        assert_eq!(error["exit_code"], 3);
        assert_has(&error["output"], "boom\n");
        assert_has(&error["output"], "out\n");
        assert_has(&error["hint"], "r1 is still serving");
        let error = deploy_app(&world, "two", &[], &["no-such-program"]).error("LAUNCH_FAILED");
        assert_has(&error["message"], "no-such-program");
    });
    assert_eq!(answers, [["one"]; 3]);
    assert_eq!((text(&app(&world, "status").json()["release"]), running(&world)), ("r1".into(), 1));
}

#[test]
fn a_release_that_answers_404_fails_with_its_log_and_a_redirect_passes() {
    let world = World::new();
    let url = serve(&world, "one", &["--health", "/health", "-e", "HEALTH=302"], NODE);
    let options = ["--health", "/health", "--health-timeout", "3s", "-e", "HEALTH=404"];
    let mut error = Value::Null;
    eventually("the server is up within its time", || {
        error = deploy_app(&world, "two", &options, NODE).error("HEALTH_CHECK_FAILED");
        text(&error["message"]).contains("GET /health was answered with 404")
    });
    assert_has(&error["output"], "starting two");
    assert_eq!((get(&url), running(&world)), ("one".into(), 1));
}

#[test]
fn twenty_redeploys_under_load_lose_no_request() {
    let world = World::new();
    let url = serve(&world, "0", &[], NODE);
    let answers = under_load(&url, || {
        for version in 1..=20 {
            let program = if version % 4 < 2 { NODE } else { PYTHON };
            assert_eq!(serve(&world, &version.to_string(), &["--health", "/health"], program), url);
        }
    });
    for answers in answers {
        let versions: Vec<u32> = answers.iter().map(|answer| answer.parse().unwrap()).collect();
        assert!(
            versions.is_sorted() && versions.len() > 10 && versions.last() == Some(&20),
            "{versions:?}"
        );
    }
    assert_eq!(running(&world), 1);
    assert_eq!(world.sh("ls ~/.belljar-deploy/app").ok(), "r19\nr20\nr21");
}

#[test]
fn on_a_fixed_port_requests_wait_and_a_failure_brings_the_old_release_back() {
    let world = World::new();
    let url = serve(&world, "one", FIXED, NODE);
    let answers = under_load(&url, || {
        serve(&world, "two", FIXED, NODE);
        deploy_app(&world, "bad", FIXED, &["false"]).error("HEALTH_CHECK_FAILED");
        assert_eq!(get(&url), "two");
        app(&world, "rollback").ok();
    });
    assert_eq!(answers, [["one", "two", "one"]; 3]);
    assert_eq!(running(&world), 1);
}

#[test]
fn another_server_on_the_fixed_port_does_not_pass_for_the_release() {
    let world = World::new();
    world.create(&[]);
    let other = world.spawn(&[], "exec python3 -m http.server --bind 127.0.0.1 8123");
    world.belljar(&["wait", "dev", &other, "--for-port", "8123"]).ok();
    assert_has(
        &deploy_app(&world, "one", FIXED, NODE).error("LAUNCH_FAILED")["message"],
        "port 8123",
    );
    world.belljar(&["kill", "dev", &other]).ok();
    assert_eq!(get(&serve(&world, "one", FIXED, NODE)), "one");
}

#[test]
fn the_old_release_finishes_its_requests_while_the_new_one_serves() {
    let world = World::new();
    let url = serve(&world, "one", &[], NODE);
    let mut slow = Client::new(&url);
    assert_eq!((slow.begin("GET /slow", "", "").0, slow.line()), (200, "begun".into()));
    let deploy = world.background(&app_words(&world, "two", &["--drain-timeout", "1h"], NODE));
    eventually("the new release serves", || get(&url) == "two");
    assert_eq!(running(&world), 2);
    world.sh("touch ~/finish").ok();
    assert_eq!(slow.text(3), "one");
    // The connection is still open, and must not hold the deploy up.
    deploy.finish().ok();
    assert_eq!((slow.ok("GET /", ""), running(&world)), ("two".into(), 1));
}

#[test]
fn a_request_that_never_ends_holds_a_deploy_up_only_for_the_drain_timeout() {
    let world = World::new();
    let mut endless = Client::new(&serve(&world, "one", &[], NODE));
    endless.begin("GET /slow", "", "");
    assert_eq!(get(&serve(&world, "two", &["--drain-timeout", "100ms"], NODE)), "two");
    assert_eq!(running(&world), 1);
}

#[test]
fn a_deployer_that_is_killed_leaves_the_old_release_serving_and_no_lock() {
    for options in [&[][..], FIXED] {
        let world = World::new();
        let url = serve(&world, "one", options, NODE);
        let stuck = [options, &["-e", "START_AFTER=never", "--health-timeout", "1h"]].concat();
        let deploy = world.background(&app_words(&world, "two", &stuck, NODE));
        eventually("it has started", || {
            world.belljar(&["logs", "dev"]).stdout.contains("starting two")
        });
        deploy.signal(Signal::KILL);
        assert_eq!(get(&url), "one");
        assert_eq!(get(&serve(&world, "three", options, NODE)), "three");
        assert_eq!(running(&world), 1);
    }
}

#[test]
fn deploys_at_once_take_turns() {
    let world = World::new();
    let words = app_words(&world, "same", &[], PYTHON);
    let deploys = [(); 4].map(|()| world.background(&words));
    let mut releases = deploys.map(|deploy| text(&deploy.finish().json()["release"]));
    releases.sort();
    assert_eq!((releases, running(&world)), (["r1", "r2", "r3", "r4"].map(String::from), 1));
}

#[test]
fn a_rollback_brings_back_the_files_and_the_variables_of_the_last_healthy_release() {
    let world = World::new();
    let url = serve(&world, "one", &["-e", "NAME=-a"], NODE);
    assert_has(&app(&world, "rollback").error("NOT_FOUND")["message"], "no previous release");
    serve(&world, "two", &["-e", "NAME=-b"], NODE);
    deploy_app(&world, "bad", &[], &["false"]).error("HEALTH_CHECK_FAILED");
    assert_eq!(
        (text(&app(&world, "rollback").json()["release"]), get(&url)),
        ("r1".into(), "one-a".into())
    );
    assert_eq!(
        (text(&app(&world, "rollback").json()["release"]), get(&url)),
        ("r2".into(), "two-b".into())
    );
    assert_eq!(world.sh("echo ${NAME-unset}").ok(), "unset");
}

#[test]
fn what_a_release_writes_reaches_no_other() {
    let world = World::new();
    world.write("src/deep/data", "shipped");
    let script = "cat deep/data >version; ls >>version; echo changed >deep/data; touch made; exec python3 server.py";
    // The fourth release is made of the first one's folder.
    for round in 0..5 {
        let url = serve(&world, &round.to_string(), &[], &["sh", "-c", script]);
        assert_eq!(get(&url), "shippeddeep\nserver.mjs\nserver.py\nversion\n");
    }
}
