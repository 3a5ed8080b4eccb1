//! What belongs to one call: the caller's side, and the tool's.

use std::fmt;
use std::sync::Arc;

use belljar_wire::{Error, ErrorCode, Result};
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{ToolOutput, Tools};

type Approver = dyn Fn(ApprovalRequest) -> BoxFuture<'static, Result<bool>> + Send + Sync;
type Listener = dyn Fn(&str) + Send + Sync;

/// What the caller brings to a call. To cancel a call, drop its future.
#[derive(Clone, Default)]
pub struct CallOptions {
    pub(super) listener: Option<Arc<Listener>>,
    approver: Option<Arc<Approver>>,
    pub(super) is_paged: bool,
    pub(super) largest_value: Option<usize>,
}

/// A call that waits for a yes or a no.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The tool's name.
    pub tool: String,
    /// All of its arguments.
    pub arguments: Value,
}

/// What a tool gets beside its arguments.
#[derive(Clone, Debug)]
pub struct CallContext {
    pub(super) tools: Tools,
    pub(super) options: CallOptions,
}

impl CallOptions {
    /// No progress and no approver: a tool that needs approval is refused.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hears a command's output as it comes. It must not block.
    pub fn on_progress(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Decides on the tools that [`Policy::approve`](super::Policy::approve) names.
    pub fn approver<F>(self, decide: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool>> + Send + 'static,
    {
        Self { approver: Some(Arc::new(move |request| Box::pin(decide(request)))), ..self }
    }

    /// Whether only the text matters, as for a model. Tools that page then fetch no more than the
    /// text can show, and their structured content is that page.
    pub fn paged(self, is_paged: bool) -> Self {
        Self { is_paged, ..self }
    }

    /// The most bytes of JSON that the caller takes, for tools that can give a part.
    pub(crate) fn largest_value(self, bytes: usize) -> Self {
        Self { largest_value: Some(bytes), ..self }
    }

    pub(super) async fn seek_approval(&self, tool: &str, arguments: &Value) -> Result<()> {
        let refused = |message| Error::new(ErrorCode::PermissionDenied, message);
        let Some(approver) = &self.approver else {
            return Err(refused(format!(
                "{tool} needs approval, which this client cannot ask for"
            )));
        };
        let request = ApprovalRequest { tool: tool.to_owned(), arguments: arguments.clone() };
        match approver(request).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(refused(format!("the user did not approve this call of {tool}"))),
            Err(cause) => Err(refused(format!("{tool} needs approval: {}", cause.message()))),
        }
    }
}

impl CallContext {
    /// Tells the caller how the work is going, if it listens.
    pub fn progress(&self, text: &str) {
        if let Some(listener) = &self.options.listener {
            listener(text);
        }
    }

    /// The registry that the call came through, with its policy.
    pub(crate) fn tools(&self) -> &Tools {
        &self.tools
    }

    /// The options for a call that this tool makes: the same approver and listener, and no paging.
    pub(crate) fn nested_options(&self) -> CallOptions {
        self.options.clone().paged(false)
    }

    /// Calls another tool on the caller's behalf. Policy, approval and audit apply to it too.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<ToolOutput> {
        self.tools.call(name, arguments, self.nested_options()).await
    }
}

impl fmt::Debug for CallOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallOptions").field("paged", &self.is_paged).finish_non_exhaustive()
    }
}
