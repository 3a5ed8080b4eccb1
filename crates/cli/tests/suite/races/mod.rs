//! Several clients at once, on one folder. Nothing that was acknowledged may be lost.

mod files;
mod ledger;
mod operations;
mod rounds;

use belljar::Result;
use belljar::tools::{CallOptions, ToolOutput, Tools};
use serde_json::Value;

use crate::support::{World, block_on};

fn call_tool(world: &World, sandbox: &str, tool: &str, arguments: Value) -> Result<ToolOutput> {
    let tools = Tools::for_sandbox(&world.library().open(sandbox)?);
    block_on(tools.call(tool, arguments, CallOptions::new()))
}

fn append(world: &World, sandbox: &str, path: &str, bytes: &[u8]) -> Result<()> {
    let files = world.library().open(sandbox)?.files()?;
    block_on(files.write_from(path, bytes, belljar::WriteOptions::new().append(true)))
}
