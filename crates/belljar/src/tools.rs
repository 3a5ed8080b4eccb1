//! Tools for agents: one registry that MCP and Code Mode serve, and that a caller can add to.
//!
//! ```no_run
//! use belljar::tools::{CallOptions, Policy, Tool, ToolOutput, Tools};
//! use serde_json::json;
//!
//! # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
//! let mut tools = Tools::for_sandbox(&sandbox);
//! tools.add(Tool::new("ticket", "The open ticket", json!({ "type": "object" }), |_, _| async {
//!     Ok(ToolOutput::new("Fix the build", json!({ "title": "Fix the build" })))
//! }))?;
//! let tools = tools.with_policy(Policy::new().approve("delete"))?;
//!
//! let options = CallOptions::new().approver(|request| async move {
//!     Ok(request.arguments["path"] == "scratch.txt")
//! });
//! let output = tools.call("delete", json!({ "path": "scratch.txt" }), options).await?;
//! println!("{}", output.text);
//! # Ok(())
//! # }
//! ```

pub use belljar_jobs::tools::{
    ApprovalRequest, CallContext, CallOptions, Hints, Image, Policy, Tool, ToolOptions, ToolOutput,
    Tools, instructions, parse_arguments,
};
