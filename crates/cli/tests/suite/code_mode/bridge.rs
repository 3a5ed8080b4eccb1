//! A program's calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use belljar::code_mode::RunOptions;
use belljar::tools::{CallOptions, Policy, Tool, ToolOutput};
use belljar::{Error, ErrorCode};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use super::rig::{Rig, recording};

for_each_engine!(
    tools_with_awkward_names_are_each_reached,
    a_tools_failure_can_be_caught,
    arguments_are_checked_before_the_tool_runs,
    the_policy_holds_as_for_a_direct_call,
    calls_run_at_once_up_to_the_limit,
    each_call_and_its_result_can_be_observed,
    a_program_that_returns_nothing_waits_for_its_calls,
    a_program_gets_more_than_a_model_would_see,
);

fn tools_with_awkward_names_are_each_reached(mut rig: Rig) {
    for name in ["a-b", "a_b", "a.b", "delete", "2fa", "\"é"] {
        rig.add(name, move |_| async move { Ok(name.into()) });
    }
    let source = "return Promise.all([external_a_b(), external_a_b_2(), external_a_b_3(),
        external_delete(), external_2fa(), external___()])";
    assert_eq!(rig.result(source), json!(["a_b", "a-b", "a.b", "delete", "2fa", "\"é"]));
}

fn a_tools_failure_can_be_caught(mut rig: Rig) {
    rig.add("find", |_| async { Err(Error::new(ErrorCode::NotFound, "no such ticket")) });
    let soft = |_, _| async { Ok(ToolOutput::new("it went badly", json!({})).failed(true)) };
    rig.tools.add(Tool::new("soft", "", json!({}), soft)).unwrap();
    let source = "try { await external_find() }
        catch (error) { return [error instanceof Error, error.name, error.message, error.code, error.tool] }";
    let expected = json!([true, "ToolError", "find: no such ticket", "NOT_FOUND", "find"]);
    assert_eq!(rig.result(source), expected);
    let error = rig.error("ToolError", "await external_echo()\nawait external_find()");
    assert_eq!((error.line, error.code), (Some(2), Some(ErrorCode::NotFound)));
    assert_eq!(rig.error("ToolError", "await external_soft()").message, "soft: it went badly");
}

fn arguments_are_checked_before_the_tool_runs(mut rig: Rig) {
    let schema = json!({ "properties": { "count": { "type": "integer" } }, "required": ["count"] });
    let handler = |arguments: Value, _| async move {
        Ok(ToolOutput::new("", (arguments["count"].as_i64().unwrap() * 2).into()))
    };
    rig.tools.add(Tool::new("double", "", schema, handler)).unwrap();
    assert_eq!(rig.result("return external_double({ count: 2 })"), 4);
    let error = rig.error("ToolError", "return external_double({ count: '2' })");
    assert!(error.code == Some(ErrorCode::InvalidArgument) && error.message.contains("count"));
}

fn the_policy_holds_as_for_a_direct_call(mut rig: Rig) {
    rig.add("hidden", |_| async { Ok(json!(null)) });
    let audit = rig.world.outside("audit.jsonl");
    let policy = Policy::new().disable("hidden").approve("echo").audit(&audit);
    rig.tools = rig.tools.clone().with_policy(policy).unwrap();
    let source =
        "const tried = (is_fine) => external_echo({ is_fine }).catch((error) => error.code);
        return [typeof external_hidden, await tried(true), await tried(false)]";
    let approver = CallOptions::new()
        .approver(|request| async move { Ok(request.arguments["is_fine"] == true) });
    let report = rig.try_run(source, RunOptions::new().calls(approver)).unwrap();
    assert_eq!(report.result, json!(["undefined", { "is_fine": true }, "PERMISSION_DENIED"]));
    assert_eq!(rig.world.read(&audit).matches(r#""tool":"echo""#).count(), 2);
    assert_eq!(rig.result(source)[1], "PERMISSION_DENIED");
}

fn calls_run_at_once_up_to_the_limit(mut rig: Rig) {
    let shared = Arc::new((Barrier::new(64), AtomicUsize::new(0)));
    rig.add("meet", move |arguments| {
        let shared = shared.clone();
        async move {
            let (barrier, running) = &*shared;
            let crowd = running.fetch_add(1, SeqCst) + 1;
            barrier.wait().await;
            running.fetch_sub(1, SeqCst);
            Ok(json!([arguments["index"], crowd]))
        }
    });
    let source = "const all = await Promise.all(
            Array.from({ length: 64 * 4 }, (_, index) => external_meet({ index })));
        return [all.every(([index], at) => index === at), Math.max(...all.map(([, crowd]) => crowd))]";
    assert_eq!(rig.result(source), json!([true, 64]));
}

fn each_call_and_its_result_can_be_observed(rig: Rig) {
    let (options, events) = recording();
    let source = "await external_echo({ a: 1 }); console.log('between'); await external_echo([])";
    assert!(!rig.try_run(source, options).unwrap().success);
    let events = events.lock().unwrap();
    let expected = [
        json!({ "event": "call", "id": 1, "tool": "echo", "arguments": { "a": 1 } }),
        json!({ "event": "result", "id": 1, "tool": "echo", "value": { "a": 1 } }),
        json!({ "event": "log", "text": "between" }),
        json!({ "event": "call", "id": 2, "tool": "echo", "arguments": [] }),
    ];
    assert_eq!(events[..4], expected);
    assert_eq!(events[4]["error"]["code"], "INVALID_ARGUMENT");
}

fn a_program_that_returns_nothing_waits_for_its_calls(mut rig: Rig) {
    let source = "async function main() { await external_echo(); await external_echo();
        console.log('finished') }
        main()";
    let logs = rig.run(source).logs;
    assert!(
        matches!(&logs[..], [last, hint] if last == "finished" && hint.contains("not awaited"))
    );
    rig.add("hang", |_| std::future::pending());
    let race = "return Promise.race([external_hang(), external_echo({ won: true })])";
    assert_eq!(rig.result(race), json!({ "won": true }));
}

fn a_program_gets_more_than_a_model_would_see(mut rig: Rig) {
    let large =
        |_, _| async { Ok(ToolOutput::new("x".repeat(200_000), "x".repeat(200_000).into())) };
    rig.tools.add(Tool::new("large", "", json!({}), large)).unwrap();
    assert_eq!(rig.result("return (await external_large()).length"), 200_000);
}
