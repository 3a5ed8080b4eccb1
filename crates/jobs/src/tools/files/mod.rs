//! The tools for files. The sandbox does the work, so they see exactly what its commands see.

mod change;
mod entries;
mod find;
mod read;

use std::collections::HashMap;

use belljar_sandbox::Purpose;
use belljar_spec::SandboxSpec;
use belljar_wire::text::TextCall;
use belljar_wire::{Call, Capability, Error, ErrorCode, OsText, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::builtin::{Job, Kit};
use super::{Hints, Tool, ToolOutput};

/// The fingerprint of each file as it was last read or written.
pub(super) type Seen = tokio::sync::Mutex<HashMap<OsText, u64>>;

pub(super) fn tools(kit: &Kit) -> Vec<Tool> {
    let mut tools =
        [read::tools(kit), change::tools(kit), find::tools(kit), entries::tools(kit)].concat();
    if kit.spec_has(SandboxSpec::is_read_only) {
        for tool in tools.iter_mut().filter(|tool| !tool.hints().read_only) {
            let message =
                format!("{} is off: the workspace is read-only in the sandbox", tool.name());
            tool.refusal.get_or_insert(Error::new(ErrorCode::PermissionDenied, message));
        }
    }
    tools
}

impl Kit {
    fn file_tool<A, F>(
        &self,
        name: &str,
        hints: Hints,
        description: &str,
        run: fn(Job, A) -> F,
    ) -> Tool
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output = Result<ToolOutput>> + Send + 'static,
    {
        self.tool(name, Capability::Files, description, run).with_hints(hints)
    }
}

impl Job {
    async fn ask<T: DeserializeOwned>(&self, call: TextCall) -> Result<T> {
        self.sandbox.ask(&Call::Text(call), Purpose::Work).await.map_err(|it| self.explain(it))
    }

    /// The system's words for what the sandbox refuses read like a fault that could be mended.
    fn explain(&self, error: Error) -> Error {
        if let Some(operation) = error.message().strip_suffix("Read-only file system") {
            Error::new(error.code(), format!("{operation}this path is read-only in the sandbox"))
        } else if error.message().ends_with("Device or resource busy") {
            error.with_hint("the sandbox protects this path, or one within it")
        } else {
            error
        }
    }
}
