use std::sync::Arc;

use belljar_sandbox::Sandbox;
use belljar_wire::{Error, ErrorCode, Result};
use serde_json::Value;

use super::audit::Audit;
use super::event::CallEvent;
use super::{CallContext, CallOptions, Policy, Tool, ToolOutput, builtin, shown};

/// A set of tools and the policy for calling them. It is cheap to clone, and a tool that is added
/// to one clone is not added to the others.
#[derive(Clone, Debug, Default)]
pub struct Tools {
    tools: Arc<Vec<Tool>>,
    pub(super) policy: Arc<Policy>,
    audit: Option<Arc<Audit>>,
    /// Whose record has the calls.
    sandbox: Option<Sandbox>,
}

impl Tools {
    /// No tools yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tools that work in a sandbox.
    pub fn for_sandbox(sandbox: impl AsRef<Sandbox>) -> Self {
        let sandbox = sandbox.as_ref();
        Self {
            tools: Arc::new(builtin::all(sandbox)),
            sandbox: Some(sandbox.clone()),
            ..Self::default()
        }
    }

    /// The usual tools, each of which answers with the reason that there is no sandbox.
    pub fn without_sandbox(reason: Error) -> Self {
        Self { tools: Arc::new(builtin::basic(Err(reason))), ..Self::default() }
    }

    /// Adds a tool, unless its name is empty or taken.
    pub fn add(&mut self, tool: Tool) -> Result<()> {
        if tool.name().is_empty() {
            return Err(Error::invalid("a tool needs a name"));
        }
        if self.tools.iter().any(|other| other.name() == tool.name()) {
            let message = format!("there is a tool named {} already", tool.name());
            return Err(Error::new(ErrorCode::AlreadyExists, message));
        }
        Arc::make_mut(&mut self.tools).push(tool);
        Ok(())
    }

    /// Replaces the policy. Add the tools first: a name that none of them has is an error.
    pub fn with_policy(self, policy: Policy) -> Result<Self> {
        policy.check(&self.tools)?;
        let audit = policy.open_audit()?.map(Arc::new);
        Ok(Self { policy: Arc::new(policy), audit, ..self })
    }

    /// The tools that work here and that the policy allows, in the order that they were added.
    pub fn list(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.refusal.is_none() && self.policy.allows(tool).is_ok())
    }

    /// A tool that is listed, or the reason that it is not.
    pub fn get(&self, name: &str) -> Result<&Tool> {
        let Some(tool) = self.tools.iter().find(|tool| tool.name() == name) else {
            let message = format!("there is no tool named {}", shown::brief(name, 100));
            return Err(Error::new(ErrorCode::NotFound, message));
        };
        self.policy.allows(tool)?;
        tool.refusal.clone().map_or(Ok(tool), Err)
    }

    /// Checks the arguments, asks for approval if the policy says to, runs the tool and records the
    /// call. Dropping the future cancels it.
    pub async fn call(
        &self,
        name: &str,
        arguments: Value,
        options: CallOptions,
    ) -> Result<ToolOutput> {
        let arguments = if arguments.is_null() { serde_json::json!({}) } else { arguments };
        let entry = self.audit.as_ref().map(|audit| audit.begin(name, &arguments)).transpose()?;
        let event = self.sandbox.as_ref().map(|it| CallEvent::begin(it, name, &arguments));
        let result = self.run(name, arguments, options).await;
        event.into_iter().for_each(|event| event.finish(&result));
        if let Some(entry) = entry {
            entry.finish(&result);
        }
        result.map(|output| ToolOutput { text: self.fit(output.text), ..output })
    }

    /// Whether any call could need an approver.
    pub fn asks_for_approval(&self) -> bool {
        self.tools.iter().any(|tool| self.policy.needs_approval(tool))
    }

    /// Cuts text to what the policy lets a model be shown.
    pub fn fit(&self, text: String) -> String {
        shown::fit(text, self.policy.most_characters())
    }

    async fn run(&self, name: &str, arguments: Value, options: CallOptions) -> Result<ToolOutput> {
        let tool = self.get(name)?;
        let context = CallContext { tools: self.clone(), options: options.clone() };
        let work = (tool.prepare)(&arguments, context)
            .map_err(|error| error.context(format_args!("invalid arguments for {name}")))?;
        if self.policy.needs_approval(tool) {
            options.seek_approval(name, &arguments).await?;
        }
        drop(arguments);
        work.await
    }
}
