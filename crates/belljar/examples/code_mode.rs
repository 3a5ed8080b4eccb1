//! Runs a TypeScript program whose tool is a Rust closure, and watches its calls.

use belljar::code_mode::{ProgramEvent, RunOptions, declarations};
use belljar::tools::{Tool, ToolOutput, Tools};
use belljar::{Belljar, SandboxSpec};
use serde_json::{Value, json};

const PROGRAM: &str = "
    const prices = await Promise.all(['tea', 'coffee'].map((item) => external_price({ item })));
    return prices.reduce((sum: number, price: number) => sum + price)";

#[tokio::main]
async fn main() -> belljar::Result<()> {
    let schema = json!({ "properties": { "item": { "type": "string" } }, "required": ["item"] });
    let price = |arguments: Value, _| async move {
        let cents = if arguments["item"] == "tea" { 250 } else { 300 };
        Ok(ToolOutput::new(format!("{cents} cents"), json!(cents)))
    };
    let mut tools = Tools::new();
    tools.add(Tool::new("price", "An item's price in cents.", schema, price))?;
    // This is what a model needs to write the program.
    println!("{}", declarations(&tools));

    let sandbox = Belljar::new()?.in_memory(SandboxSpec::new().no_workspace()).await?;
    let options = RunOptions::new().observe(|event| {
        if let ProgramEvent::Call { tool, arguments, .. } = event {
            println!("{tool} {arguments}");
        }
    });
    let report = sandbox.code_mode()?.run(PROGRAM, &tools, options).await?;
    println!("{}", json!(report));
    sandbox.remove().await
}
