use belljar::tools::{CallOptions, Policy, Tool, ToolOutput, Tools};
use belljar::{ErrorCode, SandboxSpec};
use serde_json::json;

use crate::support::{World, block_on};

#[test]
fn a_callers_own_tool_gets_validation_approval_and_the_cut() {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let repeat = Tool::new("repeat", "Repeats", schema, |arguments, _| async move {
        let text = "é".repeat(arguments["n"].as_u64().unwrap() as usize);
        Ok(ToolOutput::new(&text, json!(text)))
    });
    let mut tools = Tools::new();
    tools.add(repeat.clone()).unwrap();
    assert_eq!(tools.add(repeat).unwrap_err().code(), ErrorCode::AlreadyExists);
    let tools = tools.with_policy(Policy::new().approve("repeat")).unwrap();
    let options =
        CallOptions::new().approver(|request| async move { Ok(request.arguments["n"] != 13) });
    let call = |n| block_on(tools.call("repeat", json!({ "n": n }), options.clone()));

    assert_eq!(call(json!("2")).unwrap_err().code(), ErrorCode::InvalidArgument);
    assert_eq!(call(json!(13)).unwrap_err().code(), ErrorCode::PermissionDenied);
    let output = call(json!(20_000)).unwrap();
    assert_eq!(output.structured, "é".repeat(20_000));
    let shown = output.text.matches('é').count();
    assert!(output.text.chars().count() <= 16_000);
    assert!(output.text.contains(&format!("{} characters left out", 20_000 - shown)));
}

#[test]
fn a_program_gets_all_that_a_model_is_shown_a_page_of() {
    let world = World::new();
    let text = "a line\n".repeat(30_000);
    world.write("f", &text);
    block_on(async {
        let spec = SandboxSpec::new().workspace(&world.workspace);
        let tools = Tools::for_sandbox(world.library().in_memory(spec).await.unwrap());
        let read =
            tools.call("read_file", json!({ "path": "f" }), CallOptions::new()).await.unwrap();
        assert!(
            read.structured == json!({ "content": text })
                && read.text.contains("read on with offset")
        );
        let found =
            tools.call("grep", json!({ "pattern": "line" }), CallOptions::new()).await.unwrap();
        assert_eq!(found.structured["matches"].as_array().unwrap().len(), 30_000);
    });
}
