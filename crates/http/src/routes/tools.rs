//! The agent tools, directly and over MCP.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::CONTENT_TYPE;
use axum::response::Response;
use belljar::text::escape_line_ends;
use belljar::tools::{CallOptions, Hints, Tool, ToolOutput, instructions};
use belljar::{Error, Options};
use http_body_util::BodyExt;
use hyper::body::Frame;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Server;
use crate::api::{
    Answer, Api, Call, Failure, HEARTBEAT, Input, Item, Json, Operation, Query, Reply,
};
use crate::server::served::Served;

pub fn add(api: &mut Api) {
    api.add("GET tools", "listTools", "List the tools for a model", list);
    api.add("POST tools/{tool}", "callTool", "Call a tool, with the body as its arguments", call);
    api.add("POST mcp", "mcp", "Speak MCP's streamable HTTP, without sessions", speak_mcp);
}

#[derive(Serialize, JsonSchema)]
struct ToolList {
    /// What to tell a model about the sandbox.
    instructions: String,
    tools: Vec<ToolInfo>,
}

#[derive(Serialize, JsonSchema)]
struct ToolInfo {
    name: String,
    description: String,
    /// The JSON Schema of its arguments.
    input_schema: Value,
    /// The JSON Schema of its structured content.
    output_schema: Option<Value>,
    hints: Hints,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct McpQuery {
    /// Add structured content to each result, for a client that is a program and not a model.
    #[serde(default)]
    structured: bool,
    /// Send only the text of each result, whatever `structured` says.
    #[serde(default)]
    text_only: bool,
}

struct McpRequest(Request);

struct McpReply(Response);

impl Input for McpRequest {
    async fn take(call: &mut Call) -> Answer<Self> {
        let body = call.body(call.server.policy.caps.json_body.0)?.whole().await?;
        Ok(Self(Request::from_parts(call.parts.clone(), Body::from(body))))
    }

    fn describe(operation: &mut Operation<'_>) {
        operation.body("application/json", json!({ "type": "object" }), true);
    }
}

impl Reply for McpReply {
    fn respond(self) -> Answer<Response> {
        Ok(self.0)
    }

    fn describe(operation: &mut Operation<'_>) {
        for (media_type, kind) in [("application/json", "object"), ("text/event-stream", "string")]
        {
            operation.reply("200", "MCP's answer", Some((media_type, json!({ "type": kind }))));
        }
        operation.reply("202", "A notification was taken", None);
        let object = Some(("application/json", json!({ "type": "object" })));
        operation.reply("4XX", "An error of Belljar's or of JSON-RPC's", object);
    }
}

async fn list(server: Arc<Server>, served: Arc<Served>) -> Answer<Json<ToolList>> {
    let describe = |tool: &Tool| ToolInfo {
        name: tool.name().to_owned(),
        description: tool.description().to_owned(),
        input_schema: tool.input_schema().clone(),
        output_schema: tool.output_schema().cloned(),
        hints: tool.hints(),
    };
    let direct = served.tools(&server).await?.list().filter(|tool| !tool.is_for_programs_only());
    let tools = direct.map(describe).collect();
    Ok(Json(ToolList { instructions: instructions(&served.sandbox), tools }))
}

async fn call(
    server: Arc<Server>,
    served: Arc<Served>,
    Item(tool): Item,
    Json(arguments): Json<Options>,
) -> Answer<Json<ToolOutput>> {
    let (tools, options) = (served.tools(&server).await?, CallOptions::new().paged(true));
    tools.call(&tool, arguments.into(), options).await.map(Json).map_err(Failure::from_inside)
}

async fn speak_mcp(
    server: Arc<Server>,
    served: Arc<Served>,
    Query(query): Query<McpQuery>,
    McpRequest(request): McpRequest,
) -> Answer<McpReply> {
    let handler = belljar_mcp::Server {
        tools: served.tools(&server).await?.clone(),
        instructions: instructions(&served.sandbox),
        sandbox: Some(served.sandbox.clone()),
        sends_structured_content: query.structured && !query.text_only,
    };
    // The gate has checked the headers, and the body has been held to the cap.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX)
        .with_legacy_session_mode(false)
        .with_sse_keep_alive(Some(HEARTBEAT))
        .with_json_response(true);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    let response = service.handle(request).await;
    let status = response.status();
    let is_json = |kind: &HeaderValue| kind.as_bytes().starts_with(b"application/json");
    // A refusal that is not JSON-RPC's own takes the form of every other.
    if !status.is_success() && !response.headers().get(CONTENT_TYPE).is_some_and(is_json) {
        let Ok(text) = response.into_body().collect().await;
        let error = Error::invalid(String::from_utf8_lossy(&text.to_bytes()));
        return Err(Failure::new(status, error));
    }
    // The handle keeps the operator's MCP servers running for as long as the answer streams.
    let pass_on = move |frame: Frame<Bytes>| {
        let _running = &served;
        // Each frame is a whole message or event.
        frame.map_data(|json| Bytes::from(escape_line_ends(String::from_utf8_lossy(&json).into())))
    };
    Ok(McpReply(response.map(|body| Body::new(body.map_frame(pass_on)))))
}
