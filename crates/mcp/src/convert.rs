//! The library's tools and results as MCP's.

use std::sync::Arc;

use belljar::Error;
use belljar::text::printable;
use belljar::tools::{Tool, ToolOutput, Tools};
use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, MetaObject, ToolAnnotations};
use serde_json::{Value, json};

pub fn tool(tool: &Tool, is_structured: bool) -> model::Tool {
    let hints = tool.hints();
    let annotations = ToolAnnotations::new()
        .read_only(hints.read_only)
        .destructive(hints.destructive)
        .idempotent(hints.idempotent)
        .open_world(hints.open_world);
    let (name, description) = (tool.name().to_owned(), tool.description().to_owned());
    let mut converted = model::Tool::new(name, description, object(tool.input_schema()));
    converted.annotations = Some(annotations);
    converted.output_schema = is_structured.then(|| tool.output_schema()).flatten().map(object);
    converted
}

pub fn output(output: ToolOutput, is_structured: bool) -> CallToolResult {
    let images = output.images.into_iter().map(|it| ContentBlock::image(it.base64, it.media_type));
    let content = [ContentBlock::text(output.text)].into_iter().chain(images).collect();
    let mut result = CallToolResult::success(content);
    result.is_error = Some(output.is_error);
    result.structured_content =
        Some(output.structured).filter(|it| is_structured && it.is_object());
    result
}

/// A model can act on it, so it is a result and not an error of the protocol. Its JSON goes in
/// `_meta`, because clients hold even a failure's structured content to the tool's output schema.
pub fn error(error: &Error, tools: &Tools) -> CallToolResult {
    let message = printable(&error.to_string());
    let lines = error.output().unwrap_or_default().lines();
    let output: String = lines.map(|line| format!("\n{}", printable(line))).collect();
    let text = tools.fit(format!("{}: {message}{output}", error.code()));
    let mut result = CallToolResult::error(vec![ContentBlock::text(text)]);
    let mut meta = MetaObject::new();
    meta.insert("belljar/error".to_owned(), json!(error));
    result.meta = Some(meta);
    result
}

fn object(schema: &Value) -> Arc<JsonObject> {
    Arc::new(schema.as_object().cloned().unwrap_or_default())
}
