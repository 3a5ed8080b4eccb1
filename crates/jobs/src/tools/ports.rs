//! `get_port_url`

use std::num::NonZeroU16;

use belljar_sandbox::Ports;
use belljar_wire::{Capability, ErrorCode, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::builtin::{Job, Kit};
use super::{Hints, Tool, ToolOutput};

pub(super) fn tools(kit: &Kit) -> Vec<Tool> {
    let description = "Get a URL at which the user's machine reaches a server in the sandbox. \
        Commands in the sandbox use localhost and the port itself.";
    let tool = kit.tool("get_port_url", Capability::Ports, description, get_port_url);
    vec![tool.returning::<Published>().with_hints(Hints::ADDITIVE.with_idempotent(true))]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The port that the server listens on
    port: NonZeroU16,
}

#[derive(Serialize, JsonSchema)]
struct Published {
    url: String,
}

async fn get_port_url(job: Job, Arguments { port }: Arguments) -> Result<ToolOutput> {
    let ports = Ports::of(&job.sandbox)?;
    let url = ports.publish(port.get()).await?.url;
    let text = match ports.connect(port.get()).await {
        Err(error) if error.code() == ErrorCode::NotFound => {
            format!("{url}\nNothing listens on port {port} yet.")
        }
        _ => url.clone(),
    };
    Ok(ToolOutput::new(text, json!(Published { url })))
}
