//! Asks the client's user, by elicitation.

use belljar::text::printable;
use belljar::tools::{ApprovalRequest, CallOptions};
use belljar::{Error, ErrorCode, Result};
use rmcp::model::{ElicitRequestParams, ElicitationAction, ElicitationSchema};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};

/// Adds an approver, if the client can show a form.
pub fn offer(options: CallOptions, context: &RequestContext<RoleServer>) -> CallOptions {
    let modes = context.client_capabilities().and_then(|client| client.elicitation);
    // A client that names no mode has forms.
    if !modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()) {
        return options;
    }
    let peer = context.peer.clone();
    options.approver(move |request| ask(peer.clone(), request))
}

async fn ask(peer: Peer<RoleServer>, request: ApprovalRequest) -> Result<bool> {
    // Nothing is cut or hidden: the user must see all that is approved.
    let arguments = request.arguments.as_object().into_iter().flatten();
    let lines: String = arguments
        .map(|(name, value)| format!("\n{}", printable(&format!("{name}: {value}"))))
        .collect();
    let question = ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!("Allow {}?{lines}", printable(&request.tool)),
        requested_schema: ElicitationSchema::new(Default::default()),
    };
    let answer = peer.create_elicitation(question).await.map_err(|cause| {
        Error::new(ErrorCode::PermissionDenied, format!("the client could not ask: {cause}"))
    })?;
    Ok(answer.action == ElicitationAction::Accept)
}
