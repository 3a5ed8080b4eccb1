//! Programs that would not end well. Each test runs another program afterwards.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use belljar::ErrorCode;
use belljar::code_mode::{ProgramEvent, RunOptions};
use tokio::sync::{Notify, oneshot};

use super::rig::Rig;
use crate::support::{PATIENCE, eventually};

for_each_engine!(
    a_timeout_keeps_the_logs_and_cancels_the_calls,
    a_cancelled_program_keeps_its_logs_and_leaves_no_process,
    a_runaway_regular_expression_and_an_endless_flood_time_out,
    endless_recursion_is_a_range_error,
    a_memory_hog_is_a_memory_error,
    a_promise_that_never_settles_is_found_at_once,
    a_log_flood_is_cut_and_counted,
    deeply_nested_source_is_a_named_error,
    source_past_the_limit_is_refused,
    stopping_the_sandbox_ends_a_program,
);

#[track_caller]
fn still_works(mut rig: Rig) {
    rig.set(|options| options.timeout(PATIENCE));
    assert_eq!(rig.result("return 1"), 1);
}

fn a_timeout_keeps_the_logs_and_cancels_the_calls(mut rig: Rig) {
    let in_flight = Arc::new(Mutex::new(Vec::new()));
    let started = in_flight.clone();
    rig.add("hang", move |_| {
        let (alive, dropped) = oneshot::channel::<()>();
        started.lock().unwrap().push(dropped);
        async move {
            let _alive = alive;
            std::future::pending().await
        }
    });
    for pause in ["", "await external_echo();"] {
        let source = format!("external_hang(); {pause} console.log('begun'); for (;;) {{}}");
        let mut timeout = Duration::from_millis(250);
        // On a busy machine the time can be up before the program has begun.
        eventually("a program began in time", || {
            timeout *= 2;
            rig.set(|options| options.timeout(timeout));
            let report = rig.run(&source);
            let error = report.error.unwrap();
            assert_eq!((&*error.name, error.code), ("TimeoutError", Some(ErrorCode::Timeout)));
            report.logs == ["begun"]
        });
        let mut call = in_flight.lock().unwrap().pop().unwrap();
        assert_eq!(call.try_recv(), Err(oneshot::error::TryRecvError::Closed));
    }
    still_works(rig);
}

/// Options for a run that is cancelled once it has logged.
fn cancelled_at_first_log() -> RunOptions {
    let logged = Arc::new(Notify::new());
    let heard = logged.clone();
    let options = RunOptions::new().cancel_on(async move { heard.notified().await });
    options.observe(move |_| logged.notify_one())
}

fn a_cancelled_program_keeps_its_logs_and_leaves_no_process(rig: Rig) {
    let report =
        rig.try_run("console.log('begun'); for (;;) {}", cancelled_at_first_log()).unwrap();
    assert_eq!(report.error.unwrap().name, "CancelledError");
    assert_eq!(report.logs, ["begun"]);
    let cpu_ms =
        || rig.world.belljar(&["inspect", "dev", "--json"]).json()["usage"]["cpu_ms"].take();
    eventually("the loop stopped", || {
        let before = cpu_ms();
        std::thread::sleep(Duration::from_millis(500));
        before.is_number() && before == cpu_ms()
    });
    still_works(rig);
}

fn a_runaway_regular_expression_and_an_endless_flood_time_out(mut rig: Rig) {
    rig.set(|options| options.timeout(Duration::from_secs(1)));
    rig.error("TimeoutError", "/^(a+)+$/.test('a'.repeat(60) + '!')");
    rig.error("TimeoutError", "for (;;) console.log('x'.repeat(1000))");
    rig.error("TimeoutError", "for (;;) await null");
    still_works(rig);
}

fn endless_recursion_is_a_range_error(rig: Rig) {
    let error = rig.error("RangeError", "\nconst down = (): number => 1 + down()\ndown()");
    assert!(error.message.contains("call stack") && error.line == Some(2), "{error}");
    let sum = "const sum = (n) => n && n + sum(n - 1); return sum(1000)";
    assert_eq!(rig.result(sum), 500_500);
}

fn a_memory_hog_is_a_memory_error(mut rig: Rig) {
    rig.set(|options| options.program_memory(32 << 20));
    // Each is bounded, at many times the limit.
    for source in [
        "const all = []; for (let i = 0; i < 1000; i++) all.push(new Array(100_000).fill(i))",
        "const all = []; for (let i = 0; i < 100; i++) all.push(new Uint8Array(10 << 20))",
        "globalThis.list = null; for (let i = 0; i < 1e7; i++) list = { list }",
        "let list; await external_echo(); for (let i = 0; i < 1e7; i++) list = { list }",
    ] {
        assert_eq!(rig.error("MemoryError", source).code, Some(ErrorCode::LimitExceeded));
    }
    assert_eq!(rig.result("return new Uint8Array(8 << 20).length"), 8 << 20);
}

fn a_promise_that_never_settles_is_found_at_once(rig: Rig) {
    rig.error("StalledError", "await new Promise(() => {})");
    let later = "await external_echo(); setTimeout(() => {}, 5); await new Promise(() => {})";
    rig.error("StalledError", later);
    still_works(rig);
}

fn a_log_flood_is_cut_and_counted(rig: Rig) {
    let report = rig.run("for (let i = 0; i < 3000; i++) console.log('x'.repeat(1023)); return 1");
    assert_eq!((report.result.as_i64(), report.logs.len()), (Some(1), 1025));
    assert_eq!(report.logs[1024], "[logs cut at 1M: 1976 shortened or left out]");
    let report = rig.run("console.log('é'.repeat(2 << 20))");
    assert_eq!((report.logs[0].len(), report.logs.len()), ((1 << 20) - 2, 2));
}

fn deeply_nested_source_is_a_named_error(rig: Rig) {
    for (open, close) in [("[", "]"), ("!", ""), ("{", "}"), ("1+", "")] {
        let source = format!("{}1{}", open.repeat(400_000), close.repeat(400_000));
        assert!(rig.error("RangeError", &source).message.contains("nested"), "{open}");
    }
    assert_eq!(rig.result(&format!("return {}1{}", "(".repeat(200), ")".repeat(200))), 1);
}

fn source_past_the_limit_is_refused(rig: Rig) {
    let padded = |length: usize| format!("return 1{}", " ".repeat(length - 8));
    assert_eq!(rig.result(&padded(1 << 20)), 1);
    let error = rig.try_run(&padded((1 << 20) + 1), RunOptions::new()).unwrap_err();
    assert_eq!(error.code(), ErrorCode::LimitExceeded);
}

fn stopping_the_sandbox_ends_a_program(rig: Rig) {
    let stop = Mutex::new(rig.world.command(&["stop", "dev"]));
    let options = RunOptions::new().observe(move |event| {
        if let ProgramEvent::Log { .. } = event {
            assert!(stop.lock().unwrap().output().unwrap().status.success());
        }
    });
    let report = rig.try_run("console.log('begun'); for (;;) {}", options).unwrap();
    assert_eq!(report.error.unwrap().code, Some(ErrorCode::SandboxStopped));
    assert_eq!(report.logs, ["begun"]);
    still_works(rig);
}
