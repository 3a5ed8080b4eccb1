//! Which routes a token with a scope may use. A new route is closed to it until its kind is known.

use axum::http::{Method, header};

use super::{Answer, Call, Input, Name};

/// They are not `GET`s, but change nothing.
const ONLY_READING: [&str; 3] = ["waitForProcess", "waitForWorker", "declareTools"];
/// They name no sandbox, and show none that the token does not cover.
const OF_NO_SANDBOX: [&str; 8] = [
    "getHealth",
    "getOpenApi",
    "listCheckpoints",
    "removeCheckpoint",
    "removeCheckpoints",
    "listOverviews",
    "listSandboxes",
    "upload",
];

pub async fn admit(call: &mut Call, id: &str, is_of_sandbox: bool) -> Answer<()> {
    let server = call.server.clone();
    let is_plain_get =
        call.parts.method == Method::GET && !call.parts.headers.contains_key(header::UPGRADE);
    if !is_plain_get && !ONLY_READING.contains(&id) {
        server.scope.admit_change()?;
    }
    if server.scope.sandboxes.is_empty() || OF_NO_SANDBOX.contains(&id) {
        return Ok(());
    }
    let name = if is_of_sandbox { Some(Name::take(call).await?.0) } else { None };
    Ok(server.scope.admit_to(name.as_deref())?)
}
