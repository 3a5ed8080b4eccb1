//! The tools that every sandbox is offered.

use std::sync::Arc;

use belljar_sandbox::{Sandbox, explain_error};
use belljar_spec::SandboxSpec;
use belljar_wire::{Capability, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::files::{self, Seen};
use super::shown::NOTE_ROOM;
use super::{CallContext, Policy, Tool, ToolOutput, ports, process};

/// A tool that this sandbox cannot serve is here too, marked with `available_if`, so that a call of
/// it learns why and a policy can name it.
pub(super) fn all(sandbox: &Sandbox) -> Vec<Tool> {
    let mut tools = Vec::new();
    tools.extend(basic(Ok(sandbox.clone())));
    tools.extend(super::changes::all(sandbox));
    tools
}

/// Without a sandbox they are all listed, and each answers with the reason that there is none.
pub(super) fn basic(sandbox: Result<Sandbox>) -> Vec<Tool> {
    let kit = Kit { sandbox, seen: Arc::default() };
    [process::tools(&kit), files::tools(&kit), ports::tools(&kit)].concat()
}

/// Makes tools for one sandbox.
pub(super) struct Kit {
    sandbox: Result<Sandbox>,
    seen: Arc<Seen>,
}

/// What one call of a built-in tool works with.
pub(super) struct Job {
    pub sandbox: Sandbox,
    pub context: CallContext,
    pub seen: Arc<Seen>,
}

impl Kit {
    pub fn tool<A, F>(
        &self,
        name: &str,
        needs: Capability,
        description: &str,
        run: fn(Job, A) -> F,
    ) -> Tool
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output = Result<ToolOutput>> + Send + 'static,
    {
        let (sandbox, seen) = (self.sandbox.clone(), self.seen.clone());
        let handler = move |arguments, context| {
            let job = sandbox.clone().map(|sandbox| Job { sandbox, context, seen: seen.clone() });
            async move {
                let job = job?;
                let sandbox = job.sandbox.clone();
                match run(job, arguments).await {
                    Err(error) => Err(Box::pin(explain_error(&sandbox, error)).await),
                    output => output,
                }
            }
        };
        let is_supported = self.sandbox.as_ref().map_or(Ok(()), |it| it.require(needs, name));
        Tool::typed(name, description, handler).available_if(is_supported)
    }

    pub fn spec_has(&self, holds: impl Fn(&SandboxSpec) -> bool) -> bool {
        self.sandbox_has(|sandbox| holds(&sandbox.record().spec))
    }

    pub fn sandbox_has(&self, holds: impl Fn(&Sandbox) -> bool) -> bool {
        self.sandbox.as_ref().is_ok_and(holds)
    }
}

impl Job {
    pub fn policy(&self) -> &Policy {
        &self.context.tools.policy
    }

    /// How many characters of content the text can hold beside its notes.
    pub fn room(&self) -> usize {
        self.policy().most_characters() - 2 * NOTE_ROOM
    }

    /// How many bytes of JSON the structured content can hold beside its counts and offsets.
    pub fn value_room(&self) -> usize {
        const FIELDS: usize = 128;
        // At least a character, or reading on would never end.
        self.context.options.largest_value.map_or(usize::MAX, |it| it.saturating_sub(FIELDS).max(6))
    }

    pub fn is_paged(&self) -> bool {
        self.context.options.is_paged
    }
}
