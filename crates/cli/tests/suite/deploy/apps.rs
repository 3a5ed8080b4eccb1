//! An app's life between deploys.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;

use rustix::process::Signal;
use serde_json::json;

use super::http::{Client, get, status};
use super::*;

for_each_provider!(the_url_survives_a_restart_of_the_sandbox, a_crashed_app_is_started_again);
for_each_user!(the_example_app_serves);

fn the_example_app_serves(world: World) {
    world.write("src/server.mjs", include_str!("../../../../../examples/app/server.mjs"));
    let deploy =
        ["app", "deploy", "dev", "src", "--health", "/health", "-e", "GREETING=Hello", "--"];
    let url = world.belljar(&[&deploy[..], NODE].concat()).ok();
    assert_eq!(get(&url), "Hello from release r1\n");
    let described = world.belljar(&["app", "status", "dev"]).ok();
    assert!(described.contains(&url) && described.contains("health    healthy"), "{described}");
    assert_eq!(world.belljar(&["inspect", "dev", "--json"]).json()["workspace"], "/workspace");
}

fn state(world: &World) -> [Value; 3] {
    let status = app(world, "status").json();
    ["state", "health", "restarts"].map(|field| status[field].clone())
}

fn the_url_survives_a_restart_of_the_sandbox(world: World) {
    let url = serve(&world, "one", &[], PYTHON);
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(state(&world), [json!("sleeping"), json!("unknown"), json!(0)]);
    assert_eq!(world.belljar(&["ls", "--json"]).json()[0]["state"], "stopped");
    world.belljar(&["start", "dev"]).ok();
    eventually("it runs without a request", || state(&world)[1] == "healthy");
    assert_eq!((get(&url), text(&app(&world, "status").json()["url"])), ("one".into(), url));
}

fn a_crashed_app_is_started_again(world: World) {
    let url = serve(&world, "one", &[], NODE);
    assert_eq!(status(&url, "/crash"), 502);
    eventually("it is healthy again", || {
        state(&world) == [json!("running"), json!("healthy"), json!(1)]
    });
    assert_eq!(get(&url), "one");
    assert_eq!(world.belljar(&["app", "logs", "dev"]).ok(), "starting one\nstarting one");
}

#[test]
fn the_url_answers_through_each_death_of_the_keeper_or_its_standby() {
    let world = World::new();
    let url = serve(&world, "one", &[], PYTHON);
    let keepers = || processes_with(&format!("__keeper {} dev", world.state.display()));
    for _ in 0..2 {
        let standby = standbys(&world, "dev");
        signal(standby[0], Signal::KILL);
        eventually("it has another", || standbys(&world, "dev").iter().any(|it| *it != standby[0]));
        let keeper = keepers()[0];
        signal(keeper, Signal::KILL);
        eventually("it has gone", || !keepers().contains(&keeper));
        assert_eq!(get(&url), "one");
    }
    world.belljar(&["rm", "dev"]).ok();
    assert_eq!((keepers(), standbys(&world, "dev")), (vec![], vec![]));
    assert!(TcpStream::connect(url.strip_prefix("http://").unwrap()).is_err());
}

#[test]
fn a_start_brings_the_url_back_after_a_restart_of_the_host() {
    let world = World::new();
    let url = serve(&world, "one", &[], PYTHON);
    kill_keeper_and_standby(&world, "dev");
    world.belljar(&["start", "dev"]).ok();
    assert_eq!(get(&url), "one");
}

#[test]
fn a_connection_that_meets_the_moment_of_falling_asleep_is_left_for_the_next_waking() {
    let world = World::new();
    let lingering = ["sh", "-c", "trap '' TERM; exec python3 server.py"];
    let url = serve(&world, "one", &["--idle-timeout", "1s", "--port", "8000"], &lingering);
    let mut keeping_awake = Client::new(&url);
    keeping_awake.write("POST / HTTP/1.1\r\nHost: app\r\nContent-Length: 1\r\n\r\n");
    assert_eq!(get(&url), "one");
    let accepted = || UnixStream::connect(world.state.join("sandboxes/dev/guest.sock"));
    let (late, timely) = (accepted().unwrap(), accepted().unwrap());
    let connect = |mut guest: UnixStream| {
        let call = json!({ "network": { "connect": { "port": 8000, "carry": "bytes" } } });
        let call = json!({ "version": 1, "call": call }).to_string();
        let frame = [&[0][..], &(call.len() as u32).to_le_bytes(), call.as_bytes()].concat();
        guest.write_all(&frame).unwrap();
        let mut answer = [0; 512];
        let length = guest.read(&mut answer).unwrap();
        String::from_utf8_lossy(&answer[..length]).into_owned()
    };
    assert!(connect(timely).ends_with("null"));
    drop(keeping_awake);
    eventually("it is falling asleep", || accepted().is_err());
    // The app listens still, but could be ended in the middle of its answer.
    assert!(connect(late).contains("SANDBOX_STOPPED"));
    kill_keeper_and_standby(&world, "dev");
}

#[test]
fn status_asks_the_app_for_its_health() {
    let world = World::new();
    serve(&world, "one", &["--health", "/health"], NODE);
    assert_eq!(state(&world)[1], "healthy");
    world.sh("touch ~/ill").ok();
    assert_eq!(state(&world)[..2], ["running", "unhealthy"]);
    assert_has(&app(&world, "status").json()["health_detail"], "500");
}

#[test]
fn a_sleeping_app_is_woken_once_however_many_ask() {
    let world = World::new();
    let url = serve(
        &world,
        "one",
        &["--idle-timeout", "2s"],
        &["sh", "-c", "sleep 2.5; exec node server.mjs"],
    );
    let mut kept_alive = Client::new(&url);
    assert_eq!(kept_alive.ok("GET /", ""), "one");
    // Neither the open connection nor the looking may keep it awake.
    eventually("it sleeps", || state(&world)[0] == "sleeping");
    let launches = || world.belljar(&["ps", "dev", "--json"]).json().as_array().unwrap().len();
    let before = launches();
    std::thread::scope(|scope| {
        (0..20).for_each(|_| drop(scope.spawn(|| assert_eq!(get(&url), "one"))));
        assert_eq!(kept_alive.ok("POST /", "data"), "one");
    });
    assert_eq!(launches(), before + 1);
}

#[test]
fn a_stopped_app_stays_stopped_until_it_is_started_or_deployed() {
    let world = World::new();
    let url = serve(&world, "one", &[], NODE);
    assert_eq!(
        (text(&app(&world, "stop").json()["state"]), running(&world)),
        ("stopped".into(), 0)
    );
    world.belljar(&["stop", "dev"]).ok();
    assert_eq!(status(&url, "/"), 503);
    assert_eq!(world.belljar(&["ls", "--json"]).json()[0]["state"], "stopped");
    world.belljar(&["start", "dev"]).ok();
    assert_eq!((status(&url, "/"), running(&world)), (503, 0));
    assert_eq!(
        (text(&app(&world, "start").json()["release"]), get(&url)),
        ("r1".into(), "one".into())
    );
    app(&world, "stop").ok();
    assert_eq!((serve(&world, "two", &[], NODE), get(&url)), (url, "two".into()));
}

#[test]
fn the_address_is_checked_first_and_moves_only_while_the_app_is_stopped() {
    let world = World::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    deploy_app(&world, "one", &["--listen", &address], PYTHON).error("CONFLICT");
    assert_eq!(world.sh("ls -A ~ | grep -c deploy").stdout, "0\n");
    let url = serve(&world, "one", &[], PYTHON);
    assert_has(
        &deploy_app(&world, "two", &["--listen", "127.0.0.2:0"], PYTHON).error("CONFLICT")["hint"],
        "app stop",
    );
    assert_eq!(get(&url), "one");
    app(&world, "stop").ok();
    let moved = serve(&world, "two", &["--listen", "127.0.0.2:0"], PYTHON);
    assert!(moved.starts_with("http://127.0.0.2:") && get(&moved) == "two");
}

#[test]
fn a_first_deploy_that_fails_leaves_its_log_and_no_url() {
    let world = World::new();
    deploy_app(&world, "one", &[], &["sh", "-c", "echo why"]).error("HEALTH_CHECK_FAILED");
    assert!(world.belljar(&["app", "logs", "dev"]).ok().starts_with("why"));
    app(&world, "status").error("NOT_FOUND");
    assert_eq!(world.belljar(&["port", "dev", "--json"]).json(), json!([]));
}

#[test]
fn bad_options_and_missing_capabilities_are_refused_before_a_sandbox_is_made() {
    let world = World::new();
    let wrong = [
        ["--health", "health"],
        ["--health", "/a HTTP/1.1\r\nX: y"],
        ["--port", "0"],
        ["--health-timeout", "0"],
    ];
    for options in wrong {
        deploy_app(&world, "one", &options, NODE).error("INVALID_ARGUMENT");
    }
    for capability in ["exec", "processes", "ports"] {
        let error = deploy_app(&world, "one", &["--without", capability], NODE)
            .error("FEATURE_NOT_SUPPORTED");
        assert_eq!(error["capability"], capability);
    }
    deploy_app(&World::on("files"), "one", &[], NODE).error("FEATURE_NOT_SUPPORTED");
    assert_eq!(world.belljar(&["ls", "--json"]).json(), json!([]));
}
