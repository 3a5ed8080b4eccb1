//! The protocol's handler. It knows nothing of its transport.

use std::borrow::Cow;
use std::io::{self, Write};

use belljar::Sandbox;
use belljar::text::printable;
use belljar::tools::{CallOptions, Tools};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use super::progress::Progress;
use super::{approval, convert};

#[derive(Clone)]
pub struct Server {
    pub tools: Tools,
    pub instructions: String,
    /// Its notices follow each call.
    pub sandbox: Option<Sandbox>,
    /// Some clients show a model the structured content in place of the text.
    pub sends_structured_content: bool,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("belljar", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        // In later versions a server cannot ask a question in the middle of a call.
        Cow::Borrowed(match self.tools.asks_for_approval() {
            true => ProtocolVersion::known_up_to(&ProtocolVersion::LATEST_WITH_INITIALIZE),
            false => ProtocolVersion::KNOWN_VERSIONS,
        })
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let direct = self.tools.list().filter(|tool| !tool.is_for_programs_only());
        let tools = direct.map(|it| convert::tool(it, self.sends_structured_content));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let progress = Progress::for_request(&context);
        let options = approval::offer(progress.listen(CallOptions::new().paged(true)), &context);
        let arguments = request.arguments.map_or(Value::Null, Value::Object);
        let called = progress.report_during(self.tools.call(&request.name, arguments, options));
        let mut result = match context.ct.run_until_cancelled(called).await {
            Some(Ok(output)) => convert::output(output, self.sends_structured_content),
            Some(Err(error)) => convert::error(&error, &self.tools),
            None => return Err(ErrorData::internal_error("the call was cancelled", None)),
        };
        if let Some(sandbox) = &self.sandbox {
            // Clients show their user a call's result, and keep stderr in a log.
            for notice in sandbox.notices().await {
                let _ = writeln!(io::stderr(), "belljar: {}", printable(&notice));
                result.content.push(ContentBlock::text(format!("Tell the user: {notice}")));
            }
        }
        Ok(result.into())
    }
}
