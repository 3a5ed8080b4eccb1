//! A server's tool as one of the registry's.

use std::sync::Arc;

use belljar_wire::{Error, ErrorCode, Result};
use rmcp::model::{
    self, CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam,
    ClientRequest, RequestId, ServerResult,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::tools::{Hints, Tool, ToolOutput};

#[derive(Clone, Debug)]
pub struct Link {
    pub server: String,
    pub peer: Peer<RoleClient>,
    /// Each call shares it until it has been answered, or the server has been told to cancel it.
    pub in_use: Arc<RwLock<()>>,
}

/// Tells the server if a call is dropped before its answer.
struct Unanswered(Option<(Peer<RoleClient>, RequestId, OwnedRwLockReadGuard<()>)>);

impl Link {
    pub fn tool(&self, listed: model::Tool) -> Tool {
        let (link, own_name) = (self.clone(), listed.name.to_string());
        let name = format!("{}_{own_name}", self.server);
        let call = move |arguments, _| link.clone().call(own_name.clone(), arguments);
        let input = Value::Object(Arc::unwrap_or_clone(listed.input_schema));
        let mut tool = Tool::new(name, listed.description.unwrap_or_default(), input, call);
        if let Some(output) = listed.output_schema {
            tool = tool.with_output_schema(Value::Object(Arc::unwrap_or_clone(output)));
        }
        if listed.annotations.and_then(|it| it.read_only_hint) == Some(true) {
            tool = tool.with_hints(Hints::READ_ONLY.with_open_world(true));
        }
        tool.for_programs_only()
    }

    async fn call(self, name: String, arguments: Value) -> Result<ToolOutput> {
        let Value::Object(arguments) = arguments else {
            return Err(Error::invalid("the arguments must be an object"));
        };
        let request =
            CallToolRequest::new(CallToolRequestParams::new(name).with_arguments(arguments));
        let in_use = self.in_use.clone().read_owned().await;
        let request = ClientRequest::CallToolRequest(request);
        let sent = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
        let handle = sent.await.map_err(|cause| self.failure(cause))?;
        let mut unanswered = Unanswered(Some((self.peer.clone(), handle.id.clone(), in_use)));
        let answer = handle.await_response().await;
        unanswered.0 = None;
        match answer.map_err(|cause| self.failure(cause))? {
            ServerResult::CallToolResult(result) => Ok(output(result)),
            _ => Err(self.failure(ServiceError::UnexpectedResponse)),
        }
    }

    fn failure(&self, cause: ServiceError) -> Error {
        let what = match cause {
            ServiceError::McpError(error) => return Error::new(ErrorCode::IoError, error.message),
            ServiceError::TransportClosed => "has gone",
            ServiceError::ResponseTooLarge { .. } => "sent an answer that is too large",
            // A program reads this, and the cause's own text can hold a URL with a key in it.
            ServiceError::TransportSend(_) => "could not be reached, or refused the request",
            _ => "sent an answer that is not a tool's result",
        };
        Error::new(ErrorCode::ProviderUnavailable, format!("the MCP server {} {what}", self.server))
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let Some((peer, id, in_use)) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                let _ =
                    peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await;
                drop(in_use);
            });
        }
    }
}

fn output(result: CallToolResult) -> ToolOutput {
    let blocks: Vec<_> = result.content.iter().map(|block| json!(block)).collect();
    let texts =
        blocks.iter().filter_map(|it| it["text"].as_str().or(it["resource"]["text"].as_str()));
    let texts: Vec<_> = texts.collect();
    let text = texts.join("\n");
    let value = match result.structured_content {
        Some(structured) => structured,
        None if texts.len() == blocks.len() => text.clone().into(),
        // Text alone would silently lose the pictures and the like.
        None => blocks.into(),
    };
    let text = if text.is_empty() && value != "" { value.to_string() } else { text };
    ToolOutput::new(text, value).failed(result.is_error == Some(true))
}
