//! The tools that every sandbox is offered.

use std::path::PathBuf;

use belljar_wire::Capability;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Hints, Tool, ToolOutput};
use crate::Sandbox;

/// A tool that this sandbox cannot serve is here too, marked with `available_if`, so that a call of
/// it learns why and a policy can name it.
pub(super) fn all(sandbox: &Sandbox) -> Vec<Tool> {
    let mut tools = Vec::new();
    tools.extend(files(sandbox));
    tools
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Place {
    path: PathBuf,
}

fn files(sandbox: &Sandbox) -> [Tool; 1] {
    let own = sandbox.clone();
    let mkdir = Tool::typed("mkdir", "Make a folder and its parents.", move |place: Place, _| {
        let sandbox = own.clone();
        async move {
            sandbox.files()?.mkdir(&place.path).await?;
            Ok(ToolOutput::new("Made the folder.", json!({ "path": place.path })))
        }
    });
    [mkdir.with_hints(Hints::ADDITIVE).available_if(sandbox.require(Capability::Files, "mkdir"))]
}

impl crate::SandboxSpec {
    /// Whether a sandbox in memory can do all that these options ask of the tools. It can neither
    /// take checkpoints nor start again.
    #[doc(hidden)]
    pub fn needs_no_folder(&self) -> bool {
        let can_stop = self.idle_timeout.is_some() || self.ttl.is_some();
        self.config.is_none() && !can_stop && self.without.contains(&Capability::Checkpoints)
    }
}
