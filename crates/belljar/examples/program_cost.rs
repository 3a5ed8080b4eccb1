//! Runs each line of stdin as a Code Mode program in a live sandbox, and prints its seconds and its
//! result. The one tool, `next`, adds 1 to `n`.

use std::time::Instant;

use belljar::code_mode::RunOptions;
use belljar::tools::{Tool, ToolOutput, Tools};
use belljar::{Belljar, SandboxSpec};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schema = json!({ "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let next = |arguments: Value, _| async move {
        Ok(ToolOutput::new("", json!({ "n": arguments["n"].as_i64().map(|n| n + 1) })))
    };
    let mut tools = Tools::new();
    tools.add(Tool::new("next", "The next number.", schema, next))?;

    let sandbox = Belljar::new()?.temporary(SandboxSpec::new().no_workspace()).await?;
    let code_mode = sandbox.code_mode()?;
    for source in std::io::stdin().lines() {
        let (source, start) = (source?, Instant::now());
        let report = code_mode.run(&source, &tools, RunOptions::new()).await?;
        println!("{} {}", start.elapsed().as_secs_f64(), report.result);
    }
    Ok(sandbox.remove().await?)
}
