//! Which routes a token with a scope may use. A new route is closed to it until its kind is known.

use axum::http::{Method, header};
use belljar::{Error, ErrorCode};

use super::{Answer, Call, Input, Name};

/// They are not `GET`s, but change nothing.
const ONLY_READING: [&str; 3] = ["waitForProcess", "waitForWorker", "declareTools"];
/// They name no sandbox, and show none that the token does not cover.
const OF_NO_SANDBOX: [&str; 5] =
    ["getHealth", "getOpenApi", "listOverviews", "listSandboxes", "upload"];

pub async fn admit(call: &mut Call, id: &str, is_of_sandbox: bool) -> Answer<()> {
    let server = call.server.clone();
    let denied = |message: &str| Err(Error::new(ErrorCode::PermissionDenied, message).into());
    let is_plain_get =
        call.parts.method == Method::GET && !call.parts.headers.contains_key(header::UPGRADE);
    if server.scope.read_only && !is_plain_get && !ONLY_READING.contains(&id) {
        return denied("the token is read-only");
    }
    if server.scope.sandboxes.is_empty() || OF_NO_SANDBOX.contains(&id) {
        return Ok(());
    }
    if !is_of_sandbox {
        return denied("the token is only for some sandboxes, and this route is beneath none");
    }
    let Name(name) = Name::take(call).await?;
    let missing = || Error::new(ErrorCode::NotFound, format!("there is no sandbox named {name}"));
    if server.scope.covers(&name) { Ok(()) } else { Err(missing().into()) }
}
